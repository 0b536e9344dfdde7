"""`regress record`"""

import shlex
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Protocol

from regress_action import progress
from regress_action.baselines.opening import open_baselines
from regress_action.baselines.stored import Baselines
from regress_action.check import handover, recording
from regress_action.check.accept_lines import accept
from regress_action.check.allowances import Sources, last_nights_pulls, with_pulls
from regress_action.check.anchoring import Anchoring, Ratios
from regress_action.check.anchors import find_anchor
from regress_action.check.base import Base
from regress_action.check.borrowing import require_nothing_borrowed
from regress_action.check.checking import check
from regress_action.check.request import Request
from regress_action.commands.base import Options, Outcome, of_results, write_junit
from regress_action.commands.selecting import part_of, selected, selection_of
from regress_action.engine.checkout import Checkout
from regress_action.engine.environment import runs_unmerged_code
from regress_action.engine.repeating import try_again
from regress_action.engine.scheduling import run_cases
from regress_action.engine.workspace import Workspace
from regress_action.judge.accepting import Acceptance
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import CaseResult, Commit, Results
from regress_action.model.verdicts import FAILING, Report
from regress_action.report import creep, markdown, text
from regress_action.report.escaping import block


class Nightly(Protocol):
    """Keeps the issues. Each is opened before anything that comes later and could outlast the job."""

    def dismissed(self, anchor: Commit, since: Collection[str]) -> list[Acceptance]:
        """See `Sources`."""

    def track_steps(self, report: Report, tonight: Anchoring) -> None:
        """Closes what is fixed, and takes what is new since the last night."""

    def track_creep(self, ratios: Ratios, tonight: Anchoring) -> None: ...

    def search(self) -> None:
        """Adds its bisection to each new issue."""


def main(
    options: Options,
    commits: str | None = None,
    anchor: str | None = None,
    junit: Path | None = None,
    hand_over: Path | None = None,
    take_over: Path | None = None,
    nightly: Nightly | None = None,
) -> Outcome:
    """Until `nightly` has done all of its work, the night before stays the last."""
    if runs_unmerged_code(options.environ):
        raise UsageError("A pull request never writes a baseline.", "Record on `push` to a base branch.")
    if commits is not None:
        if anchor or junit or hand_over or take_over or nightly:
            raise UsageError(
                "A range is only recorded.",
                "Leave out --anchor, --junit, --hand-over, --take-over and `nightly`.",
            )
        from regress_action.commands import filling

        return filling.main(options, commits)
    with Workspace(options.environ, options.jobs) as workspace:
        tree = Checkout.of_working_tree(workspace, options.config)
        checkout = _committed(tree)
        cases, baselines = (
            selected(checkout.suite, options),
            open_baselines(tree, options.store, workspace.work),
        )
        if hand_over:
            handover.hand_over(checkout, cases, None, hand_over)
            return Outcome(lambda: f"Compiled {len(cases)} cases into {hand_over}.", json=lambda: "{}")
        older = find_anchor(tree, anchor or ("auto" if nightly else "none"))
        if older and take_over:
            progress.warn("Nothing is timed against the anchor, as it was not handed over.")
            older = None
        taken = handover.Handover(take_over, workspace.work) if take_over else None
        supplied = taken.supplier("head", checkout) if taken else lambda _: None
        runs = try_again(
            run_cases(checkout, cases, asked_targets=options.targets, supplied=supplied), cases, None
        )
        own, targets = [runs[case.key] for case in cases], {case.target for case in cases}
        for ran in own:
            require_nothing_borrowed(ran)
        base = _previous(tree, baselines, targets, "results")
        last_night = _previous(tree, baselines, targets, "nightly") if nightly else None
        # Where pushes record only some cases, the others' earlier values are in the last night's.
        results = recording.with_recent(recording.results_of(checkout, own), last_night)
        results = recording.with_recent(results, base)
        recording.keep_files(checkout, own, baselines)
        if nightly:
            is_done = baselines.has(str(tree.commit), targets, "nightly") and not (
                options.shard or options.patterns or options.tags
            )
            base = None if is_done else last_night or base
        baselines.save(results)
        progress.say(f"Stored the baseline of {str(tree.commit)[:7]} in {baselines.store.describe()}")
        unbuilt = any(case.failure and case.failure.cause == "toolchain" for case in results.cases)
        outcome = of_results(results, int(unbuilt))
        outcome.report = Report(head=results.commit, cases=[], part=part_of(options))
        if base:
            request = Request(checkout, base, cases, selection_of(options), recording=True, handover=taken)
            _add_regressions(outcome, check(request, runs)[0], checkout, options)
        write_junit(outcome.report, junit)
        sources, pulls = Sources(options.descriptions), {}
        if nightly:
            pulls = last_nights_pulls(tree, baselines, targets)
            sources = Sources(
                options.descriptions, [one for some in pulls.values() for one in some], nightly.dismissed
            )
        tonight = Anchoring(checkout, {ran.case.key: ran for ran in own}, baselines, sources)
        if nightly:
            nightly.track_steps(outcome.report, tonight)
        if older and (ratios := tonight.find_creep(older)).report.cases:
            results = _with_ratios(results, ratios)
            baselines.save(results)
            _add_ratios(outcome, ratios, results)
            if nightly:
                pulls |= ratios.accepted_by
                nightly.track_creep(ratios, tonight)
        if nightly:
            nightly.search()
            baselines.save(with_pulls(results, pulls), "nightly")
        return outcome


def _with_ratios(results: Results, ratios: Ratios) -> Results:
    """The baseline was stored before the anchor was built, which can take hours. These supersede it."""
    reasons = {case.key: case.skip_reason for case in ratios.report.cases}

    def completed(case: CaseResult) -> CaseResult:
        notes = [f"It is not timed against the anchor, as {why}" for why in [reasons.get(case.key)] if why]
        return case.changed(anchored=ratios.anchored.get(case.key, []), notes=case.notes + notes)

    return results.model_copy(
        update={"cases": list(map(completed, results.cases)), "recorded_at": time.time()}
    )


def _add_ratios(outcome: Outcome, ratios: Ratios, results: Results) -> None:
    plain, marked = outcome.text, outcome.markdown or outcome.text
    outcome.text = lambda: f"{plain()}\n\n{creep.ratios(ratios.report, markdown=False)}"
    outcome.markdown = lambda: f"{marked()}\n\n{creep.ratios(ratios.report, markdown=True)}"
    outcome.results, outcome.json = results, results.model_dump_json


def _committed(tree: Checkout) -> Checkout:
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


def _previous(tree: Checkout, baselines: Baselines, targets: set[str], sort: str) -> Base | None:
    commit = recording.previous_baseline(tree, baselines, targets, sort)
    # This commit may have moved the suite or renamed a target, whose baselines are then under the old name.
    parents = tree.git.parents(str(tree.commit))[:1] if sort == "results" else []
    if not commit and not parents:
        return None
    try:
        base = Base.load(tree, tree.git.resolve(commit or parents[0]), baselines, targets)
        return base if commit or base.stored else None
    except RegressError as error:
        progress.warn(f"This commit is not compared with the one before. {error.message}")
        return None


def _add_regressions(outcome: Outcome, report: Report, head: Checkout, options: Options) -> None:
    outcome.report, report.part = report, part_of(options)
    accept(report, head, options.descriptions)
    if not report.fails():
        return
    commands = "\n".join(bisect_commands(report, options, "GITHUB_ACTIONS" in options.environ))
    advice = "\nTo find the commit and its cause:\n" if commands else ""
    plain: Callable[[], str] = outcome.text
    outcome.text = lambda: f"{plain()}\n\n{text.render(report)}\n{advice}{commands}"
    shown = f"{advice}\n{block(commands, 'sh')}" if commands else ""
    outcome.markdown = lambda: markdown.render(report, head_name="This commit") + shown


def bisect_commands(report: Report, options: Options, by_dispatch: bool) -> list[str]:
    assert report.base and report.head
    lines = []
    for case in [case for case in report.cases if case.verdict in FAILING][:10]:
        metric = next((row.name for row in case.metrics if row.verdict in FAILING and row.gate), None)
        if case.own_verdict != "broken":
            metric = next((row.name for row in case.tests if row.outcome == "broken"), metric)
        elif case.fails_anew:
            metric = None  # Its metrics may be gone only because it fails.
        if not (metric or case.fails_anew):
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
