"""The action's `nightly`: opens an issue for each new regression, and closes the fixed ones."""

from dataclasses import replace
from typing import TYPE_CHECKING

from regress_action import progress
from regress_action.action import tracking
from regress_action.action.tracking import Symptom, Tracked
from regress_action.commands import bisect, check
from regress_action.commands.base import Options
from regress_action.commands.record import bisect_commands
from regress_action.kinds import KINDS
from regress_action.model.errors import RegressError
from regress_action.model.results import Results
from regress_action.model.verdicts import CaseVerdict, Report
from regress_action.report import markdown
from regress_action.report.escaping import block, code, plain
from regress_action.suite import loader

if TYPE_CHECKING:
    from regress_action.github.api import Api

_REPORT_BYTES = 15_000
_BISECTION_CHARACTERS = 15_000


def track(api: "Api", options: Options, report: Report, tonight: Results, run_url: str) -> list[str]:
    """Gives a line for the summary about each issue that it touched."""
    assert report.head
    config, lines, known = options.config.as_posix(), [], []
    for number, tracked in list(tracking.open_issues(api, config)):
        if _is_fixed(tracked, options, tonight):
            marker = f"<!-- regress-action fixed {report.head.id} -->"
            api.create_comment(number, f"{marker}\nGone at {code(report.head.id[:7])}: [the run]({run_url}).")
            api.close_issue(number)
            lines.append(f"Closed #{number}, which is fixed.")
        else:
            known += tracked.symptoms
    opened = []
    for cases in tracking.new_regressions(report, known):
        assert report.base
        tracked, own = (
            tracking.tracked_of(cases, config, report.base.id),
            report.model_copy(update={"cases": cases}),
        )
        body = f"{tracked.marker}\n{markdown.render(own, _REPORT_BYTES, run_url, 'Tonight')}\n"
        # Opened before any search, which can outlast the job.
        number = api.create_issue(
            tracking.title_of(cases), body + _how_to_bisect(own, options), tracking.LABEL
        )
        opened.append((number, body, own))
        lines.append(f"Opened #{number}.")
    for number, body, own in opened:
        api.edit_issue(number, body + _bisection(own, options))
    return lines


def _only(options: Options, symptom: Symptom | CaseVerdict) -> Options:
    return replace(options, patterns=[symptom.id], targets=[symptom.target], shard=None)


def _is_fixed(tracked: Tracked, options: Options, tonight: Results) -> bool:
    """Against the commit that was last good, since tonight's base may have the regression too."""
    ran, suite = {case.key: case for case in tonight.cases}, loader.load(options.config, KINDS)
    left = [symptom for symptom in tracked.symptoms if (symptom.id, symptom.target) in suite.by_key]
    if any((symptom.id, symptom.target) not in ran for symptom in left):
        return False
    for symptom in left:
        key = symptom.id, symptom.target
        if ran[key].status == "passed" and not ran[key].flaky and not symptom.metrics:
            continue
        try:
            report = check.main(_only(options, symptom), tracked.good, explain_budget=0).report
        except RegressError as error:
            progress.warn(f"Could not tell whether {symptom.id} is fixed. {error.message}")
            return False
        assert report
        if not tracking.is_cured(symptom, next(case for case in report.cases if case.key == key)):
            return False
    return True


def _how_to_bisect(report: Report, options: Options) -> str:
    commands = bisect_commands(report, options, by_dispatch=True)
    return f"To find the commit:\n\n{block(commands[0], 'sh')}" if commands else ""


def _bisection(report: Report, options: Options) -> str:
    assert report.base and report.head
    first = report.cases[0]
    metric = next(iter(tracking.symptom_of(first).metrics), None)
    try:
        found = bisect.main(_only(options, first), first.id, report.base.id, report.head.id, metric)
    except RegressError as error:
        return f"The bisection gave no answer: {plain(error.message)}\n\n{_how_to_bisect(report, options)}"
    return f"### Bisection\n{found.shown('markdown')[:_BISECTION_CHARACTERS]}"
