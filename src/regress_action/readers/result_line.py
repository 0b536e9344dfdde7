"""Lines such as `RESULT size=64 iterations=200 p50_us=41.2`."""

import re
from collections.abc import Collection
from dataclasses import replace

from regress_action.model import units
from regress_action.readers.base import Reader, ReadError, Reading
from regress_action.readers.naming import alias_of, by_name, collapse, differing, is_declared
from regress_action.readers.parsing import as_float, brief, nothing_found, number, plain

Fields = dict[str, str]

# A logger's tags and time may come first; a sentence or an echoed command may not.
_LINE = r"^[ \t]*(?:(?:\[[^\]\s][^\]\n]*\]|[^\s\[]*[\d:Z])[ \t]+){0,6}RESULT:?[ \t]+(.*)$"
_FIELD = re.compile(r"""(?<![^\s,;])([^\s=,;]+)(?:=|[ \t]+=[ \t]+|=[ \t]+(?=[\d.]))("[^"]*"|'[^']*'|\S*)""")
# How often it ran, when, and how it came out: these change from run to run, so they never name a row.
_BOOKKEEPING = re.compile(
    r"(?:n_?|num_)?(?:iter(?:ation)?s?|rep(?:eat|etition)?s?|runs?|trials?|rounds?|samples|warm_?ups?)"
    r"|warm_?up_\w+|timestamp|date|pid|status|ok|(?:\w+_)?(?:checksum|hash)",
    re.IGNORECASE,
)
_INCIDENTAL = re.compile(rf"{_BOOKKEEPING.pattern}|time|(?:\w+_)?(?:err|error|diff)", re.IGNORECASE)
# These change between base and head, so they name a row only where nothing else does.
_CIRCUMSTANCE = re.compile(
    r"(?:\w+_)?(?:build|commit|sha|rev|revision|version|host|hostname|device|gpu|driver|seed|path)(?:_id)?",
    re.IGNORECASE,
)
_PROBLEM_SIZE = re.compile(r"(?:(?:n|size|block|buffer|chunk|message)_)?(?:bytes|[kmg]i?b)", re.IGNORECASE)
_MEASURED_SIZE = re.compile(r"peak|rss|mem|alloc|used|heap", re.IGNORECASE)


def read(text: str, declared: Collection[str]) -> list[Reading]:
    text = plain(text)
    found = re.findall(_LINE, text, re.MULTILINE) or re.findall(_LINE, text, re.MULTILINE | re.IGNORECASE)
    lines = [fields for line in found if (fields := _fields(line))]
    if not lines:
        raise nothing_found("RESULT line", text, "Print one such as `RESULT p50_us=41.2`, or change `read`.")
    metrics = _metric_fields(lines, declared)
    lines = [line for line in lines if not metrics.isdisjoint(line)]
    if not lines:
        raise ReadError(f"`RESULT {brief(found[0])}` has no metric. Add a field such as `p50_us=41.2`.")
    parameters = [{key: value for key, value in line.items() if key not in metrics} for line in lines]
    readings = []
    for label, row, line in zip(_labels(parameters), parameters, lines, strict=True):
        lasting = _label(
            row, [key for key in row if _INCIDENTAL.fullmatch(key) or _CIRCUMSTANCE.fullmatch(key)]
        )
        for key in (key for key in line if key in metrics):
            reading = by_name(label, key, number(line[key], f"The RESULT field {key}"))
            readings.append(replace(reading, alias=alias_of(lasting, key)))
    return collapse(readings, declared)


def _fields(line: str) -> Fields:
    pairs = [(key, value.rstrip(",;").strip("\"'")) for key, value in _FIELD.findall(line)]
    fields = dict(pairs)
    if len(fields) < len(set(pairs)):
        raise ReadError(f"`RESULT {brief(line)}` gives one field two values. Print one line for each row.")
    said = {key.lower(): value.lower() for key, value in pairs}
    error = said.get("error", "")
    if (
        (re.match(r"(?:error|fail)", line, re.IGNORECASE) and not re.match(r"\w+\s*=", line))
        or said.get("status", "").startswith(("error", "fail"))
        or said.get("ok") in ("0", "false", "no")
        or (error not in ("", "none", "false", "no") and as_float(error) is None)
    ):
        raise ReadError(f"The probe reports a failure: RESULT {brief(line)}")
    return fields


def _metric_fields(lines: list[Fields], declared: Collection[str]) -> set[str]:
    keys = {key for line in lines for key in line}
    last_segments = [key.rpartition("/")[2] for key in declared]
    chosen = {key for key in keys if key in declared or is_declared(key, last_segments)}
    directed = {key for key in keys if units.direction(units.unit_in_name(key))}
    timed = [line for line in lines if any(units.is_timing(units.unit_in_name(key)) for key in line)]
    # In a sweep over `bytes=`, the size is what tells the timings apart.
    named = [{key: line[key] for key in line.keys() - directed - chosen} for line in timed]
    are_twins = len(set(_labels([dict(sorted(row.items())) for row in named]))) < len(timed)
    swept = {
        key
        for key in differing(timed)
        if _PROBLEM_SIZE.fullmatch(key)
        or (are_twins and units.is_size(units.unit_in_name(key)) and not _MEASURED_SIZE.search(key))
    }
    numeric = {key for line in lines for key, value in line.items() if as_float(value) is not None}
    return (chosen | (directed - swept)) or {key for key in numeric if not _BOOKKEEPING.fullmatch(key)}


def _labels(parameters: list[Fields]) -> list[str]:
    """Constant parameters are part of a label too, so that a row keeps its name when another is added."""
    rows = [
        {key: value for key, value in row.items() if not _INCIDENTAL.fullmatch(key)} for row in parameters
    ]
    if not differing(rows):
        return [""] * len(rows)
    # A fraction is more often a measurement that nobody declared than a parameter.
    doubtful = {
        key
        for row in rows
        for key, value in row.items()
        if _CIRCUMSTANCE.fullmatch(key) or (as_float(value) is not None and "." in value)
    }
    twins: dict[str, list[Fields]] = {}
    for row in rows:
        twins.setdefault(_label(row, doubtful), []).append(row)
    unneeded = {label: doubtful.difference(differing(group)) for label, group in twins.items()}
    return [_label(row, unneeded[_label(row, doubtful)]) for row in rows]


def _label(row: Fields, without: Collection[str]) -> str:
    return ",".join(f"{key}={value}" for key, value in row.items() if key not in without)


READER = Reader(read)
