"""What a check must still do about a case before it can be judged."""

from regress_action.judge.cases import Comparison, judge_case, renamed
from regress_action.judge.evidence import Evidence, Need
from regress_action.judge.signatures import may_be_flaky, same_failure
from regress_action.judge.thresholds import effective_threshold
from regress_action.judge.unpaired import MOST_RUNS, best_runs_may_differ
from regress_action.model import units
from regress_action.model.results import CaseResult, Metric
from regress_action.model.verdicts import FAILING

_MOST_TIMES = {Need.PAIRS: 2}
"""Pairs that a failure cut short are begun once more. Any other need is supplied once."""


def needs(evidence: Evidence) -> Need | None:
    if evidence.head.failure and evidence.head.failure.cause == "toolchain":
        return None
    for need, is_wanted in _RULES:
        if evidence.supplied.count(need) < _MOST_TIMES.get(need, 1) and is_wanted(evidence):
            return need
    return None


def is_refused(evidence: Evidence) -> bool:
    """With no baseline, a base that may have taken something of the head's leaves nothing to judge by."""
    base = evidence.base
    return bool(not evidence.witness and base and (not base.result or (base.doubts and not evidence.vouched)))


def _before(evidence: Evidence) -> CaseResult | None:
    """The base's result that the head's metrics will be held against."""
    return (
        evidence.witness
        if evidence.witness and not evidence.witness.failure
        else evidence.here or evidence.witness
    )


def _head_again(evidence: Evidence) -> bool:
    if evidence.recording or not may_be_flaky(evidence.head.failure):
        return False
    before = evidence.witness or evidence.here
    return (
        not same_failure(evidence.head.failure, before.failure)
        if before
        else bool(evidence.base or not evidence.in_base)
    )


def _base(evidence: Evidence) -> bool:
    head, witness = evidence.head, evidence.witness
    if not evidence.in_base or witness is None:
        return evidence.in_base and not evidence.recording
    if witness.failure and not same_failure(witness.failure, head.failure):
        return not (evidence.recording and head.status == "passed")  # Its failure may have been an outage.
    if head.status == "skipped" and witness.status == "passed" and head.device:
        return True  # The device is there, and the run did not find it.
    if evidence.other_surroundings and not evidence.recording:
        return True
    may_be_excused = evidence.other_surroundings or evidence.lost_surroundings or evidence.only_documents
    is_worse = (
        may_be_excused
        and judge_case(
            witness, head, Comparison(same_hardware=evidence.same_hardware, identical=True)
        ).verdict
        in FAILING
    )
    lacks_partner = Need.KEPT_BASE in evidence.supplied and not evidence.partner and _wants_pairs(evidence)
    return bool(is_worse or lacks_partner or suspect_costs(evidence))


def _kept_base(evidence: Evidence) -> bool:
    """What the base's own job compiled owes nothing to the head, but neither has it met today's machine."""
    base = evidence.base
    is_enough = base and base.passed and (base.drift or not base.doubts)
    return bool(
        evidence.witness and not evidence.witness.failure and not is_enough and _wants_pairs(evidence)
    )


def _base_again(evidence: Evidence) -> bool:
    runs = (run.result for run in (evidence.base, evidence.kept_base) if run and run.result)
    return not is_refused(evidence) and any(
        may_be_flaky(result.failure) and not same_failure(result.failure, evidence.head.failure)
        for result in runs
    )


def _has_open_timing(evidence: Evidence) -> bool:
    head, before = evidence.head, _before(evidence)
    if not (head.status == "passed" and before and before.status == "passed") or evidence.is_identical:
        return False
    if evidence.recording:
        rows = judge_case(before, evidence.head_alone or head).metrics
        return any(row.gate and row.name in evidence.timed and row.leans_worse for row in rows)
    return any(metric.gate for metric in head.metrics if metric.name in evidence.timed)


def _wants_pairs(evidence: Evidence) -> bool:
    is_open = (
        evidence.timing.mode == "paired" and evidence.in_base and not evidence.timed & evidence.paired.keys()
    )
    return is_open and not is_refused(evidence) and _has_open_timing(evidence)


def _pairs(evidence: Evidence) -> bool:
    partner = evidence.partner
    return bool(
        partner and not partner.shares and not evidence.is_twin(partner.result) and _wants_pairs(evidence)
    )


def _samples(evidence: Evidence) -> bool:
    if is_refused(evidence) or evidence.has_true_pairs or not _has_open_timing(evidence):
        return False
    is_proved = any(found.verdict == "regressed" for found in evidence.paired.values())
    alone = evidence.head_alone or evidence.head
    if evidence.timing.mode == "stored" or not evidence.witness:
        return not evidence.recording
    return not is_proved and (
        may_be_slower(evidence.witness, alone) or not (evidence.paired or evidence.recording)
    )


def samples_wanted(evidence: Evidence, head: CaseResult, taken: int) -> int:
    """In place of pairs, the head runs on until it has matched its baseline once."""
    timing, witness = evidence.timing, evidence.witness
    if taken >= timing.samples and timing.mode == "paired" and witness and may_be_slower(witness, head):
        return min(2 * taken, timing.max_pairs, MOST_RUNS)
    return timing.samples


def may_be_slower(stored: CaseResult, head: CaseResult) -> bool:
    """Whether a timing of the head has yet to have a run that comes near the baseline's best."""
    names = renamed(head.metrics, stored.metrics)
    for metric in head.metrics:
        old = stored.metric(names.get(metric.name, metric.name))
        if old and metric.gate and metric.samples and metric.stage == "run":
            before = [
                value * (units.factor(old.unit, metric.unit) or 1) for value in old.samples or [old.value]
            ]
            if best_runs_may_differ(before, metric.samples, metric.better, effective_threshold(metric)):
                return True
    return False


def cost_of(result: CaseResult, name: str) -> float | None:
    metric = result.metric(name)
    return metric.value if metric and metric.stage == "compile" else result.cached_costs.get(name)


def suspect_costs(evidence: Evidence) -> list[Metric]:
    """The head's costs of compiling that are a threshold away from the base's."""
    head, before = evidence.head, _before(evidence)
    if not before or before.failure or head.failure or evidence.compiled_apart or is_refused(evidence):
        return []
    if head.compile_key and head.compile_key == before.compile_key:
        return []
    suspects = []
    for metric in evidence.costs:
        old = cost_of(before, metric.name)
        if metric.gate and old and metric.value:
            least, most = sorted((old, metric.value))
            suspects += [metric] * (most > least * (1 + effective_threshold(metric.changed(value=least))))
    return suspects


def _compile_pairs(evidence: Evidence) -> bool:
    base = evidence.base
    return bool(base and base.result and not base.result.failure and suspect_costs(evidence))


_RULES = (
    (Need.HEAD_AGAIN, _head_again),
    (Need.BASE, _base),
    (Need.KEPT_BASE, _kept_base),
    (Need.BASE_AGAIN, _base_again),
    (Need.PAIRS, _pairs),
    (Need.SAMPLES, _samples),
    (Need.COMPILE_PAIRS, _compile_pairs),
)
