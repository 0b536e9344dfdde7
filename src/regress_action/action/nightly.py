"""The action's `nightly`: opens an issue for each new regression and for creep, and closes the fixed ones."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from regress_action import progress
from regress_action.action import tracking
from regress_action.action.step import Step
from regress_action.action.tracking import Symptom, Tracked
from regress_action.check.anchoring import Anchoring, Ratios
from regress_action.check.earlier import all_paths, suite_before
from regress_action.commands import bisect, check
from regress_action.commands.base import Options
from regress_action.commands.record import bisect_commands
from regress_action.diagnose import creep
from regress_action.engine.checkout import Checkout
from regress_action.judge.accepting import Acceptance, lines_to_paste
from regress_action.judge.creep import beyond
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import Commit
from regress_action.model.verdicts import CaseVerdict, Report
from regress_action.report import creep as creep_report
from regress_action.report import markdown, words
from regress_action.report.escaping import block, code, folded, link, plain

if TYPE_CHECKING:
    from regress_action.github.api import Api

_REPORT_BYTES = 15_000
_BISECTION_CHARACTERS = 15_000
_CREEP_ROWS = 20


class Tracker:
    """See `commands.record.Nightly`. The step's summary names each issue that is opened or closed."""

    def __init__(self, api: "Api", options: Options, run_url: str, step: Step) -> None:
        self._api, self._options, self._run_url, self._step = api, options, run_url, step
        self._config = options.config.as_posix()
        self._configs = [self._config]
        self._open: list[Tracked] = []
        self._searches: list[tuple[int, str, Callable[[], str]]] = []

    def dismissed(self, anchor: Commit, since: Collection[str], but: int = 0) -> list[Acceptance]:
        """To close an issue by hand is to accept its slowdown, while the anchor is from before it."""
        return [
            line
            for number, tracked in tracking.dismissed_issues(self._api, anchor.time, *self._configs)
            if tracked.bad in since and number != but
            for line in tracking.accepted_by_closing(number, tracked)
        ]

    def track_steps(self, report: Report, tonight: Anchoring) -> None:
        assert report.head
        head = tonight.head
        # A path that still holds a suite has issues of its own.
        self._configs += [path.as_posix() for path in all_paths(head) if not (head.root / path).exists()]
        if report.base:
            self._mark_closed_as_fixed(report.base.time, report.head, tonight)
        for number, tracked in list(tracking.open_issues(self._api, *self._configs)):
            if _is_fixed(tracked := _with_todays_names(tracked, head), self._options, tonight):
                self._say_gone(number, report.head)
                self._api.close_issue(number)
                self._step.summarise(f"Closed #{number}, which is fixed.")
            else:
                self._open.append(tracked)
        # An issue about creep must not hide a new step.
        known = [symptom for tracked in self._open if not tracked.creep for symptom in tracked.symptoms]
        for cases in tracking.new_regressions(report, known):
            own = report.model_copy(update={"cases": cases})
            self._open_issue(
                tracking.tracked_of(own, self._config),
                tracking.title_of(cases),
                markdown.render(own, _REPORT_BYTES, self._run_url, "Tonight"),
                _how_to_bisect(own, self._options),
                partial(_bisection, own, self._options),
            )

    def track_creep(self, ratios: Ratios, tonight: Anchoring) -> None:
        if not any(ratios.anchored.values()):
            # Nobody opens the summary of a night that passes, but the list of runs shows a warning.
            why = Counter(case.skip_reason.rstrip(".") for case in ratios.report.cases).most_common(1)[0][0]
            self._step.annotate(
                "warning", f"Nothing was timed against the anchor, as {why}.", "Creep is unwatched"
            )
        for cases in tracking.new_creep(ratios.report, self._open):
            own = ratios.report.model_copy(update={"cases": cases})
            unaccepted = _unaccepted(own, ratios)
            self._open_issue(
                tracking.tracked_of(unaccepted, self._config, creep=True),
                tracking.title_of(cases, "crept"),
                _about_creep(own, unaccepted, self._run_url),
                "",
                partial(_survey, own, ratios, tonight),
            )

    def search(self) -> None:
        for number, body, search in self._searches:
            self._api.edit_issue(number, body + search())

    def _mark_closed_as_fixed(self, since: int, commit: Commit, tonight: Anchoring) -> None:
        """`Fixes #12` closes an issue too, and must not accept a slowdown that would hide later creep."""
        for number, tracked in list(tracking.dismissed_issues(self._api, since, *self._configs)):
            without_it = replace(tonight.sources, dismissed=partial(self.dismissed, but=number))
            tracked = _with_todays_names(tracked, tonight.head)
            if _is_fixed(tracked, self._options, replace(tonight, sources=without_it)):
                try:
                    self._say_gone(number, commit)
                except RegressError as error:  # A closed issue may be locked.
                    progress.warn(f"#{number} is fixed, but still counts as accepted. {error.message}")

    def _say_gone(self, number: int, commit: Commit) -> None:
        gone = f"Gone at {code(commit.id[:7])}: [the run]({self._run_url})."
        self._api.create_comment(number, f"{tracking.FIXED}{commit.id} -->\n{gone}")

    def _open_issue(
        self, tracked: Tracked, title: str, text: str, hint: str, search: Callable[[], str]
    ) -> None:
        body = f"{tracked.marker}\n{text}\n"
        number = self._api.create_issue(title, body + hint, tracking.LABEL)
        self._open.append(tracked)
        self._searches.append((number, body, search))
        self._step.summarise(f"Opened #{number}.")


def _only(options: Options, symptom: Symptom | CaseVerdict) -> Options:
    return replace(options, patterns=[symptom.id], targets=[symptom.target], tags=(), shard=None)


def _with_todays_names(tracked: Tracked, head: Checkout) -> Tracked:
    """A case or a target that was only renamed would otherwise count as removed, and so as fixed."""
    if all(symptom.key in head.suite.by_key for symptom in tracked.symptoms):
        return tracked
    try:
        earlier = suite_before(head, head.git.resolve(tracked.bad or tracked.good))
    except UsageError:  # The commit was lost in a forced push, or its suite is no longer valid.
        return tracked
    now = (
        {old: new for new, old in earlier.renamed.items() if old not in head.suite.by_key} if earlier else {}
    )
    symptoms = [
        one.model_copy(update=dict(zip(("id", "target"), now.get(one.key, one.key), strict=True)))
        for one in tracked.symptoms
    ]
    return tracked.model_copy(update={"symptoms": symptoms})


def _is_fixed(tracked: Tracked, options: Options, tonight: Anchoring) -> bool:
    """Against the commit that was last good, since tonight's base and anchor may have the regression too."""
    left = [symptom for symptom in tracked.symptoms if symptom.key in tonight.head.suite.by_key]
    if any(symptom.key not in tonight.runs for symptom in left):
        return False
    if tracked.creep:
        return tonight.is_cured(tracked.good, {symptom.key: symptom.metrics for symptom in left})
    for symptom in left:
        result = tonight.runs[symptom.key].result
        if result.status == "passed" and not result.flaky and not symptom.metrics:
            continue
        try:
            report = check.main(_only(options, symptom), tracked.good, explain_budget=0).report
        except RegressError as error:
            progress.warn(f"Could not tell whether {symptom.id} is fixed. {error.message}")
            return False
        assert report
        if not tracking.is_cured(symptom, next(case for case in report.cases if case.key == symptom.key)):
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


def _unaccepted(report: Report, ratios: Ratios) -> Report:
    """It holds what a new accept line, or the closing of the issue, would have to cover."""
    cases = [
        case.model_copy(
            update={"metrics": [beyond(row, ratios.allowed(case.key, row.name)) for row in case.metrics]}
        )
        for case in report.cases
    ]
    return report.model_copy(update={"cases": cases})


def _about_creep(report: Report, unaccepted: Report, run_url: str) -> str:
    assert report.base and report.head
    lines = "\n".join([line for case in unaccepted.cases for line in lines_to_paste(case)][:_CREEP_ROWS])
    advice = (
        "Close this issue, or put these lines, with your reason, in a commit or a pull request's description."
    )
    parts = [
        f"### Creep at {link(code(report.head.id[:7]), report.head.url)}",
        creep_report.ratios(report, markdown=True, most_rows=_CREEP_ROWS)[:_REPORT_BYTES],
        f"Two series of pairs showed it, in {link('this run', run_url)}. Later nights time it against "
        f"{link(code(report.base.id[:7]), report.base.url)}, and close this issue once it is cured.",
        folded("Is this intended?", f"{advice}\n\n{block(lines)}"),
    ]
    return "\n\n".join(parts) + "\n"


def _survey(report: Report, ratios: Ratios, tonight: Anchoring) -> str:
    assert report.base
    first, git = report.cases[0], tonight.head.git
    row = next(row for row in first.metrics if row.name == tracking.symptom_of(first).metrics[0])
    try:
        found = creep.search(
            tonight.runs[first.key], row, report.base.id, ratios.allowed(first.key, row.name)
        )
    except RegressError as error:
        return f"The bisection gave no answer: {plain(error.message)}"
    text = creep_report.survey(
        found, words.name_of(first), row, lambda commit: f"{commit[:10]} {git.describe(commit).subject[:72]}"
    )
    return f"### Bisection\n{text[:_BISECTION_CHARACTERS]}"
