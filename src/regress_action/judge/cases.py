"""One case on the base and on the head, to its verdict."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from regress_action.judge.paired import Paired
from regress_action.judge.signatures import same_failure
from regress_action.judge.thresholds import effective_threshold, threshold_of
from regress_action.judge.unpaired import judge_best_runs, judge_unpaired
from regress_action.model import units
from regress_action.model.results import CaseResult, Metric
from regress_action.model.verdicts import CaseVerdict, Growth, MetricVerdict, Verdict

COSTS = ("compile_s", "peak_rss_bytes")
_PARTS_NAMED = 5
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Comparison:
    """What is known about a case's noisy metrics beyond the two results."""

    paired: Mapping[str, Paired] = field(default_factory=dict)
    identical: bool = False
    same_hardware: bool = True
    compiled_apart: bool = False
    """The compiles ran on another runner, so their costs could not be confirmed."""
    in_place_of_pairs: bool = False
    """The stored samples judge only because no true pairs could be had."""


def judge_case(
    base: CaseResult | None, head: CaseResult | None, comparison: Comparison | None = None
) -> CaseVerdict:
    known = head or base
    assert known
    verdict = CaseVerdict(
        id=known.id, target=known.target, verdict="removed", base_status=base and base.status
    )
    if head is None:
        return verdict
    verdict.failure, verdict.flaky, verdict.notes = head.failure, head.flaky, list(head.notes)
    verdict.skip_reason = head.skip_reason or ("it was skipped" if head.status == "skipped" else "")
    if head.failure:
        verdict.verdict = _failed(base, head, verdict)
    elif base is None or base.failure:
        verdict.metrics = [_alone(metric, None, metric.value, "new") for metric in head.metrics]
        got_further = base and base.failure and (head.status == "passed" or base.failure.stage == "compile")
        outcome: Verdict = "fixed" if got_further else "skipped" if verdict.skip_reason else "new"
        verdict.verdict = "inconclusive" if head.flaky else outcome
        if base and base.failure:
            verdict.notes.append(f"No metric is compared, as the base fails: {base.failure.message}")
    else:
        verdict.metrics = _metrics(base, head, comparison or Comparison())
        verdict.warnings = _loosened(base, head)
        verdict.notes += [
            f"{name} changed from {base.facts[name][:200]} to {value[:200]}"
            for name, value in head.facts.items()
            if base.facts.get(name, value) != value
        ]
        verdict.settle()
    return verdict


def _failed(base: CaseResult | None, head: CaseResult, verdict: CaseVerdict) -> Verdict:
    assert head.failure
    if head.failure.expected:
        if base and base.status == "passed":
            verdict.accepted = "the suite now expects this failure"
        return "accepted" if verdict.accepted else "still-broken"
    if base and base.failure and head.failure.cause != "toolchain":
        if same_failure(base.failure, head.failure):
            return "still-broken"
        verdict.notes.append(f"The base fails too, but in another way: {base.failure.message}")
    return "broken"


def renamed(base: Sequence[Metric], head: Sequence[Metric]) -> dict[str, str]:
    """The head's name for each metric of the base that it has under another."""
    old, new = ({metric.name for metric in side} for side in (base, head))
    added = [metric for metric in head if metric.alias and metric.name not in old]
    gone = [metric for metric in base if metric.alias and metric.name not in new]
    counts = Counter(metric.alias for metric in added + gone)
    now = {metric.alias: metric.name for metric in added}
    return {one.name: now[one.alias] for one in gone if one.alias in now and counts[one.alias] == 2}


def _metrics(base: CaseResult, head: CaseResult, comparison: Comparison) -> list[MetricVerdict]:
    names = renamed(base.metrics, head.metrics)
    before = {names.get(metric.name, metric.name): metric for metric in base.metrics}
    rows = []
    for metric in head.metrics:
        old = before.pop(metric.name, None)
        if paired := comparison.paired.get(metric.name):
            rows.append(_from_pairs(metric, paired))
        elif old and (old.stage == metric.stage or metric.name not in COSTS):
            rows.append(_compared(old, metric, comparison))
            if rows[-1].verdict == "regressed" and metric.exact:
                rows[-1].grew = growth(*(side.breakdowns.get(metric.name, {}) for side in (base, head)))
        elif metric.name not in base.cached_costs and not old:
            rows.append(_alone(metric, None, metric.value, "new"))
    for old in before.values():
        if paired := comparison.paired.get(old.name):
            rows.append(_from_pairs(old, paired))
        elif old.name not in head.cached_costs and not (head.status == "skipped" and _needs_run(old, head)):
            rows.append(_alone(old, old.value, None, "broken" if old.gate else "removed"))
    return rows


def _needs_run(metric: Metric, head: CaseResult) -> bool:
    return metric.stage == "run" or not head.metrics


def _alone(metric: Metric, base: float | None, head: float | None, verdict: Verdict) -> MetricVerdict:
    return MetricVerdict(
        name=metric.name,
        unit=metric.unit,
        better=metric.better,
        base=base,
        head=head,
        verdict=verdict,
        gate=metric.gate,
        threshold=threshold_of(metric),
        method="exact" if metric.exact else "unjudged",
        note="the base reports this metric, and the head does not" if head is None else "",
    )


def _from_pairs(metric: Metric, paired: Paired) -> MetricVerdict:
    row = _alone(metric, paired.base, paired.head, paired.verdict if metric.gate else "skipped")
    row.method, row.pairs, row.threshold = "paired", paired.test.pairs, effective_threshold(metric)
    if paired.base:
        row.change, row.interval = paired.change, paired.interval
    row.note = paired.advice if row.verdict == "inconclusive" else ""
    return row


def _compared(old: Metric, new: Metric, comparison: Comparison) -> MetricVerdict:
    factor = units.factor(old.unit, new.unit) if old.unit and new.unit else 1.0
    if factor is None:
        row = _alone(new, None, new.value, "broken" if new.gate else "skipped")
        row.note = f"its unit changed from {old.unit} to {new.unit}, which measures something else"
        return row
    base = old.value * factor
    row = _alone(new, base, new.value, "unchanged")
    change = (new.value - base) / abs(base) if base else math.inf
    row.change = change if math.isfinite(change) else None
    row.better = new.better or old.better or units.direction(new.unit or units.unit_in_name(new.name))
    row.threshold = threshold_of(new) if new.exact else effective_threshold(new.changed(value=base))
    by_best_runs = comparison.in_place_of_pairs and new.stage == "run"
    if not new.gate or row.better is None:
        row.verdict = "skipped"
    elif new.exact and old.exact:
        if abs(new.value - base) > (row.threshold + _ROUNDING) * abs(base):
            row.verdict = "regressed" if (new.value > base) == (row.better == "lower") else "improved"
    elif comparison.identical and new.stage == "run":
        row.method = "identical"
    elif not (comparison.same_hardware or by_best_runs) or (
        comparison.compiled_apart and new.stage == "compile"
    ):
        row.method, row.verdict = "unjudged", "inconclusive"
        row.note = "measured on other hardware" if new.stage == "run" else "compiled on another runner"
    else:
        before, recent = (
            [value * factor for value in some] for some in (old.samples or [old.value], old.recent)
        )
        after, row.method = new.samples or [new.value], "unpaired"
        row.verdict, needed = (
            judge_best_runs(before, after, row.better, row.threshold, comparison.same_hardware)
            if by_best_runs
            else judge_unpaired(before, recent, after, row.better, row.threshold)
        )
        if row.verdict == "inconclusive":
            row.note = f"stored timings show only a change of over {needed:.0%}; paired ones see far less"
    return row


def growth(base: Mapping[str, float], head: Mapping[str, float]) -> tuple[Growth, ...]:
    grown = [Growth(part=part, base=base.get(part, 0), head=size) for part, size in head.items()]
    grown = [part for part in grown if part.head > part.base]
    return tuple(sorted(grown, key=lambda part: part.base - part.head)[:_PARTS_NAMED])


def _loosened(base: CaseResult, head: CaseResult) -> list[str]:
    before = {metric.name: metric for metric in base.metrics if metric.gate}
    found = []
    for new in head.metrics:
        old = before.get(new.name)
        if old and not new.gate:
            found.append(f"{new.name} no longer gates")
        elif old and threshold_of(new) > threshold_of(old):
            found.append(
                f"the threshold of {new.name} is loosened from {threshold_of(old) * 100:g}% "
                f"to {threshold_of(new) * 100:g}%"
            )
        elif old and old.better and new.better != old.better:
            found.append(f"{new.name} is now better {new.better}, not {old.better}")
    return found
