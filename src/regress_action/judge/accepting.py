"""`Regress-Accept:` lines: reading them, applying them, and writing the ones to paste."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from regress_action.model import units
from regress_action.model.results import CaseKey, row_of
from regress_action.model.verdicts import FAILING, CaseVerdict, MetricVerdict
from regress_action.suite.model import matches
from regress_action.suite.values import did_you_mean

_LINE = re.compile(r"^([ \t>*`-]*)regress-accept[ \t]*:[ \t]*(.*)$", re.IGNORECASE | re.MULTILINE)
_NAME = r'"[^"]+"|[^\s"]+'
_PARTS = re.compile(
    rf"(?P<case>{_NAME})(?:\s+on\s+(?P<target>{_NAME}))?\s+(?:(?:(?P<lost>{_NAME})\s+)??broken|(?P<metric>{_NAME})\s+"
    r"(?P<sign>[-+−])?\s*(?P<amount>\d+(?:\.\d+)?(?:e[-+]?\d{1,2})?)(?:\s*(?P<percent>%)|(?P<unit>[^\s\d.,:]\S*))?)"
    r"(?:[:,]?\s+(?P<reason>.*))?",
    re.IGNORECASE,
)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)
_LONGEST_LINE, _LONGEST_NAME = 1000, 400
_PLACEHOLDER = "REASON"
_UNFILLED = re.compile(rf"\W*{_PLACEHOLDER}\W*|<[^<>]*>", re.IGNORECASE)
_HEADROOM = 1.1
_MOST_LINES = 10


@dataclass(frozen=True)
class Acceptance:
    line: str
    case: str
    target: str | None
    name: str | None
    """A metric or a row, or a glob for some."""
    amount: float | None
    """None accepts `broken`."""
    sign: int
    """It is 0 where the line names no direction."""
    unit: str
    reason: str
    change: str = ""
    """The pull request or commit that it came with. The amounts of different changes add up."""

    def names_case(self, key: CaseKey) -> bool:
        case_id, target = key[0].lower(), key[1].lower()
        wanted = self.case.lower().removesuffix(f"@{target}")
        is_named = _is_match(wanted, case_id) or wanted == case_id.partition("[")[0]
        return is_named and _is_match((self.target or target).lower(), target)

    def named(self, forms: Mapping[str, Sequence[str]]) -> Collection[str]:
        """`forms` holds the other ways to name each. A name that is exactly one's means no other."""
        if self.name is None or self.name in forms:
            return forms.keys() if self.name is None else {self.name}
        wanted = self.name.lower()
        return {name for name in forms if any(_is_match(wanted, one.lower()) for one in (name, *forms[name]))}

    def allowed(self, value: float, unit: str) -> float:
        """Gives the amount by which it lets a metric move from that value, in the metric's unit."""
        amount = self.amount or 0
        if self.unit == "%":
            return amount / 100 * abs(value)
        if not unit and (units.is_time(self.unit) or units.is_size(self.unit)):
            return amount  # Of a count, so the word starts the reason: `+2 second loop unrolled`.
        return amount * (units.factor(self.unit or unit, unit) or 0)


def largest_of_each_change(
    lines: Iterable[Acceptance], size: Callable[[Acceptance], float]
) -> list[Acceptance]:
    """A change may say the same in a commit and in its description, or raise an amount later."""
    largest: dict[str, Acceptance] = {}
    for one in lines:
        largest[one.change] = max(largest.get(one.change, one), one, key=size)
    return list(largest.values())


def added_up(lines: Sequence[Acceptance], value: float, unit: str, direction: int) -> float:
    """Takes a line for each change, newest first. A share is of the value as the changes before left it."""
    allowed = 0.0
    for one in reversed(lines):
        allowed += one.allowed(value + direction * allowed, unit)
    return allowed


def _is_match(wanted: str, name: str) -> bool:
    return wanted == name or (("*" in wanted or "?" in wanted) and matches(name, wanted))


def standing(messages: Mapping[str, str], merged_by: Mapping[str, str] = {}) -> list[str]:
    """Takes commits' messages, newest first. Gives the commits that no standing commit reverts.

    A commit falls with the merge that brought it, also one that is itself a revert.
    """
    reverted: tuple[str, ...] = ()
    commits = []
    for commit, message in messages.items():
        if not (commit.startswith(reverted) or merged_by.get(commit, commit).startswith(reverted)):
            commits.append(commit)
            reverted += tuple(_REVERTS.findall(message))
    return commits


def read_acceptances(texts: Iterable[str], change: str = "") -> tuple[list[Acceptance], list[str]]:
    """Also gives a warning for each line that accepts nothing as it is written."""
    found, warnings = [], []
    visible = (re.sub(r"(?s)<!--.*?(-->|\Z)", "", text) for text in texts)
    lines = ((">" in start, line.strip(" \t\r`")) for text in visible for start, line in _LINE.findall(text))
    for is_quoted, line in dict.fromkeys(lines):
        parts, shown = _PARTS.fullmatch(line[:_LONGEST_LINE]), _shown(line)
        if is_quoted:
            warnings.append(f"{shown} accepts nothing, as it is quoted with `>`.")
        elif parts is None:
            warnings.append(f"Cannot read {shown}. Write `CASE METRIC +12% reason`, or `CASE broken reason`.")
        elif _UNFILLED.fullmatch((acceptance := _parsed(line, parts, change)).reason):
            warnings.append(f"{shown} accepts nothing. Put your reason in place of `{acceptance.reason}`.")
        else:
            found.append(acceptance)
    return found, warnings


def _shown(line: str) -> str:
    return f"`Regress-Accept: {line[:200]}`"


def _parsed(line: str, parts: re.Match[str], change: str) -> Acceptance:
    case, target, name = (
        text and text.strip('"')
        for text in (parts["case"], parts["target"], parts["metric"] or parts["lost"])
    )
    unit, reason = parts["percent"] or parts["unit"] or "", parts["reason"] or ""
    word, _, rest = reason.partition(" ")
    if parts["amount"] and not unit and (units.is_time(word) or units.is_size(word)):
        unit, reason = word, rest
    amount = float(parts["amount"]) if parts["amount"] else None
    sign = 1 if parts["sign"] == "+" else -1 if parts["sign"] else 0
    return Acceptance(
        line, case, target, name, amount, sign, unit, reason.strip() or "no reason given", change
    )


def accept(
    cases: Sequence[CaseVerdict], acceptances: Sequence[Acceptance], suite: Collection[CaseKey]
) -> list[str]:
    """Gives a warning for each line that matches nothing. `suite` has the cases of other jobs too."""
    failing = [case for case in cases if case.verdict in FAILING]
    used = {
        one
        for case in failing
        for one in _apply(case, [one for one in acceptances if one.names_case(case.key)])
    }
    warnings, here = [], {case.key for case in cases}
    for one in (one for one in acceptances if one not in used):
        named = set(filter(one.names_case, suite))
        if not named:
            labels = [f"{case_id} on {target}" if one.target else case_id for case_id, target in suite]
            hint = did_you_mean(f"{one.case} on {one.target}" if one.target else one.case, labels)
            warnings.append(f"{_shown(one.line)} matches no case; {hint}")
        elif named <= here or any(case.key in named and case.verdict in FAILING for case in failing):
            warnings.append(f"{_shown(one.line)} matches nothing that fails here.")
    return list(dict.fromkeys(warnings))


def _apply(case: CaseVerdict, acceptances: Sequence[Acceptance]) -> set[Acceptance]:
    """Gives those that name something in it that fails."""
    used = set()
    forms: dict[str, Sequence[str]] = {row.name: () for row in case.tests}
    for metric in case.metrics:
        forms[metric.name] = metric.name.rpartition("/")[2], row_of(metric), metric.short_name
    is_broken = case.own_verdict == "broken" and not (case.failure and case.failure.cause == "toolchain")
    tests = [row for row in case.tests if row.outcome == "broken"]
    metrics = [row for row in case.metrics if row.gate and row.verdict in FAILING]
    lines: dict[str, list[Acceptance]] = {row.name: [] for row in metrics}
    for one in acceptances:
        names = one.named(forms)
        if is_broken and one.amount is None and one.name is None:
            case.outcome, case.accepted = "accepted", one.reason
            used.add(one)
        for test in (row for row in tests if row.name in names and one.amount is None):
            test.outcome, test.accepted = "accepted", one.reason
            used.add(one)
        for row in (row for row in metrics if row.name in names or row_of(row) == one.name):
            if (one.amount is None) == (row.verdict == "broken"):
                lines[row.name].append(one)
                used.add(one)
    for row in (row for row in metrics if lines[row.name]):
        is_covered, row.note = _covers(lines[row.name], row)
        row.verdict = "accepted" if is_covered else row.verdict
    case.settle()
    return used


def _covers(lines: Sequence[Acceptance], row: MetricVerdict) -> tuple[bool, str]:
    """Gives their reasons where they cover the row, and otherwise why they do not."""
    if row.verdict == "broken":
        return True, lines[-1].reason
    before = row.base if row.limit is None else row.limit
    assert before is not None and row.head is not None
    direction = -1 if row.head < before else 1
    if not (fitting := [one for one in lines if one.sign != -direction]):
        return False, f"a {'fall' if direction > 0 else 'rise'} was accepted, and this is none"
    if row.limit is not None:  # Each change counts from the same limit, so none builds on another.
        fitting = [replace(one, change="") for one in fitting]
    counted = largest_of_each_change(fitting, lambda one: one.allowed(before, row.unit))
    if abs(row.head - before) <= added_up(counted, before, row.unit, direction) * (1 + 1e-9):
        return True, "; ".join(dict.fromkeys(one.reason for one in counted))
    amounts = " and ".join(f"{one.amount:g}{one.unit}" for one in counted)
    return False, f"more than the {amounts} that {'was' if len(counted) == 1 else 'were'} accepted"


def lines_to_paste(case: CaseVerdict) -> list[str]:
    if case.verdict not in FAILING or (case.failure and case.failure.cause == "toolchain"):
        return []
    has_target = case.target != "host" or case.has_other_targets
    start = f"Regress-Accept: {_word(case.id)}" + (f" on {_word(case.target)}" if has_target else "")
    rows = [row for row in case.metrics if row.gate and row.verdict in FAILING]
    lost = [row.name for row in case.tests if row.outcome == "broken"]
    lost += [row.name for row in rows if row.verdict == "broken"]
    is_whole = case.own_verdict == "broken" or len(lost) > _MOST_LINES
    ends = ["broken"] if is_whole else [f"{_word(name)} broken" for name in lost]
    ends += [f"{_word(row.name)} {_amount(row)}" for row in rows if row.verdict == "regressed"]
    return [f"{start} {end} {_PLACEHOLDER}" for end in ends]


def _amount(row: MetricVerdict) -> str:
    before = row.base if row.limit is None else row.limit
    assert before is not None and row.head is not None
    if not before:
        return f"{row.head:+.10g}"
    ends = (row.interval or ()) if row.limit is None else ()
    change = max(map(abs, ((row.head - before) / before, *ends)))
    # The next run measures a timing anew, and must still be covered.
    percent = math.ceil(min(change, 1e9) * 100 * (1 if row.method == "exact" else _HEADROOM) - 1e-9)
    return f"{'+' if row.head > before else '-'}{max(percent, 1)}%"


def _word(name: str) -> str:
    """What a line cannot hold is left to a glob."""
    name = re.sub(r'["`]|[^\S ]|<(?=!--)', "?", name)
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 2]}*{name[-_LONGEST_NAME // 2 :]}"
    return f'"{name}"' if " " in name else name
