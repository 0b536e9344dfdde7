"""The paired comparison: two executions, run by turns in random order on one device."""

import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from regress_action import progress
from regress_action.devices.leases import CPU
from regress_action.engine.execution import Execution
from regress_action.engine.metrics import value_in
from regress_action.judge.cases import renamed
from regress_action.judge.paired import Paired, paired_from
from regress_action.judge.sequential import GROSS_PAIRS, REPORT_ALPHA, PairedTest, fewest_pairs, worsening
from regress_action.judge.thresholds import effective_threshold
from regress_action.model import units
from regress_action.model.results import Metric
from regress_action.suite.schema import Timing

_SURE_SCORE = {True: 3, False: 10}


@dataclass
class _Series:
    metric: Metric
    test: PairedTest
    base: list[float] = field(default_factory=list)
    head: list[float] = field(default_factory=list)

    def add(self, base: float, head: float) -> None:
        if self.test.decision is None or not self.metric.gate:
            self.base.append(base)
            self.head.append(head)
            self.test.add(worsening(base, head, self.metric.better))


def timed_metrics(execution: Execution) -> list[Metric]:
    sampled = execution.samples[0] if execution.samples else {}
    return [metric for metric in execution.result.metrics if metric.name in sampled and not metric.exact]


def compare_runs(
    base: Execution,
    head: Execution,
    metrics: Sequence[Metric],
    *,
    cases: int = 1,
    timing: Timing | None = None,
    until_the_end: bool = False,
) -> dict[str, Paired]:
    """Takes pairs until every gated metric is decided. Both sides have passed their run.

    `cases` is how many such comparisons share the report's chance of a false alarm. Where a run fails on the
    way, that side's result says so and nothing is given.
    """
    timing = timing or head.case.spec.timing
    odds = cases * max(1, sum(metric.gate for metric in metrics)) / REPORT_ALPHA
    with head.revision.workspace.devices.lease(head.devices()) as device:
        for side in (base, head):
            if side.result.device != device.device:
                side.run(device, samples=1)
        if not (base.passed and head.passed and base.timed and head.timed):
            return {}
        base.timed.match(head.timed)
        pair_seconds = base.samples[-1]["wall_s"].value + head.samples[-1]["wall_s"].value
        room = min(timing.max_pairs, int(timing.budget / pair_seconds))
        if room < fewest_pairs(odds) and any(metric.gate for metric in metrics):
            progress.warn(
                f"{head.case.label}: its limits hold {room} pairs, and proving a change takes at least "
                f"{fewest_pairs(odds)}. Only a slowdown of over 1.5× can be called. Raise `timing.budget` "
                "or `max-pairs`."
            )
        else:
            for side in (base, head) * timing.warmup:
                if not side.sample():
                    return {}
        series = [
            _Series(
                metric, PairedTest(effective_threshold(metric), odds, max(room, GROSS_PAIRS), metric.better)
            )
            for metric in metrics
        ]
        if not _take_pairs(base, head, series, timing, until_the_end):
            return {}
    return {
        one.metric.name: paired_from(one.test, one.metric, one.base, one.head) for one in series if one.base
    }


def _take_pairs(base: Execution, head: Execution, series: list[_Series], timing: Timing, all_: bool) -> bool:
    order, start = random.SystemRandom(), time.monotonic()
    gated = [one.test for one in series if one.metric.gate]
    on_base = renamed(head.result.metrics, base.result.metrics)
    base.samples, head.samples = [], []
    shown = 0.0
    with progress.bar(f"Timing {head.case.label}", 1) as advance:
        for count in range(1, max(timing.max_pairs, GROSS_PAIRS) + 1):
            if not all(side.sample() for side in order.sample((base, head), 2)):
                return False
            for one in series:
                name = one.metric.name
                before, after = base.samples[-1].get(on_base.get(name, name)), head.samples[-1].get(name)
                if before and after:
                    one.test.decision = None if all_ else one.test.decision
                    one.add(value_in(before, one.metric.unit), value_in(after, one.metric.unit))
            elapsed = time.monotonic() - start
            spent = min(1, max(count / timing.max_pairs, elapsed / timing.budget))
            advance(spent - shown)
            shown = spent
            is_spent = elapsed + elapsed / count > timing.budget or count >= timing.max_pairs
            may_be_gross = count < GROSS_PAIRS and any(test.is_gross(1, count) for test in gated)
            if (is_spent and not may_be_gross) or (not all_ and all(test.decision for test in gated)):
                break
    base.sum_up()
    head.sum_up()
    return True


def compare_compiles(base: Execution, head: Execution, metrics: Sequence[Metric]) -> dict[str, Paired]:
    """Compiles both afresh, alone and by turns, until each suspect cost has held up or failed to.

    A pair over the threshold scores 1 and any other -1. Compiles are too slow for the sequential test, so
    large thresholds and memory, which noise seldom crosses, are believed at 3 and the rest at 10.
    """
    timing, order = head.case.spec.timing, random.SystemRandom()
    sides = [Execution(side.revision, side.case, "again") for side in (base, head)]
    values: dict[str, list[tuple[float, float]]] = {metric.name: [] for metric in metrics}
    found: dict[str, Paired] = {}
    end = time.monotonic() + timing.budget
    progress.say(f"Compiling {head.case.label} again on both sides, to confirm {' and '.join(values)}")
    with head.revision.workspace.devices.lease(head.revision.workspace.devices.find(CPU)):
        while len(found) < len(metrics):
            for side in order.sample(sides, 2):
                side.compile(cached=False)
                if not side.passed:
                    return found
            for metric in (metric for metric in metrics if metric.name not in found):
                before, after = (side.compilation.record.costs[metric.name] for side in sides)
                values[metric.name].append((before, after))
                is_last = time.monotonic() > end or len(values[metric.name]) >= timing.max_pairs
                if paired := _repeated(metric, values[metric.name], is_last):
                    found[metric.name] = paired
    return found


def _repeated(metric: Metric, pairs: list[tuple[float, float]], is_last: bool) -> Paired | None:
    base, head = ([pair[side] for pair in pairs] for side in (0, 1))
    threshold = effective_threshold(
        metric.model_copy(update={"value": min(map(statistics.median, (base, head)))})
    )
    test = PairedTest(threshold, float("inf"), len(pairs) + 1)
    for pair in pairs:
        test.add(worsening(*pair, "lower"))
    sign = 1 if test.estimate > 0 else -1
    score = sum(1 if sign * difference > test.limit else -1 for difference in test.differences)
    if score >= _SURE_SCORE[threshold >= 0.5 or units.is_size(metric.unit)]:
        test.decision = "regressed" if sign > 0 else "improved"
    elif score < 0:
        test.decision = "unchanged"
    elif not is_last or (len(pairs) < GROSS_PAIRS and test.is_gross(1, len(pairs))):
        return None
    return paired_from(test, metric, base, head)
