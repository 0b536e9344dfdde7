"""The rules for timings against an anchor: what is allowed, when creep is proved, and when it is cured."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from regress_action.judge.accepting import Acceptance, added_up, largest_of_each_change
from regress_action.judge.paired import Paired
from regress_action.judge.sequential import limit_of
from regress_action.model.results import CaseKey, Metric, row_of
from regress_action.model.verdicts import MetricVerdict

Key = TypeVar("Key")


def is_creep(paired: Paired) -> bool:
    return paired.verdict == "regressed"


def is_cured(paired: Paired) -> bool:
    """A noisy machine may never prove many timings all unchanged, so well under the threshold will do."""
    is_well_under = paired.verdict == "inconclusive" and paired.test.estimate < paired.test.limit / 2
    return paired.verdict in ("unchanged", "improved") or is_well_under


def confirmed(
    take: Callable[[Collection[Key], bool], Mapping[Key, Paired]],
    timings: Collection[Key],
    is_news: Callable[[Paired], bool],
) -> dict[Key, Paired]:
    """What would open or close an issue is timed again, and the second series of pairs decides.

    The same question is asked every night, so one series would sooner or later be wrong about a change
    near the threshold. `take` is told whether it is the second time.
    """
    first = take(timings, False)
    again = [key for key, paired in first.items() if is_news(paired)]
    return {key: first[key] for key in first if key not in again} | dict(take(again, True) if again else {})


def accepting(
    acceptances: Iterable[Acceptance], keys: Collection[CaseKey], metrics: Sequence[Metric]
) -> dict[str, list[Acceptance]]:
    """Gives the lines that accept a slowdown of each metric. `keys` are the names that the case has had."""
    forms = {one.name: (one.name.rpartition("/")[2], row_of(one), one.short_name) for one in metrics}
    found: dict[str, list[Acceptance]] = {metric.name: [] for metric in metrics}
    for line in (line for line in acceptances if line.amount and any(map(line.names_case, keys))):
        names = line.named(forms)
        for metric in metrics:
            if metric.name in names and line.sign != (1 if metric.better == "higher" else -1):
                found[metric.name].append(line)
    return found


def allowed_by(lines: Iterable[Acceptance], metric: Metric) -> float:
    """Gives all that they accept, as a `worsening`. Amounts count from the metric's value."""
    counted = largest_of_each_change(lines, lambda line: line.allowed(metric.value, metric.unit))
    amount = added_up(counted, metric.value, metric.unit, -1 if metric.better == "higher" else 1)
    return limit_of(amount / metric.value, metric.better)


def beyond(row: MetricVerdict, allowed: float) -> MetricVerdict:
    """Gives a slowdown without the share that is accepted already, since acceptances add up."""
    assert row.base is not None and row.head is not None
    factor = math.exp(limit_of(allowed, row.better) * (-1 if row.better == "higher" else 1))
    change, low, high = ((1 + one) / factor - 1 for one in (row.change or 0, *(row.interval or (0, 0))))
    return row.model_copy(
        update={"base": row.base * factor, "change": change, "interval": row.interval and (low, high)}
    )
