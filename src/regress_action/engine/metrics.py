"""Readings to metrics: the suite's settings applied, and each process's value as one sample."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from regress_action.engine.job import CaseJob
from regress_action.kinds.base import CaseFailedError, Observed
from regress_action.masking import masked, masked_name
from regress_action.model import units
from regress_action.model.errors import UsageError
from regress_action.model.results import CaseResult, Metric
from regress_action.readers import Reading
from regress_action.suite.model import Case

Sample = Mapping[str, Reading]


def without_secrets(observed: Observed) -> Observed:
    """Masks all the text that a kind has read. Two names that then read the same are numbered."""
    names: dict[str, str] = {}
    for name in (reading.name for reading in observed.readings):
        if name not in names and (shown := masked_name(name)) != name:
            names[name] = f"{len(names) + 1}:{shown}" if shown in names.values() else shown
    if not (names or observed.facts or observed.breakdowns):
        return observed
    return Observed(
        [replace(reading, name=names.get(reading.name, reading.name)) for reading in observed.readings],
        {masked_name(name): masked(fact) for name, fact in observed.facts.items()},
        {
            name: {masked_name(part): size for part, size in parts.items()}
            for name, parts in observed.breakdowns.items()
        },
        observed.outputs,
    )


def by_name(readings: Sequence[Reading]) -> dict[str, Reading]:
    for reading in readings:
        if not math.isfinite(reading.value):
            raise CaseFailedError(f"the metric {reading.name} is {reading.value}")
    return {reading.name: reading for reading in readings}


def value_in(reading: Reading, unit: str) -> float:
    return reading.value * (units.factor(reading.unit, unit) or 1.0)


def metrics_of(case: Case, stage: Literal["compile", "run"], samples: Sequence[Sample]) -> list[Metric]:
    names = dict.fromkeys(name for sample in samples for name in sample)
    return [_metric(case, stage, [sample[name] for sample in samples if name in sample]) for name in names]


def _metric(case: Case, stage: Literal["compile", "run"], readings: list[Reading]) -> Metric:
    first = readings[0]
    settings = case.spec.settings_for(first.name)
    unit = first.unit or settings.get("unit", "")
    values = [value_in(reading, unit) for reading in readings]
    is_exact = settings.get("exact", first.exact) and len(set(values)) == 1
    threshold = settings.get("threshold")
    return Metric(
        name=first.name,
        unit=unit,
        better=settings.get("better", first.better or units.direction(unit)),
        value=statistics.median(values),
        samples=None if is_exact else values,
        stage=stage,
        alias=first.alias,
        threshold=threshold,
        gate=settings.get("gate", first.gate or threshold is not None),
    )


def added(
    result: CaseResult, job: CaseJob, stage: Literal["compile", "run"], samples: Sequence[Sample]
) -> CaseResult:
    found = metrics_of(job.case, stage, samples)
    if not job.checkout.working_tree:
        _require_directions(job.case, found)
    return result.changed(metrics=list({metric.name: metric for metric in result.metrics + found}.values()))


def _require_directions(case: Case, metrics: Sequence[Metric]) -> None:
    if unknown := [metric.name for metric in metrics if metric.gate and metric.better is None]:
        raise UsageError(
            f"{case.place}: {case.id} gives {', '.join(unknown[:10])}, and nothing says which way is better.",
            f"Add `metrics: {{{unknown[0].rpartition('/')[2]}: {{better: lower}}}}` to the case, `higher`, "
            "or `{gate: false}` to only show it.",
        )
