"""`regress record`"""

import shlex
from collections.abc import Callable
from pathlib import Path

from regress_action import progress
from regress_action.baselines.opening import open_baselines
from regress_action.baselines.stored import Baselines
from regress_action.check import handover, recording
from regress_action.check.base_side import BaseSide
from regress_action.check.checking import Check, accept
from regress_action.commands.base import Options, Outcome, of_results, write_junit
from regress_action.commands.selecting import part_of, selected, selection_of
from regress_action.engine.revision import Revision
from regress_action.engine.scheduling import may_be_flaky, run_cases, try_again
from regress_action.engine.workspace import Workspace, runs_unmerged_code
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import Results
from regress_action.model.verdicts import FAILING, Report
from regress_action.report import markdown, text
from regress_action.report.escaping import block


def main(
    options: Options,
    junit: Path | None = None,
    hand_over: Path | None = None,
    take_over: Path | None = None,
    nightly: Callable[[Report, Results], None] | None = None,
) -> Outcome:
    """`nightly` gets what is new since the last night. Until it has returned, that night stays the last."""
    if runs_unmerged_code(options.environ):
        raise UsageError("A pull request never writes a baseline.", "Record on `push` to a base branch.")
    with Workspace(options.environ, options.jobs) as workspace:
        tree = Revision.of_working_tree(workspace, options.config)
        revision = _committed(tree)
        cases, baselines = selected(revision.suite, options), open_baselines(tree, options.store)
        if hand_over:
            handover.hand_over([(revision, cases)], hand_over)
            return Outcome(lambda: f"Compiled {len(cases)} cases into {hand_over}.", json=lambda: "{}")
        if take_over:
            revision.supplied = handover.Handover(take_over, workspace.work).supplier(revision)
        executions = run_cases(
            revision,
            cases,
            asked_targets=options.targets,
            on_result=lambda one: recording.note_result(tree, one),
        )
        for execution in executions:
            if may_be_flaky(execution.result.failure):
                try_again(execution, samples=None)
        results, targets = recording.results_of(revision, executions), {case.target for case in cases}
        side = _previous(tree, baselines, targets, "results")
        recording.roll_recent(results, side.stored if side else {})
        recording.keep_files(revision, executions, baselines)
        if nightly:
            is_done = baselines.has(str(tree.commit), targets, "nightly") and not (
                options.shard or options.patterns
            )
            side = None if is_done else _previous(tree, baselines, targets, "nightly") or side
        baselines.save(results)
        progress.say(f"Stored the baseline of {str(tree.commit)[:7]} in {baselines.store.describe()}")
        unbuilt = any(case.failure and case.failure.cause == "toolchain" for case in results.cases)
        results = results.model_copy(deep=True)  # The pairs that follow change the executions' own.
        outcome = of_results(results, int(unbuilt))
        outcome.report = Report(head=results.commit, cases=[], part=part_of(options))
        if side:
            if take_over:
                side.do_without(side.stored, RegressError("The base was not handed over."))
            check = Check(
                revision,
                side,
                cases,
                selection_of(options),
                reports_removed=False,
                suspects_only=True,
                compiled_apart=bool(take_over),
            )
            _add_regressions(outcome, check, options)
        write_junit(outcome.report, junit)
        if nightly:
            nightly(outcome.report, results)
            baselines.save(results, "nightly")
        return outcome


def _committed(tree: Revision) -> Revision:
    """A baseline is of the commit, so changes in the working tree must not reach it."""
    commit = str(tree.commit)
    suite = tree.suite_at(commit)
    if suite is None:
        raise UsageError(f"{tree.config} is not in the commit {commit[:7]}.", "Commit it, and record again.")
    if not tree.git.changed_since(commit):
        if untracked := tree.git.untracked():
            progress.warn(
                f"A case that reads an untracked file, such as {untracked[0]}, spoils the baseline."
            )
        return tree
    progress.say(f"The working tree has changes, so {commit[:7]} runs in a tree of its own")
    return tree.at(commit, suite)


def _previous(tree: Revision, baselines: Baselines, targets: set[str], sort: str) -> BaseSide | None:
    commit = recording.previous_baseline(tree, baselines, targets, sort)
    try:
        return BaseSide(tree, tree.git.resolve(commit), baselines, targets) if commit else None
    except RegressError as error:
        progress.warn(f"This commit is not compared with the one before. {error.message}")
        return None


def _add_regressions(outcome: Outcome, check: Check, options: Options) -> None:
    report = outcome.report = check.run()
    report.part = part_of(options)
    accept(report, check.head.git, options.descriptions)
    if not report.fails():
        return
    commands = "\n".join(bisect_commands(report, options, "GITHUB_ACTIONS" in options.environ))
    advice = "\nTo find the commit and its cause:\n" if commands else ""
    plain: Callable[[], str] = outcome.text
    outcome.text = lambda: f"{plain()}\n\n{text.render(report)}\n{advice}{commands}"
    shown = f"{advice}\n{block(commands, 'sh')}" if commands else ""
    outcome.markdown = lambda: markdown.render(report, head_name="This commit") + shown


def bisect_commands(report: Report, options: Options, by_dispatch: bool) -> list[str]:
    """None for a metric that vanished, which a bisection cannot follow."""
    assert report.base and report.head
    lines = []
    for case in [case for case in report.cases if case.verdict in FAILING][:10]:
        metric = next((row.name for row in case.metrics if row.verdict == "regressed"), None)
        if not (metric or case.failure):
            continue
        values = {"target": case.target, "good": report.base.id, "bad": report.head.id, "metric": metric}
        if by_dispatch:
            fields = [
                word
                for name, value in ({"case": case.id} | values).items()
                if value
                for word in ("-f", f"{name}={value}")
            ]
            lines.append(shlex.join(["gh", "workflow", "run", "regress-bisect.yml", *fields]))
        else:
            lines.append(
                options.command_line("bisect", case.id, *(f"--{n}={v}" for n, v in values.items() if v))
            )
    return lines
