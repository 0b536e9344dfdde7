"""How verdicts read: the rows of the table and the sentences around it, in no format yet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regress_action.judge.signatures import signature
from regress_action.model import units
from regress_action.model.results import label_of, row_of
from regress_action.model.verdicts import (
    FAILING,
    VERDICTS,
    CaseVerdict,
    MetricVerdict,
    Rate,
    Report,
    RowVerdict,
    Verdict,
)

SIGNS: dict[Verdict, str] = {
    "broken": "❌",
    "regressed": "❌",
    "inconclusive": "❔",
    "accepted": "☑️",
    "still-broken": "⚠️",
    "removed": "🗑️",
    "skipped": "⏭️",
    "new": "🆕",
    "fixed": "✅",
    "improved": "✅",
    "unchanged": "",
}


_IN_DOUBT = "may be worse"
_OTHER_COUNTS = (
    "accepted",
    "fixed",
    "improved",
    "new",
    "removed",
    "unchanged",
    "inconclusive",
    "still-broken",
    "skipped",
)


class Code(str):
    """Text from a user or a tool, to be shown as it is."""


Sentence = list[str]


@dataclass(frozen=True, slots=True)
class Row:
    """A line of the table: for a metric, for a test, or for the case as a whole."""

    case: CaseVerdict
    metric: MetricVerdict | None = None
    test: RowVerdict | None = None

    @property
    def verdict(self) -> Verdict:
        return (
            self.metric.verdict if self.metric else self.test.outcome if self.test else self.case.own_verdict
        )

    @property
    def cells(self) -> tuple[str, str, str, str, str, str]:
        case, metric, test = self.case, self.metric, self.test
        if metric:
            base, head = (
                "" if value is None else units.display(value, metric.unit)
                for value in (metric.base, metric.head)
            )
            return case.id, case.target, metric.name, base, head or "missing", change_of(metric)
        if test:
            head = "flaky" if test.rate else test.status or "missing"
            return case.id, case.target, test.name, test.base_status or "", head, ""
        failure = case.failure or case.flaky
        is_flaky = case.rate or (case.flaky and not case.failure)
        outcome = (
            "flaky" if is_flaky else "failed" if failure else "skipped" if case.skip_reason else "passed"
        )
        head = "" if case.verdict == "removed" else outcome
        return case.id, case.target, failure.stage if failure else "", case.base_status or "", head, ""

    @property
    def label(self) -> str:
        if self.metric and self.metric.would_fail:
            return "loosened"
        if self.metric and not self.metric.gate:
            return "not gated"
        return self.verdict + (" (unpaired)" if self.metric and self.metric.method == "unpaired" else "")

    @property
    def sign(self) -> str:
        if self.metric and (self.metric.would_fail or not self.metric.gate):
            return SIGNS["inconclusive"] * self.metric.would_fail
        return SIGNS[self.verdict]

    @property
    def problem(self) -> str:
        """Says in a line why it fails."""
        if self.metric:
            name, base, head, change = self.cells[2:]
            return f"{name}: {base} → {head} {change}".strip()
        own = self.test or self.case
        message = (
            f"{self.test.name}: {self.test.message}"
            if self.test
            else self.case.failure and self.case.failure.message
        )
        return f"{message} ({rate_of(own.rate)})" if own.rate else message or ""


def rate_of(rate: Rate) -> str:
    base = f"; the base {rate.base_failed:,} of {rate.base_runs:,}" if rate.base_runs else ""
    return f"fails {rate.failed:,} of {rate.runs:,} runs{base}"


def change_of(metric: MetricVerdict) -> str:
    if metric.base is None or metric.head is None or metric.base == metric.head:
        return ""
    if metric.change is None:
        return "from 0"
    if metric.change >= 1 and metric.base > 0:
        word = (
            ("faster" if metric.better == "higher" else "slower")
            if units.is_timing(metric.unit)
            else "as much"
        )
        ends = " to ".join(f"{1 + end:.1f}" for end in metric.interval or ())
        return f"{1 + metric.change:,.1f}× {word}" + (f" ({ends})" if ends else "")
    ends = " to ".join(f"{end:+.1%}" for end in metric.interval or ())
    shown = f"{metric.change:+.1%}" if abs(metric.change) >= 5e-4 or ends else f"{metric.change * 100:+.1g}%"
    return shown + (f" ({ends})" if ends else "")


def notable_rows(report: Report) -> list[Row]:
    """Worst first."""
    rows = []
    for case in report.cases:
        rows += [Row(case)] * (case.own_verdict not in ("unchanged", "still-broken", "skipped"))
        rows += [
            Row(case, test=test) for test in case.tests if test.outcome != "unchanged" and _is_news(test)
        ]
        evidence = set(map(id, evidence_of(case)))
        rows += [
            Row(case, metric) for metric in case.metrics if _is_notable(metric) and id(metric) not in evidence
        ]
    rank = {verdict: index for index, verdict in enumerate(VERDICTS)}
    return sorted(rows, key=lambda row: (rank[row.verdict], -abs((row.metric and row.metric.change) or 0)))


def evidence_of(case: CaseVerdict) -> list[MetricVerdict]:
    """Gives the metrics that moved with a regression of their row, and may be its cause."""
    if case.verdict not in FAILING:
        return []
    red = {row_of(metric) for metric in case.metrics if metric.gate and metric.verdict == "regressed"}
    moved = [
        m
        for m in case.metrics
        if m.verdict == "improved" or (m.verdict == "skipped" and _is_notable(m) and not m.would_fail)
    ]
    return [metric for metric in moved if red and row_of(metric) in (*red, "")]


def _is_news(test: RowVerdict) -> bool:
    return (
        test.base_status == "failed"
        if test.outcome == "skipped"
        else test.outcome not in ("new", "still-broken")
    )


def _is_notable(metric: MetricVerdict) -> bool:
    if metric.would_fail:
        return True
    if metric.verdict == "inconclusive":
        return metric.leans_worse
    if metric.verdict == "skipped":
        return metric.method == "exact" and (metric.leans_worse or bool(metric.change and metric.by_part))
    return (
        bool(metric.note) if metric.verdict == "new" else metric.verdict in (*FAILING, "accepted", "improved")
    )


def sign_of(report: Report) -> str:
    is_cleared = any(case.was_compared for case in report.cases) and not any(
        case.is_in_doubt for case in report.cases
    )
    return SIGNS["broken" if report.fails() else "improved" if is_cleared else "inconclusive"]


def headline(report: Report) -> str:
    """Counts cases, each by its worst row."""
    counts = Counter[str](_IN_DOUBT if case.is_in_doubt else case.verdict for case in report.cases)
    bad = [f"{len(report.missing)} missing"] * bool(report.missing)
    bad += [f"{counts[verdict]} {verdict}" for verdict in (*FAILING, _IN_DOUBT) if counts[verdict]]
    rest = [f"{counts[verdict]} {verdict}" for verdict in _OTHER_COUNTS if counts[verdict]]
    fine = "No regression" if any(case.was_compared for case in report.cases) else "Nothing was compared"
    cases, tests = (
        len(report.cases),
        sum(len(case.tests) for case in report.cases if any(test.status for test in case.tests)),
    )
    total = f"{cases:,} case{'s' * (cases != 1)}" + (f", with {tests:,} tests" if tests > 1 else "")
    total += f"; {report.left_out:,} more left out" * bool(report.left_out)
    return " · ".join([", ".join(bad) or fine, *rest]) + (f" (of {total})" if cases else "")


def causes(report: Report) -> list[list[CaseVerdict]]:
    """Newly failing cases, those that share a signature together."""
    groups: dict[tuple[str, ...], list[CaseVerdict]] = {}
    for case in report.cases:
        if case.failure and case.fails_anew:
            groups.setdefault(signature(case.failure), []).append(case)
    return [sorted(group, key=lambda case: case.explanation is None) for group in groups.values()]


def name_of(case: CaseVerdict) -> str:
    return label_of(case.id, case.target)


def listed(items: list[str], last: str, limit: int = 12) -> Sentence:
    words: Sentence = []
    shown = [*map(Code, items[:limit]), *([f"{len(items) - limit} more"] if len(items) > limit else [])]
    for index, item in enumerate(shown):
        words += ["" if not index else f" {last} " if index == len(shown) - 1 else ", ", item]
    return words


def remarks(rows: Sequence[Row]) -> Iterator[Sentence]:
    """What the table cannot hold. Tests of a case that have the same to say share a sentence."""
    tests: dict[tuple[str, str, str], list[str]] = {}
    for row in rows:
        if not (test := row.test):
            yield from _remarks(row)
        elif (test.message and not _is_the_cases_error(row.case, test)) or test.accepted or test.rate:
            start = (
                f"accepted: {test.accepted}: "
                if test.accepted
                else f"{rate_of(test.rate)}: "
                if test.rate
                else ""
            )
            tests.setdefault((name_of(row.case), start, test.message), []).append(test.name)
    for (case, start, message), names in tests.items():
        yield [Code(case), " ", *listed(names, "and", 5), ": ", start, Code(message)]


def _is_the_cases_error(case: CaseVerdict, test: RowVerdict) -> bool:
    """The case's own line then says it."""
    return bool(
        case.fails_anew and case.failure and case.failure.message == f"{test.name} failed: {test.message}"
    )


def _remarks(row: Row) -> Iterator[Sentence]:
    case, metric = row.case, row.metric
    start = [Code(name_of(case)), *([" ", Code(metric.name)] if metric else []), ": "]
    if metric and metric.note:
        yield [*start, "accepted: " * (metric.verdict == "accepted"), metric.note]
    if not metric and case.accepted:
        yield [*start, "accepted: ", case.accepted]
    if not metric and (flaky := case.flaky or (case.rate and case.failure)):
        yield [*start, f"flaky: it {rate_of(case.rate)}: " if case.rate else "flaky: ", Code(flaky.message)]


def warnings(report: Report) -> Iterator[Sentence]:
    for job in report.missing:
        yield ["Missing: ", job]
    for warning in report.warnings:
        yield [warning]
    for case in report.cases:
        for warning in case.warnings:
            yield [Code(name_of(case)), ": ", warning]
        for metric in (metric for metric in case.metrics if metric.loosened):
            _, _, _, base, head, change = Row(case, metric).cells
            old = f"; by the base's setting it would fail, at {base} → {head} {change}".rstrip()
            yield [Code(name_of(case)), ": ", metric.loosened + old * metric.would_fail]
    if removed := [name_of(case) for case in report.cases if case.verdict == "removed"]:
        hint = " If a new case is one of these under another name, give it `was`."
        has_new = any(case.base_status is None and case.verdict != "removed" for case in report.cases)
        yield ["This change removes ", *listed(removed, "and"), "." + hint * has_new]


def asides(report: Report) -> Iterator[Sentence]:
    """What is known and blocks nothing."""
    for case in report.cases:
        name = Code(name_of(case))
        if case.failure and case.own_verdict == "still-broken":
            yield [
                name,
                ": fails as expected: " if case.failure.expected else ": still broken: ",
                Code(case.failure.message),
            ]
        for test in (test for test in case.tests if test.outcome == "still-broken"):
            yield [name, " ", Code(test.name), ": still broken: ", Code(test.message)]
        if skipped := [test.name for test in case.tests if test.outcome == "skipped"]:
            yield [name, ": skipped ", *listed(skipped, "and", 5)]
        if case.skip_reason:
            yield [name, ": skipped: ", case.skip_reason]
        for metric in case.metrics:
            if metric.verdict == "inconclusive" and not metric.leans_worse:
                yield [name, " ", Code(metric.name), ": inconclusive: ", metric.note]
        for note in case.notes:
            yield [name, ": ", note]
