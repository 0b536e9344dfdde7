"""How verdicts read: the rows of the table and the sentences around it, in no format yet."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from regress_action.judge.signatures import signature
from regress_action.model import units
from regress_action.model.results import label_of
from regress_action.model.verdicts import (
    FAILING,
    VERDICTS,
    CaseVerdict,
    Explanation,
    MetricVerdict,
    Report,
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


class Code(str):
    """Text from a user or a tool, to be shown as it is."""


Sentence = list[str]


@dataclass(frozen=True, slots=True)
class Row:
    case: CaseVerdict
    metric: MetricVerdict | None

    @property
    def verdict(self) -> Verdict:
        if self.metric:
            return self.metric.verdict
        return "inconclusive" if self.case.flaky and not self.case.failure else self.case.verdict

    @property
    def cells(self) -> tuple[str, str, str, str, str, str]:
        case, metric = self.case, self.metric
        if metric:
            base, head = (
                "" if value is None else units.display(value, metric.unit)
                for value in (metric.base, metric.head)
            )
            return case.id, case.target, metric.name, base, head or "missing", change_of(metric)
        failure = case.failure or case.flaky
        outcome = (
            "failed"
            if case.failure
            else "flaky"
            if case.flaky
            else "skipped"
            if case.skip_reason
            else "passed"
        )
        head = "" if case.verdict == "removed" else outcome
        return case.id, case.target, failure.stage if failure else "", case.base_status or "", head, ""

    @property
    def label(self) -> str:
        if self.metric and not self.metric.gate:
            return "not gated"
        return self.verdict + (" (unpaired)" if self.metric and self.metric.method == "unpaired" else "")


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
        if (
            case.verdict in ("fixed", "removed", "new")
            or case.flaky
            or (case.failure and case.verdict != "still-broken")
        ):
            rows.append(Row(case, None))
        rows += [Row(case, metric) for metric in case.metrics if _is_notable(metric)]
    rank = {verdict: index for index, verdict in enumerate(VERDICTS)}
    return sorted(rows, key=lambda row: (rank[row.verdict], -abs((row.metric and row.metric.change) or 0)))


def _is_notable(metric: MetricVerdict) -> bool:
    if metric.verdict == "inconclusive":
        return metric.leans_worse
    if metric.verdict == "skipped":
        return metric.method == "exact" and metric.leans_worse
    return metric.verdict in ("broken", "regressed", "accepted", "improved")


def headline(report: Report) -> str:
    counts = Counter(case.verdict for case in report.cases)
    bad = [f"{len(report.missing)} missing"] * bool(report.missing)
    bad += [f"{counts[verdict]} {verdict}" for verdict in VERDICTS[:2] if counts[verdict]]
    order = (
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
    rest = [f"{counts[verdict]} {verdict}" for verdict in order if counts[verdict]]  # type: ignore[index]
    return " · ".join([", ".join(bad) or "No regression", *rest])


def causes(report: Report) -> list[list[CaseVerdict]]:
    """Newly failing cases, those that share a signature together."""
    groups: dict[tuple[str, ...], list[CaseVerdict]] = {}
    for case in report.cases:
        if case.failure and case.verdict == "broken":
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


def findings(found: Explanation, stage: str) -> Iterator[Sentence]:
    cured = "Compiles" if stage == "compile" else "Passes"
    if flags := found.culprit_flags:
        some = {1: "", 2: "either "}.get(len(flags), "any one of ")
        yield [f"{cured} without {some}", *listed(flags, "or"), "."]
    for flags in found.culprit_sets[:3]:
        yield [f"{cured} without {'both' if len(flags) == 2 else 'all of'} ", *listed(flags, "and"), "."]
    if found.flags_searched and not found.culprit_flags and not found.culprit_sets:
        yield ["No optional flag is to blame."]
    if found.parts:
        yield [
            "Fails in ",
            *listed(found.parts, "and"),
            f", {len(found.parts)} of {found.part_count} executables.",
        ]
    for note in found.notes:
        yield [note]


def remarks(row: Row) -> Iterator[Sentence]:
    """What a row of the table cannot hold."""
    case, metric = row.case, row.metric
    start = [Code(name_of(case)), *([" ", Code(metric.name)] if metric else []), ": "]
    if metric and metric.note:
        yield [*start, "accepted: " * (metric.verdict == "accepted"), metric.note]
    if metric and metric.grew:
        words: Sentence = []
        for part in metric.grew:
            base, head = (units.display(value, metric.unit) for value in (part.base, part.head))
            words += [Code(part.part), f" {base} → {head}", ", "]
        yield [*start, "grew in ", *words[:-1]]
    if not metric and case.accepted:
        yield [*start, "accepted: ", case.accepted]
    if not metric and case.flaky:
        yield [*start, "flaky: it passed when tried again, after ", Code(case.flaky.message)]


def inputs_that_changed(report: Report) -> Iterator[Sentence]:
    """Cases that fail with the same changed inputs share a sentence, and so do those with the same advice."""
    inputs: dict[tuple[str, ...], list[str]] = {}
    advice: dict[str, list[str]] = {}
    for case in report.cases:
        if case.changed_inputs and case.verdict in FAILING:
            inputs.setdefault(tuple(case.changed_inputs), []).append(name_of(case))
        for line in case.advice:
            advice.setdefault(line, []).append(name_of(case))
    for changed, names in inputs.items():
        yield ["Changed for ", *listed(names, "and", 5), ": ", *listed(list(changed), "and", 8), "."]
    for line, names in advice.items():
        yield [*listed(names, "and", 5), ": ", line]


def warnings(report: Report) -> Iterator[Sentence]:
    for job in report.missing:
        yield ["Missing: ", job]
    for warning in report.warnings:
        yield [warning]
    for case in report.cases:
        for warning in case.warnings:
            yield [Code(name_of(case)), ": ", warning]
    if removed := [name_of(case) for case in report.cases if case.verdict == "removed"]:
        yield ["This change removes ", *listed(removed, "and"), "."]


def asides(report: Report) -> Iterator[Sentence]:
    """What is known and blocks nothing."""
    for case in report.cases:
        name = Code(name_of(case))
        if case.failure and case.verdict == "still-broken":
            yield [
                name,
                ": fails as expected: " if case.failure.expected else ": still broken: ",
                Code(case.failure.message),
            ]
        if case.skip_reason:
            yield [name, ": skipped: ", case.skip_reason]
        for metric in case.metrics:
            if metric.verdict == "inconclusive" and not metric.leans_worse:
                yield [name, " ", Code(metric.name), ": inconclusive: ", metric.note]
        for note in case.notes:
            yield [name, ": ", note]
