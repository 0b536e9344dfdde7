"""`regress check`"""

import time
from pathlib import Path

from regress_action.baselines.opening import open_shelf
from regress_action.commands.base import Options, Outcome, of_report
from regress_action.commands.selecting import part_of, selected, selection_of
from regress_action.errors import UsageError
from regress_action.judge import accepting
from regress_action.judge.verdicts import Report
from regress_action.kinds.base import Kind
from regress_action.operations.base_side import BaseSide
from regress_action.operations.checking import Check
from regress_action.operations.recording import results_of
from regress_action.report.words import causes
from regress_action.runner.git import Repository
from regress_action.runner.revision import Revision
from regress_action.runner.workspace import Workspace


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
        head = Revision.of_working_tree(workspace, options.config)
        cases, part = selected(head.suite, options), part_of(options)
        base = base or head.git.default_branch() or options.environ.get("GITHUB_BASE_REF")
        if not base:
            raise UsageError("There is no `main` or `master` to compare with.", "Name the base with --base.")
        shelf = open_shelf(head, options.store)
        side = BaseSide(head, head.git.merge_base(base), shelf, {case.target for case in cases})
        if hand_over or take_over:
            from regress_action.operations import handover

            if hand_over:
                before = [found for case in cases if (found := side.case(case.key))]
                handover.hand_over([(head, cases), (side.revision, before)], hand_over)
                return Outcome(lambda: f"Compiled {len(cases)} cases into {hand_over}.", json=lambda: "{}")
            taken = handover.Handover(Path(str(take_over)), workspace.work)
            head.supplied, side.revision.supplied = taken.supplier(head), taken.supplier(side.revision)
        check = Check(
            head, side, cases, selection_of(options), part.shard == 1, compiled_apart=bool(take_over)
        )
        report = check.run()
        report.base_name, report.part = base_name or base, part
        report.warnings += shelf.warnings
        accept(report, head.git, options)
        if explain_budget and not take_over and report.fails():
            _explain(report, check, explain_budget)
        outcome = of_report(report, junit)
        outcome.results = results_of(head, check.executions)
        return outcome


def accept(report: Report, git: Repository, options: Options) -> None:
    if not (report.base and report.fails()):
        return
    base = report.base.id
    texts = [*git.messages(base), *options.descriptions(git.first_parents("HEAD", f"^{base}"))]
    acceptances, warnings = accepting.read_acceptances(texts)
    report.warnings += warnings
    for case in report.cases:
        accepting.accept(case, acceptances)


def _explain(report: Report, check: Check, seconds: float) -> None:
    """One case for each cause, each with its share of the time that is left."""
    from regress_action.operations import explaining

    deadline = time.monotonic() + seconds
    firsts = [
        group[0]
        for group in causes(report)
        if group[0].failure and group[0].failure.cause not in ("toolchain", "missing")
    ]
    for index, case in enumerate(firsts):
        failed, left = check.head.executions[case.key], deadline - time.monotonic()
        if left > 0 and failed.stepper.trail:
            folder = explaining.reproducer_folder(failed)
            case.explanation = explaining.explain(
                failed, folder, left / (len(firsts) - index), thorough=False
            )
    for case in report.cases:
        if time.monotonic() > deadline or not any(
            m.verdict == "regressed" and m.method == "exact" for m in case.metrics
        ):
            continue
        head = check.head.executions[case.key]
        # Naming executables is not worth building the base's compiler for.
        toolchain = check.base.revision.suite.toolchains.get(head.case.spec.toolchain or "")
        is_cheap = check.base.execution(case.key) or not (toolchain and toolchain.kept_paths)
        if type(head.kind).size_steps is not Kind.size_steps and is_cheap:
            check.base.measure([case.key], anew=True)
            if (base := check.base.execution(case.key)) and not base.result.failure:
                explaining.show_growth(case, base, head)
