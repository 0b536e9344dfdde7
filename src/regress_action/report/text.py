"""A report, or plain results, for a terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence

from regress_action.judge.accepting import lines_to_paste
from regress_action.model import units
from regress_action.model.results import Failure, Results, label_of
from regress_action.model.verdicts import Report
from regress_action.report import diagnosis, words
from regress_action.report.escaping import cell, code, plain

_MOST_LINES = 500


def table(rows: Sequence[Sequence[str]], headers: Sequence[str], markdown: bool = False) -> str:
    from tabulate import tabulate

    show = cell if markdown else lambda text: " ".join(text.split())
    cells = [[show(text) for text in row] for row in rows[:_MOST_LINES]]
    drawn = tabulate(cells, headers, "github" if markdown else "simple", disable_numparse=True)
    return drawn + (f"\n\n{_more(len(rows))}" if len(rows) > _MOST_LINES else "")


def _more(count: int) -> str:
    return f"{count - _MOST_LINES:,} more with --format json."


def _lines(sentences: Iterable[words.Sentence]) -> str:
    lines = ["".join(sentence) for sentence in sentences]
    return "\n".join(lines[:_MOST_LINES] + ([_more(len(lines))] if len(lines) > _MOST_LINES else []))


def _against(report: Report) -> str:
    if not report.base:
        return ""
    name, commit = report.base_name, report.base.id[:7]
    if report.base_tip:
        return f"\nAgainst {commit}, the merge base with {name}. For its tip: regress compare {name} HEAD"
    start = f"{report.head_name} against" if report.head_name else "Against"
    return f"\n{start} {commit}" if report.base.id.startswith(name) else f"\n{start} {name} at {commit}"


def render(report: Report) -> str:
    rows = words.notable_rows(report)
    blocks = [words.headline(report) + _against(report), _lines(words.warnings(report))]
    if rows:
        cells = [(*row.cells, row.label) for row in rows[:_MOST_LINES]] + [()] * (len(rows) - _MOST_LINES)
        blocks.append(table(cells, ["Case", "Target", "Metric", "Base", "Head", "Change", "Verdict"]))
    for cases in diagnosis.groups(report)[:_MOST_LINES]:
        first, lines = cases[0], list(map("".join, diagnosis.lines(cases)))
        if first.explanation and first.explanation.reproducer:
            lines.append(f"Reproduce: {first.explanation.reproducer}")
        elif first.explanation and first.explanation.reduced:
            lines.append(f"Cut-down model: {first.explanation.reduced}")
        if first.failure and first.fails_anew:
            lines += _evidence(first.failure, with_command=not first.explanation)
        blocks.append(
            "".join(words.listed(list(map(words.name_of, cases)), "and")) + ": " + "\n  ".join(lines)
        )
    blocks.append(_lines(words.remarks(rows[:_MOST_LINES])))
    blocks.append(_lines(diagnosis.asides(report)))
    blocks.append(_lines(words.asides(report)))
    unchanged = [
        words.name_of(case) for case in report.cases if case.verdict == "unchanged" and not case.is_in_doubt
    ]
    blocks.append(f"Unchanged: {''.join(words.listed(unchanged, 'and'))}" if unchanged else "")
    blocks.append("\n".join(line for line in report.runners if line.startswith(("Differs", "Not watched"))))
    pasted = [line for case in report.cases[:_MOST_LINES] for line in lines_to_paste(case)][:20]
    if pasted and not report.head_name:
        blocks.append("\n  ".join(["If this is intended, say so in a commit message:", *pasted]))
    return "\n\n".join(filter(None, blocks))


def _evidence(failure: Failure, with_command: bool = True) -> list[str]:
    lines = [f"Command: {failure.command}"] if failure.command and with_command else []
    return lines + ([f"Log: {failure.log}"] if failure.log else [])


def render_results(results: Results, markdown: bool = False) -> str:
    rows, remarks = [], []
    for case in results.cases:
        status = "failed as expected" if case.failure and case.failure.expected else case.status
        shown = [
            (f"tests {name}", f"{count:,}")
            for name, count in Counter(test.status for test in case.tests).items()
        ]
        shown += [(metric.name, units.display(metric.value, metric.unit)) for metric in case.metrics]
        shown = shown or [("", "")]
        rows += [(case.id, case.target, status, *shown[0]), *(("", "", "", *pair) for pair in shown[1:])]
        name = label_of(case.id, case.target)
        if case.failure and markdown:
            remarks.append(f"{code(name)} failed to {case.failure.stage}: {code(case.failure.message)}")
        elif case.failure:
            first = f"{name} failed at {case.failure.stage}: {case.failure.message}"
            place = [f"At {case.failure.file}:{case.failure.line}"] * bool(case.failure.file)
            frames = [f"in {frame}" for frame in case.failure.frames[:3]]
            remarks.append("\n  ".join([first, *place, *frames, *_evidence(case.failure)]))
        failed = [(f"{name} {test.name}", test.failure.message) for test in case.tests if test.failure]
        for label, message in failed if len(failed) > 1 else ():  # The case's own message has the first.
            remarks.append(f"{code(label)}: {code(message)}" if markdown else f"{label}: {message}")
        for note in filter(None, [case.skip_reason and f"skipped: {case.skip_reason}", *case.notes]):
            remarks.append(f"{code(name)}: {plain(note)}" if markdown else f"{name}: {note}")
    drawn = table(rows, ["Case", "Target", "Status", "Metric", "Value"], markdown)
    return "\n\n".join([drawn, *remarks[:_MOST_LINES]])
