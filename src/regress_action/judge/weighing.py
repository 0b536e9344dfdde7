"""A case's verdict, from all the evidence.

The baseline is a witness. A run of the base here may accuse the head freely, but it may clear the head only
by showing that the machine changed, since it shares all that the job built or started from the head.
"""

import math
from collections.abc import Sequence

from regress_action.judge.cases import judge_case
from regress_action.judge.evidence import BaseRun, Evidence
from regress_action.judge.metrics import Comparison
from regress_action.judge.needs import cost_of, is_refused, may_be_slower
from regress_action.judge.signatures import news, same_failure
from regress_action.judge.tallies import progress
from regress_action.model.errors import RegressError
from regress_action.model.results import CaseResult, Failure, label_of
from regress_action.model.verdicts import FAILING, CaseVerdict, MetricVerdict, Verdict, worst
from regress_action.suite.files import Tolerance

IDENTICAL = "It was not timed against the base: its outputs, runtime, inputs and command are byte-identical."
_DECLARE = "declare what the job builds or installs under `toolchains`, so that each commit gets its own"
_MOST_NAMED = 5
_MOST_WARMING = 3
_LEAST_ERROR = 0.01


def judge(evidence: Evidence, record_command: str = "`regress record`") -> CaseVerdict:
    """Raises RegressError where the evidence allows no verdict. `record_command` records the base."""
    witness = evidence.witness
    run = evidence.base if evidence.base and evidence.base.has_run else evidence.partner or evidence.base
    if witness is None:
        verdict = _without_baseline(evidence, run, record_command)
    elif (
        (outage := witness.own_failure)
        and run
        and run.result
        and run.has_run
        and progress(run.result.own_failure) > progress(outage)
    ):
        verdict = _by_base(evidence, run)
        verdict.notes.append(
            f"It is judged against the base as run here. Its baseline failed: {outage.message}"
        )
    else:
        verdict = _with_baseline(evidence, witness, run, record_command)
    if any(row.method == "identical" for row in verdict.metrics) and evidence.is_identical:
        verdict.notes.append(IDENTICAL)
    _doubt_warm_repeats(evidence, verdict)
    _require_an_answer(evidence, verdict, run, record_command)
    return verdict


def _without_baseline(evidence: Evidence, run: BaseRun | None, record_command: str) -> CaseVerdict:
    if run and not run.result:
        raise RegressError(run.problem, run.remedy)
    if run and is_refused(evidence):
        raise RegressError(
            f"{_label(evidence)} has no baseline, and its base ran with what may be built from the head "
            f"or chosen by it: {_named(run.doubts)}.",
            f"Store a baseline with {record_command}; or {_DECLARE}. "
            "If none of it comes from the head, give the case a toolchain with `prebuilt: true`.",
        )
    verdict = _by_base(evidence, run)
    if run and run.packages:
        verdict.notes.append(
            f"With no baseline, the base ran with this job's packages: {_named(run.packages)}."
        )
    return verdict


def _with_baseline(
    evidence: Evidence, witness: CaseResult, run: BaseRun | None, record_command: str
) -> CaseVerdict:
    stored, here = _by_baseline(evidence, witness), run and run.result
    if run is None:
        return stored
    if not here or _fails_its_own_way(here, evidence.head):
        if not (witness.own_failure and here):
            why = f"The base fails here: {here.failure.message}" if here and here.failure else run.problem
            stored.notes.append(f"Judged by stored results alone. {why}")
        if stored.verdict in FAILING and evidence.other_surroundings:
            stored.advice.append(_chosen_or_floating(evidence.other_surroundings, record_command))
        return stored

    verdict = _by_base(evidence, run)
    is_accused = verdict.verdict in FAILING
    is_excused = run.is_clean and bool(run.drift or evidence.only_documents)
    # A failure with no `errors` was put into words by other rules, so it cannot speak against the head's.
    if not is_excused and not (run.is_clean and witness.failure and witness.failure.errors is None):
        _hear_witness(verdict, stored, run.is_clean)
    rows = {row.name: row for row in stored.metrics}
    verdict.metrics = [
        _weighed(evidence, row, rows.pop(row.name, None), is_excused) for row in verdict.metrics
    ]
    verdict.metrics += [row for row in rows.values() if row.verdict in FAILING and not is_excused]
    verdict.settle()

    partner = evidence.partner
    if (
        partner
        and not partner.is_clean
        and evidence.timed
        and evidence.timing.mode != "none"
        and not evidence.is_identical
        and not is_accused
    ):
        why = (
            f"the base depends on what may be the head's: {_named(partner.doubts)}"
            if partner.doubts
            else partner.unwatched
        )
        verdict.advice.append(
            f"Pairs cannot rule a slowdown out, so its stored samples judge too: {why}. "
            f"For true pairs, {_DECLARE}."
        )
    if verdict.verdict in FAILING and not is_accused:
        verdict.advice.append(
            "The base is like the head here, but its baseline is not. "
            + _chosen_or_floating(run.doubts, record_command)
        )
    elif (
        verdict.verdict not in FAILING
        and run.is_clean
        and (
            stored.verdict in FAILING
            or ((evidence.paired or run.drift) and may_be_slower(witness, evidence.head))
        )
    ):
        drift = _named(run.drift) or "its load"
        verdict.advice.append(
            f"It is worse than its baseline, but so is the base here. The machine has changed: {drift}."
        )
    return verdict


def _fails_its_own_way(base: CaseResult, head: CaseResult) -> bool:
    old, new = base.own_failure, head.own_failure
    return bool(old and not (new and (same_failure(old, new) or not news(new, old))))


def _hear_witness(verdict: CaseVerdict, stored: CaseVerdict, is_clean: bool) -> None:
    """Takes the baseline's word on each outcome where the base here does not accuse the head.

    Only counts against a clean base say more about a rate than the baseline does.
    """
    if verdict.outcome != "broken" and (stored.failure or (stored.rate and not is_clean)):
        verdict.outcome, verdict.accepted = stored.outcome, stored.accepted
        verdict.rate = verdict.rate if is_clean else stored.rate
        if not verdict.fails_anew or stored.outcome == "broken":
            verdict.failure, verdict.base_status = stored.failure, stored.base_status
    rows = {row.name: row for row in verdict.tests}
    for row in stored.tests:
        here = rows.get(row.name)
        is_heard = row.outcome == "broken" or (row.rate and not is_clean)
        if not here or (here.outcome != "broken" and (is_heard or here.outcome == "fixed")):
            rows[row.name] = row
    verdict.tests = list(rows.values())


def _by_base(evidence: Evidence, run: BaseRun | None) -> CaseVerdict:
    head, here, partner = (
        _with_repeats(evidence, evidence.head),
        run.result if run else None,
        evidence.partner,
    )
    if here and here.status == "passed" and head.status == "skipped" and head.device:
        lost = Failure(stage="run", message=f"it finds no device, though the base does: {head.skip_reason}")
        head = head.changed(status="failed", failure=lost, skip_reason="")
    is_identical = evidence.is_identical or bool(partner and evidence.is_twin(partner.result))
    comparison = Comparison(
        evidence.paired, is_identical, compiled_apart=evidence.compiled_apart, counts=evidence.counts
    )
    return judge_case(here, head, comparison)


def _by_baseline(evidence: Evidence, witness: CaseResult) -> CaseVerdict:
    head = evidence.head
    if evidence.head_alone and head.has_run:
        head = head.changed(metrics=evidence.head_alone.metrics)
    if (
        evidence.base
        and not evidence.base.is_clean
        and (problem := _other_outputs(witness, head, evidence.tolerance))
    ):
        head = head.changed(
            status="failed", failure=head.own_failure or Failure(stage="check", message=problem)
        )
    costs = [
        metric.changed(value=value, samples=[value])
        for metric in evidence.costs
        if metric.name in evidence.paired
        and metric.name.rpartition("/")[2] in witness.cached_costs
        and (value := cost_of(witness, metric.name))
    ]
    comparison = Comparison(
        {},
        evidence.is_identical,
        evidence.same_hardware,
        evidence.compiled_apart,
        evidence.timing.mode == "paired",
        evidence.same_model,
    )
    return judge_case(
        witness.changed(metrics=witness.metrics + costs), _with_repeats(evidence, head), comparison
    )


def _other_outputs(witness: CaseResult, head: CaseResult, tolerance: Tolerance) -> str:
    """A base that is not clean is no reference. So few numbers can show only an error that is plain."""
    share = max(tolerance.rtol or 0, _LEAST_ERROR, 3 * math.sqrt(2 * (1 - (tolerance.cosine or 1))))
    for index, (before, after) in enumerate(zip(witness.output_samples, head.output_samples, strict=False)):
        allowed = (tolerance.atol or 0) + share * max(map(abs, before), default=0)
        for old, new in zip(before, after, strict=False):
            if abs(new - old) > allowed:
                return f"output {index} has {new:g} where its baseline has {old:g}"
    return ""


def _with_repeats(evidence: Evidence, head: CaseResult) -> CaseResult:
    """A compile that was repeated alone says more about its cost than the first did, beside others."""
    repeats = {
        metric.name: metric.changed(value=found.head, samples=[found.head])
        for metric in evidence.costs
        if (found := evidence.paired.get(metric.name))
    }
    return head.changed(metrics=list(({metric.name: metric for metric in head.metrics} | repeats).values()))


def _weighed(
    evidence: Evidence, here: MetricVerdict, stored: MetricVerdict | None, is_excused: bool
) -> MetricVerdict:
    """Chooses between a metric's row against the base here and its row against the baseline."""
    if stored is None:
        return here
    if here.method == "unpaired":  # The baseline has more samples than one run here, which can only excuse.
        return here if stored.method == "unjudged" or (is_excused and stored.verdict in FAILING) else stored
    if here.method in (
        "paired",
        "identical",
    ):  # A machine's load changes unseen, so these need no named drift.
        run = evidence.partner if here.name in evidence.timed else evidence.base
        is_excused = bool(run and run.is_clean)
    concerns: tuple[Verdict, ...] = (*FAILING, "inconclusive")
    is_worse = stored.verdict in concerns and worst((here.verdict, stored.verdict)) != here.verdict
    return stored if is_worse and not is_excused else here


def _doubt_warm_repeats(evidence: Evidence, verdict: CaseVerdict) -> None:
    """Repeats that are far quicker than the first compile were answered by a cache of the tool's own."""
    first = cost_of(evidence.head, "compile_s") or 0
    for row in verdict.metrics:
        if (
            row.name == "compile_s"
            and row.method == "paired"
            and row.verdict not in FAILING
            and first > _MOST_WARMING * (row.head or 0) + 1
        ):
            row.head, row.change, row.interval, row.verdict = first, None, None, "inconclusive"
            row.note = "only its first compile was slow; if the tool keeps a cache, turn that off under `env`"
            verdict.settle()


def _require_an_answer(
    evidence: Evidence, verdict: CaseVerdict, run: BaseRun | None, record_command: str
) -> None:
    head, witness, failure = evidence.head, evidence.witness, evidence.head.failure
    if verdict.outcome == "still-broken" and failure and failure.cause == "missing" and not failure.expected:
        raise RegressError(
            f"{_label(evidence)} cannot run here, on the base or the head: {failure.message}",
            "Install the tool or declare it under `toolchains`, or correct the path.",
        )
    is_lost = verdict.skip_reason and witness and witness.device and witness.status != "skipped"
    may_be_the_head = head.device and evidence.same_hardware and run and not (run.result and run.is_clean)
    if is_lost and (evidence.target_asked or may_be_the_head):
        raise RegressError(
            f"{_label(evidence)} ran on the base but cannot run here: {head.skip_reason}",
            f"Repair the runner's device and try again. If it has gone for good, use {record_command}.",
        )


def _chosen_or_floating(inputs: Sequence[str], record_command: str) -> str:
    start = (
        f"These inputs differ: {_named(inputs)}" if inputs else "Inputs that regress did not see may differ"
    )
    remedy = f"If they float, record the base again with {record_command}."
    return f"{start}. Either the change chose them, or they float. {remedy}"


def _label(evidence: Evidence) -> str:
    return label_of(evidence.head.id, evidence.head.target)


def _named(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more
