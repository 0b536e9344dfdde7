"""`regress explain`"""

import json
from pathlib import Path

from regress_action import progress
from regress_action.commands.base import Options, Outcome, of_report
from regress_action.diagnose import explaining
from regress_action.diagnose.releases import at_commit
from regress_action.engine.execution import Execution
from regress_action.engine.revision import Revision
from regress_action.engine.scheduling import run_case
from regress_action.engine.workspace import Workspace
from regress_action.judge.cases import judge_case
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import FORMAT
from regress_action.model.verdicts import Explanation, Report
from regress_action.report import findings
from regress_action.report.escaping import plain


def main(
    options: Options, case: str, at: str | None, base: str | None, out: Path | None, budget: float
) -> Outcome:
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is not empty.", "Give --out a new folder.")
    with Workspace(options.environ, options.jobs) as workspace:
        head = (Revision.of_working_tree if at or base else Revision.of_tree_or_folder)(
            workspace, options.config
        )
        wanted = head.suite.one(case, options.target)
        before = run_case(*at_commit(head, wanted, head.git.resolve(base)), tag="base") if base else None
        revision, own = at_commit(head, wanted, head.git.resolve(at)) if at else (head, wanted)
        execution = run_case(revision, own, tag="head", reference=before.outputs or None if before else None)
        result, failure = execution.result, execution.result.failure
        if failure and (failure.cause in ("toolchain", "missing") or not execution.stepper.trail):
            raise RegressError(f"{wanted.label} cannot start: {failure.message}", "Mend that first.")
        if result.status == "skipped" and not before:
            raise RegressError(f"{wanted.label} compiles, but cannot run here: {result.skip_reason}")
        if not failure and before:
            return _growth(before, execution)
        if not failure and not at:
            raise RegressError(
                f"{wanted.label} passes, so there is no failure to explain.",
                "To see what grew since a commit, or for `expect: base`, give --base.",
            )
        found, verdict = Explanation(), f"{wanted.label} passes at {at}."
        if failure:
            folder = out.resolve() if out else explaining.reproducer_folder(execution)
            found = explaining.explain(execution, folder, budget, thorough=True)
            (folder / "README.md").write_text(
                findings.explanation(wanted.label, failure, found, True) + "\n", "utf-8"
            )
    about = result.model_dump(include={"id", "target", "status", "failure"})
    return Outcome(
        lambda: findings.explanation(wanted.label, failure, found, False) if failure else verdict,
        lambda: findings.explanation(wanted.label, failure, found, True) if failure else plain(verdict),
        lambda: json.dumps({"format": FORMAT, **about, **found.model_dump()}),
    )


def _growth(base: Execution, head: Execution) -> Outcome:
    for side in (base, head):
        side.result.metrics = [metric for metric in side.result.metrics if metric.exact]
    verdict = judge_case(base.result, head.result)
    if head.timed:
        progress.say("Only exact metrics are compared here. `regress check` compares the timings.")
    if verdict.verdict == "regressed":
        explaining.show_growth(verdict, base, head)
    outcome = of_report(Report(base=base.revision.git.describe(str(base.revision.commit)), cases=[verdict]))
    outcome.status, outcome.report = 0, None
    return outcome
