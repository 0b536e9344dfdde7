"""The main job: the head against its base, with no silent pass and no false blame."""

import posixpath
from collections import Counter
from collections.abc import Collection, Sequence

from regress_action.check.changed_inputs import changed_inputs, release_bisection
from regress_action.check.gaps import require_content
from regress_action.check.gathering import run_head, supply, with_first_evidence
from regress_action.check.old_checks import apply_old_checks
from regress_action.check.request import Gathered, Request
from regress_action.engine.pasting import as_typed
from regress_action.engine.scheduling import Runs
from regress_action.judge import hardware
from regress_action.judge.loosening import loosened
from regress_action.judge.needs import needs
from regress_action.judge.weighing import judge
from regress_action.model.results import label_of
from regress_action.model.verdicts import FAILING, CaseVerdict, Part, Report
from regress_action.suite.model import Case, Selection


def check(request: Request, heads: Runs | None = None) -> tuple[Report, Gathered]:
    """`heads` are the head's runs, where they have been made already."""
    gathered = with_first_evidence(request, Gathered(heads) if heads else run_head(request))
    while wanted := {key: need for key, evidence in gathered.evidence.items() if (need := needs(evidence))}:
        first = min(wanted.values(), key=lambda need: need.value)
        gathered = supply(request, gathered, first, [key for key, need in wanted.items() if need is first])
    git = request.head.git
    report = Report(
        base=git.describe(request.base.commit),
        head=git.describe(str(request.head.commit)),
        cases=[_verdict(request, gathered, case) for case in request.cases],
        warnings=list(request.base.warnings),
        runners=_runners(request, gathered),
    )
    return report, gathered


def _verdict(request: Request, gathered: Gathered, case: Case) -> CaseVerdict:
    evidence, before = gathered.evidence[case.key], request.base.suite.by_key.get(case.key)
    verdict = judge(evidence, request.record_command)
    file = posixpath.normpath(request.head.config.parent / case.file)
    verdict.suite, verdict.place = str(request.head.config), f"{file}:{case.place.rpartition(':')[2]}"
    verdict.has_other_targets = len(request.head.suite.targets) > 1
    if verdict.failure and gathered.heads[case.key].result.failure:
        verdict.command = as_typed(gathered.heads[case.key])
    if before:
        verdict.warnings += loosened(before, case)
        apply_old_checks(verdict, before, gathered.heads[case.key])
    if was := request.base.renamed.get(case.key):
        verdict.notes.append(f"It was {label_of(*was)} on the base.")
    require_content(verdict, gathered.heads[case.key], request.machine.change)
    verdict.changed_inputs = changed_inputs(
        gathered.heads[case.key], before, evidence, request.machine.change
    )
    if (result := evidence.stored or evidence.here) and verdict.verdict in FAILING:
        verdict.bisect = release_bisection(gathered.heads[case.key], result, verdict)
    return verdict


def _runners(request: Request, gathered: Gathered) -> list[str]:
    environment = request.head.environment
    lines = [hardware.describe(environment)]
    for key, evidence in gathered.evidence.items():
        head, stored = evidence.head, request.base.stored.get(key)
        before = evidence.stored or evidence.here
        lines += [hardware.describe_device(head.device)] if head.device and head.device.kind != "cpu" else []
        lines.append(
            " → ".join(dict.fromkeys(filter(None, (before.toolchain if before else "", head.toolchain))))
        )
        if stored and (differences := hardware.differences(stored.setting, (environment, head.device))):
            lines.append(f"Differs from the baseline's runner: {'; '.join(differences)}")
        for reason in (
            inputs.unwatched for inputs in head.inputs.values() if inputs.unwatched and not head.flaky
        ):
            lines.append(
                f"Not watched, as {reason}. Any changed file that is not a document counts as an input."
            )
    return list(dict.fromkeys(filter(None, [*lines, *request.head.workspace.devices.warnings])))


def with_the_rest(report: Report, request: Request, part: Part) -> None:
    """Adds what the report is to say of the cases that did not run."""
    suite, selection = request.head.suite, request.selection
    # A target with no selected case gets no job in a fleet, so the other jobs answer for it.
    busy = {case.target for case in suite.cases if selection.on_any_target.takes_case(case)}
    idle = suite.targets.keys() - busy if part.fleet else set()
    here = Selection(targets=selection.targets)
    own = [case for case in suite.cases if case.target in idle or here.takes_case(case)]
    left_out = {case.key for case in own if not selection.takes_case(case)}
    report.left_out, report.part = len(left_out), part
    part.sizes = dict(Counter(case.target for case in own)) if left_out else {}
    were_taken = _taken_on_the_base(request, suite.targets.keys() - idle)
    if lost := _lost(request, [case for case in were_taken if case.key in left_out]):
        names = ", ".join(lost[:5]) + f" and {len(lost) - 5} more" * (len(lost) > 5)
        report.warnings.append(
            f"This change alters the name or tags of {names}, so that this check leaves them out."
        )
    report.cases += [
        CaseVerdict(id=case.id, target=case.target, verdict="removed")
        for case in were_taken
        if case.key not in suite.by_key and part.shard == 1
    ]


def _taken_on_the_base(request: Request, with_jobs: Collection[str]) -> list[Case]:
    """Gives the base's cases that the selection takes by the ids and tags that they had there."""
    base, selection = request.base, request.selection
    return [
        case
        for case in base.suite.cases
        if (selection if case.target in with_jobs else selection.on_any_target).takes(
            (base.renamed.get(case.key, case.key)[0], case.target), case.spec.tags
        )
    ]


def _lost(request: Request, cases: Sequence[Case]) -> list[str]:
    """A case that became several is not lost while one of them is taken."""
    renamed, takes = request.base.renamed, request.selection.on_any_target.takes_case
    covered = {renamed.get(case.key, case.key) for case in filter(takes, request.head.suite.cases)}
    return [
        case.label + f" (was {was[0]})" * (was[0] != case.id)
        for case in cases
        if (was := renamed.get(case.key, case.key)) not in covered
    ]
