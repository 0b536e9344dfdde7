"""Tracking issues: one for each regression that a nightly run finds, until it is fixed."""

import base64
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import ValidationError

from regress_action.judge.accepting import Acceptance
from regress_action.model.results import CaseKey, Record
from regress_action.model.verdicts import FAILING, CaseVerdict, Report
from regress_action.report import words

if TYPE_CHECKING:
    from regress_action.github.api import Api, Issue

LABEL = "regression"
FIXED = "<!-- regress-action fixed "
"""This starts the comment with which a nightly run closes an issue."""
_NEW_ISSUES_A_RUN = 10
_CASES_AN_ISSUE = 100
_METRICS_A_CASE = 5
_LONGEST_MARKER = 30_000
"""With the report and the bisection, it must fit the 65,536 characters of an issue."""
_MARKER = re.compile(r"<!-- regress-action tracks ([\w=+/]+) -->")


class Symptom(Record):
    id: str
    target: str
    metrics: list[str] = []
    """Its metrics and tests that are worse. It is empty where the case fails as a whole."""
    slowdown: float = 0.0
    """The largest share by which one of its timings may be worse."""

    @property
    def key(self) -> CaseKey:
        return self.id, self.target

    @property
    def is_cut_short(self) -> bool:
        """More metrics than it names may be worse."""
        return len(self.metrics) >= _METRICS_A_CASE


class Tracked(Record):
    """Lives in the issue's first line, so that no other state is needed."""

    config: str
    good: str
    symptoms: list[Symptom]
    bad: str = ""
    creep: bool = False
    """`good` was the anchor on the night that found it."""

    @property
    def marker(self) -> str:
        return f"<!-- regress-action tracks {base64.b64encode(self.model_dump_json().encode()).decode()} -->"


def open_issues(api: "Api", *configs: str) -> Iterator[tuple[int, Tracked]]:
    """`configs` are the paths that the suite has had."""
    return _ours(api, api.open_issues(LABEL), configs)


def dismissed_issues(api: "Api", since: int, *configs: str) -> Iterator[tuple[int, Tracked]]:
    """Gives the issues about a slowdown that were closed after that time, and that no night found fixed."""
    for number, tracked in _ours(api, api.closed_issues(LABEL, since), configs):
        if any(symptom.slowdown for symptom in tracked.symptoms) and not any(
            one.body.startswith(FIXED) and api.is_own(one) for one in api.comments(number)
        ):
            yield number, tracked


def _ours(api: "Api", issues: Iterable["Issue"], configs: Collection[str]) -> Iterator[tuple[int, Tracked]]:
    for issue in issues:
        if (marker := _MARKER.match(issue.body)) and api.is_own(issue):
            try:
                tracked = Tracked.model_validate_json(base64.b64decode(marker[1]))
            except (ValidationError, ValueError):
                continue
            if tracked.config in configs:
                yield issue.number, tracked


def accepted_by_closing(number: int, tracked: Tracked) -> list[Acceptance]:
    reason = f"issue {number} was closed"
    return [
        Acceptance(reason, one.id, one.target, name, 100 * one.slowdown, 0, "%", reason, change=reason)
        for one in tracked.symptoms
        if one.slowdown
        for name in (["*"] if one.is_cut_short else one.metrics)
    ]


def symptom_of(case: CaseVerdict) -> Symptom:
    rows = sorted(case.metrics, key=lambda row: (row.method != "exact", -abs(row.change or 0)))
    names = [row.name for row in case.tests if row.outcome == "broken"]
    rows = [row for row in rows if row.gate and row.verdict in FAILING]
    names += [row.name for row in rows]
    slowdowns = [
        max(map(abs, (row.change, *(row.interval or ()))))
        for row in rows
        if row.change and row.method != "exact"
    ]
    metrics = [] if case.own_verdict == "broken" else names[:_METRICS_A_CASE]
    return Symptom(id=case.id, target=case.target, metrics=metrics, slowdown=round(max([0, *slowdowns]), 4))


def new_regressions(report: Report, known: list[Symptom]) -> list[list[CaseVerdict]]:
    """Failures with one cause are one regression. Past the limit for a run, the rest share an issue."""
    tracked = {(one.id, one.target, metric) for one in known for metric in one.metrics or [""]}

    def is_new(case: CaseVerdict) -> bool:
        return any((*case.key, metric) not in tracked for metric in symptom_of(case).metrics or [""])

    others = [[case] for case in report.cases if case.verdict in FAILING and not case.fails_anew]
    groups = [new for group in [*words.causes(report), *others] if (new := list(filter(is_new, group)))]
    rest = [case for group in groups[_NEW_ISSUES_A_RUN - 1 :] for case in group]
    return groups[: _NEW_ISSUES_A_RUN - 1] + ([rest] if rest else [])


def new_creep(report: Report, known: Sequence[Tracked]) -> list[list[CaseVerdict]]:
    """What crept and has no open issue shares one, the worst first, as it often has one cause."""
    symptoms = [(symptom, tracked.creep) for tracked in known for symptom in tracked.symptoms]
    # The rows of a case cross their threshold on different nights, and would each open an issue.
    whole = {one.key for one, is_creep in symptoms if is_creep or one.is_cut_short}
    named = {(one.key, metric) for one, _ in symptoms for metric in one.metrics}
    cases = [
        case.model_copy(update={"metrics": rows})
        for case in report.cases
        if case.key not in whole
        and (
            rows := [m for m in case.metrics if m.verdict == "regressed" and (case.key, m.name) not in named]
        )
    ]
    cases.sort(key=lambda case: -max(abs(row.change or 0) for row in case.metrics))
    groups = [cases[start : start + _CASES_AN_ISSUE] for start in range(0, len(cases), _CASES_AN_ISSUE)]
    return groups[:_NEW_ISSUES_A_RUN]


def tracked_of(report: Report, config: str, creep: bool = False) -> Tracked:
    assert report.base and report.head
    symptoms = list(map(symptom_of, report.cases[:_CASES_AN_ISSUE]))
    tracked = Tracked(config=config, good=report.base.id, symptoms=symptoms, bad=report.head.id, creep=creep)
    while len(tracked.marker) > _LONGEST_MARKER and len(tracked.symptoms) > 1:
        tracked.symptoms.pop()
    return tracked


def title_of(cases: list[CaseVerdict], verb: str = "") -> str:
    metrics = symptom_of(cases[0]).metrics
    what = f"{metrics[0][:80]} {verb or cases[0].verdict}" if metrics else "broken"
    more = f", and {len(cases) - 1} more" if len(cases) > 1 else ""
    # A title has no code spans, and a mention in one notifies.
    return f"{words.name_of(cases[0])[:120]}: {what}{more}".replace("@", "@\u200b")


def is_cured(symptom: Symptom, against_good: CaseVerdict) -> bool:
    """An inconclusive timing keeps the issue open."""
    if against_good.own_verdict in ("broken", "inconclusive", "accepted") or against_good.skip_reason:
        return against_good.own_verdict == "accepted"
    verdicts = [row.verdict for row in against_good.metrics if row.gate and row.name in symptom.metrics]
    verdicts += [row.outcome for row in against_good.tests if row.name in symptom.metrics]
    return not any(verdict in (*FAILING, "inconclusive") for verdict in verdicts)
