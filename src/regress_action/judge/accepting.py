"""`Regress-Accept:` lines: reading them, applying them, and writing the one to paste."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from regress_action.model import units
from regress_action.model.verdicts import CaseVerdict, MetricVerdict
from regress_action.suite.model import matches

_LINE = re.compile(r"^[ \t>*`-]*regress-accept[ \t]*:[ \t]*(.*)$", re.IGNORECASE | re.MULTILINE)
_NAME = r'"[^"]+"|[^\s"]+'
_PARTS = re.compile(
    rf"(?P<case>{_NAME})(?:\s+on\s+(?P<target>{_NAME}))?\s+(?:(?:(?P<lost>{_NAME})\s+)??broken|(?P<metric>{_NAME})\s+"
    r"[-+−]?\s*(?P<amount>\d+(?:\.\d+)?(?:e[-+]?\d{1,2})?)(?:\s*(?P<percent>%)|(?P<unit>[^\s\d.,:]\S*))?)"
    r"(?:[:,]?\s+(?P<reason>.*))?",
    re.IGNORECASE,
)
_LONGEST_LINE = 1000
_PLACEHOLDER = "REASON"
_HEADROOM = 1.1


@dataclass(frozen=True)
class Acceptance:
    case: str
    target: str | None
    metric: str | None
    amount: float | None
    """None accepts `broken`."""
    unit: str
    reason: str

    def names(self, case: CaseVerdict) -> bool:
        wanted, case_id, target = self.case.lower(), case.id.lower(), case.target.lower()
        wanted = wanted.removesuffix(f"@{target}")
        is_glob = "*" in wanted or "?" in wanted
        is_named = matches(case_id, wanted) if is_glob else wanted in (case_id, case_id.partition("[")[0])
        return is_named and (self.target or target).lower() == target

    def covers(self, row: MetricVerdict) -> bool:
        if self.metric and self.metric.lower() not in (row.name.lower(), row.name.lower().rpartition("/")[2]):
            return False
        if self.amount is None or row.base is None or row.head is None:
            return self.amount is None and row.verdict == "broken"
        if self.unit == "%":
            allowed = self.amount / 100 * abs(row.base)
        elif not row.unit and (units.is_time(self.unit) or units.is_size(self.unit)):
            allowed = self.amount  # Of a count, so the word starts the reason: `+2 second loop unrolled`.
        else:
            allowed = self.amount * (units.factor(self.unit or row.unit, row.unit) or 0)
        return abs(row.head - row.base) <= allowed * (1 + 1e-9)


def read_acceptances(texts: Iterable[str]) -> tuple[list[Acceptance], list[str]]:
    """Also gives a warning for each line that cannot be read."""
    found, warnings = [], []
    visible = (re.sub(r"(?s)<!--.*?(-->|\Z)", "", text) for text in texts)
    for line in dict.fromkeys(line.strip(" \t\r`") for text in visible for line in _LINE.findall(text)):
        parts = _PARTS.fullmatch(line[:_LONGEST_LINE])
        if parts is None:
            warnings.append(
                f"Cannot read `Regress-Accept: {line[:200]}`. "
                "Write `CASE METRIC +12% reason`, or `CASE broken reason`."
            )
            continue
        case, target, metric = (
            name and name.strip('"')
            for name in (parts["case"], parts["target"], parts["metric"] or parts["lost"])
        )
        unit, reason = parts["percent"] or parts["unit"] or "", parts["reason"] or ""
        word, _, rest = reason.partition(" ")
        if parts["amount"] and not unit and (units.is_time(word) or units.is_size(word)):
            unit, reason = word, rest
        amount = float(parts["amount"]) if parts["amount"] else None
        found.append(Acceptance(case, target, metric, amount, unit, reason.strip() or "no reason given"))
    return found, warnings


def accept(case: CaseVerdict, acceptances: Sequence[Acceptance]) -> None:
    mine = [acceptance for acceptance in acceptances if acceptance.names(case)]
    if case.failure:
        broken = next((one for one in mine if one.amount is None and not one.metric), None)
        if broken and case.verdict == "broken" and case.failure.cause != "toolchain":
            case.verdict, case.accepted = "accepted", broken.reason
    elif mine and case.verdict in ("broken", "regressed"):
        for row in (row for row in case.metrics if row.verdict in ("broken", "regressed")):
            if covering := next((one for one in mine if one.covers(row)), None):
                row.verdict, row.note = "accepted", covering.reason
            elif short := next((one for one in mine if (one.metric or "").lower() == row.name.lower()), None):
                row.note = f"more than the {short.amount or 0:g}{short.unit} that was accepted"
        case.settle()


def lines_to_paste(case: CaseVerdict) -> list[str]:
    name = _word(case.id) + ("" if case.target == "host" else f" on {_word(case.target)}")
    if case.failure:
        amounts = ["broken"] * (case.verdict == "broken" and case.failure.cause != "toolchain")
    else:
        rows = [row for row in case.metrics if row.gate and row.verdict in ("broken", "regressed")]
        amounts = [f"{_word(row.name)} {_amount(row)}" for row in rows]
    return [f"Regress-Accept: {name} {amount} {_PLACEHOLDER}" for amount in amounts]


def _amount(row: MetricVerdict) -> str:
    if row.base is None or row.head is None:
        return "broken"
    if row.change is None:
        return f"{row.head - row.base:+.10g}"
    change = max(map(abs, (row.change, *(row.interval or ()))))
    # The next run measures a timing anew, and must still be covered.
    percent = math.ceil(min(change, 1e9) * 100 * (1 if row.method == "exact" else _HEADROOM) - 1e-9)
    return f"{'+' if row.change > 0 else '-'}{percent}%"


def _word(name: str) -> str:
    return f'"{name}"' if re.search(r"\s", name) else name
