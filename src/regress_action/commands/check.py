"""`regress check`"""

from contextlib import suppress
from pathlib import Path

from regress_action.baselines.opening import open_baselines
from regress_action.check import handover
from regress_action.check.accept_lines import accept
from regress_action.check.base import Base
from regress_action.check.checking import with_the_rest
from regress_action.check.request import Request
from regress_action.check.reusing import check_or_reuse
from regress_action.commands.base import Options, Outcome, of_report
from regress_action.commands.selecting import part_of, selected, selection_of
from regress_action.engine.checkout import Checkout
from regress_action.engine.workspace import Workspace
from regress_action.git.repository import Repository
from regress_action.model.errors import RegressError, UsageError


def main(
    options: Options,
    base: str | None,
    base_name: str | None = None,
    explain_budget: float = 300,
    junit: Path | None = None,
    hand_over: Path | None = None,
    take_over: Path | None = None,
) -> Outcome:
    with Workspace(options.environ, options.jobs) as workspace:
        head = Checkout.of_working_tree(workspace, options.config)
        cases, part = selected(head.suite, options), part_of(options)
        base = base or _usual_base(head.git, options.environ.get("GITHUB_BASE_REF"))
        if not base:
            raise UsageError("There is no `main` or `master` to compare with.", "Name the base with --base.")
        baselines = open_baselines(head, options.store, workspace.work)
        tip = head.git.resolve(base)
        before = Base.load(head, head.git.merge_base(tip, base), baselines, {case.target for case in cases})
        if hand_over:
            handover.hand_over(head, cases, before, hand_over)
            return Outcome(lambda: f"Compiled {len(cases)} cases into {hand_over}.", json=lambda: "{}")
        taken = handover.Handover(take_over, workspace.work) if take_over else None
        request = Request(head, before, cases, selection_of(options), handover=taken)
        checked = check_or_reuse(request, options.descriptions, take_over)
        report, gathered = checked.report, checked.gathered
        with_the_rest(report, request, part)
        report.base_name, report.base_tip = base_name or base, "" if tip == before.commit else tip
        report.warnings += baselines.warnings
        accept(report, head, checked.descriptions)
        measured = [case for case in report.cases if case.key in gathered.evidence]
        if explain_budget and not take_over and any(case.wants_diagnosis for case in measured):
            from regress_action.diagnose.diagnosing import diagnose

            diagnose(report.model_copy(update={"cases": measured}), request, gathered, explain_budget)
        outcome = of_report(report, junit)
        outcome.results = checked.results
        return outcome


def _usual_base(git: Repository, of_pull_request: str | None) -> str | None:
    if of_pull_request:
        with suppress(RegressError):  # A workflow may have checked out another repository.
            git.resolve(of_pull_request)
            return of_pull_request
    return git.default_branch() or of_pull_request
