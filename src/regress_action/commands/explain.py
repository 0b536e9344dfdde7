"""`regress explain`"""

import json
from collections.abc import Sequence
from pathlib import Path

from regress_action import progress
from regress_action.check.borrowing import require_nothing_borrowed
from regress_action.commands.base import Options, Outcome, of_report
from regress_action.diagnose import explaining
from regress_action.diagnose.commits import at_commit
from regress_action.engine.checkout import Checkout
from regress_action.engine.compiling import compile_case
from regress_action.engine.running import Ran
from regress_action.engine.scheduling import measure, order_for
from regress_action.engine.workspace import Workspace
from regress_action.judge.cases import judge_case
from regress_action.kinds.base import TensorFile
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import FORMAT
from regress_action.model.verdicts import Explanation, Report
from regress_action.report import findings
from regress_action.report.escaping import plain
from regress_action.suite.model import Case


def main(
    options: Options, case: str, at: str | None, base: str | None, out: Path | None, budget: float
) -> Outcome:
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is not empty.", "Give --out a new folder.")
    with Workspace(options.environ, options.jobs) as workspace:
        head = (Checkout.of_working_tree if at or base else Checkout.of_tree_or_folder)(
            workspace, options.config
        )
        wanted = head.suite.one(case, options.target)
        before = _ran(*at_commit(head, wanted, head.git.resolve(base)), "base") if base else None
        checkout, own = at_commit(head, wanted, head.git.resolve(at)) if at else (head, wanted)
        ran = _ran(checkout, own, "head", before.outputs or None if before else None)
        result, failure = ran.result, ran.result.failure
        if failure and (failure.cause in ("toolchain", "missing") or not ran.trail):
            raise RegressError(f"{wanted.label} cannot start: {failure.message}", "Mend that first.")
        if result.status == "skipped" and not before:
            raise RegressError(f"{wanted.label} compiles, but cannot run here: {result.skip_reason}")
        if not failure and before:
            return _growth(before, ran)
        if result.flaky:
            raise RegressError(
                f"{wanted.label} is flaky: it failed once, and then passed: {result.flaky.message}"
            )
        if not failure and not at:
            raise RegressError(
                f"{wanted.label} passes, so there is no failure to explain.",
                "To see what grew since a commit, or for `expect: base`, give --base.",
            )
        found, verdict = Explanation(), f"{wanted.label} passes at {at}."
        if failure:
            folder = out.resolve() if out else explaining.reproducer_folder(ran)
            found = explaining.explain(ran, folder, budget, thorough=True)
            (folder / "README.md").write_text(
                findings.explanation(wanted.label, failure, found, True) + "\n", "utf-8"
            )
    about = result.model_dump(include={"id", "target", "status", "failure"})
    return Outcome(
        lambda: findings.explanation(wanted.label, failure, found, False) if failure else verdict,
        lambda: findings.explanation(wanted.label, failure, found, True) if failure else plain(verdict),
        lambda: json.dumps({"format": FORMAT, **about, **found.model_dump()}),
    )


def _ran(checkout: Checkout, case: Case, tag: str, reference: Sequence[TensorFile] | None = None) -> Ran:
    ran = measure(Ran.of(compile_case(order_for(checkout, case, tag)), reference), samples=1)
    require_nothing_borrowed(ran)
    return ran


def _growth(base: Ran, head: Ran) -> Outcome:
    before, after = (
        side.result.changed(metrics=[one for one in side.result.metrics if one.exact])
        for side in (base, head)
    )
    verdict = judge_case(before, after)
    if head.timed:
        progress.say("Only exact metrics are compared here. `regress check` compares the timings.")
    if verdict.verdict == "regressed":
        explaining.show_growth(verdict, base, head)
    outcome = of_report(Report(base=base.checkout.git.describe(str(base.checkout.commit)), cases=[verdict]))
    outcome.status, outcome.report = 0, None
    return outcome
