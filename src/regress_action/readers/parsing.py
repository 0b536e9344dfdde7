"""Finds lines, numbers and JSON in a tool's output, among whatever else it logged."""

import csv
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from regress_action.masking import shortened
from regress_action.model.text import unstyled
from regress_action.readers.base import NothingFoundError, ReadError

Row = dict[str, Any]

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"

# Only a locale puts these spaces between digits.
_SPACED_DIGITS = re.compile(r"(?<![\w.])(?<!\d,)\d{1,3}(?:[\u00a0\u202f\u2009\u2007]\d{3})+(?!\d)")
# Each gives the whole part and the fraction. A lone comma or point before three digits could be either mark.
_GROUPED = [
    re.compile(pattern)
    for pattern in (
        r"([-+]?[1-9]\d{0,2}(?:[\s'\u2019]\d{3})+)(?:[.,](\d+))?",
        r"([-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})\.(\d+)",
        r"([-+]?[1-9]\d{0,2}(?:,\d{2,3})+,\d{3})()",
        r"([-+]?[1-9]\d{0,2}(?:\.\d{3})+|[-+]?[1-9]\d{3,}),(\d+)",
        r"([-+]?[1-9]\d{0,2}(?:\.\d{3}){2,})()",
    )
]
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
# Each costs a pass over the text before it.
_MAX_BROKEN = 1000
# C's printf spells these in ways that Python's JSON parser does not take.
_NOT_FINITE = re.compile(r'(?<=": )-?(?:nan|inf)(?=\s*[,}])', re.IGNORECASE)
# JSON can spell half of a surrogate pair, which no file or page can hold.
_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def plain(text: str) -> str:
    """The text without colours or a locale's spaces in numbers, and with one sort of space and line end."""
    text = unstyled(text)
    if not text.isascii():
        text = _SPACED_DIGITS.sub(lambda match: "".join(match[0].split()), text).replace("\u00a0", " ")
    return "\n".join(text.splitlines())


def brief(value: object) -> str:
    """A value from the output, short enough for a message."""
    return shortened(" ".join(str(value).split()), 300)


def as_float(value: object) -> float | None:
    """The number that a JSON value or a piece of text holds, NaN and infinity included."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def ungrouped(value: object) -> object:
    """Takes the marks out of grouped digits that can mean only one number, and leaves all else as it is."""
    if isinstance(value, str):
        for pattern in _GROUPED:
            if match := pattern.fullmatch(value.strip()):
                return re.sub(r"[^-\d]", "", match[1]) + f".{match[2] or 0}"
    return value


def number(value: object, what: str) -> float:
    """A finite number, or else a failure that names `what`."""
    parsed = as_float(ungrouped(value))
    if parsed is not None and math.isfinite(parsed):
        return parsed
    if value is None or value == "":
        raise ReadError(f"{brief(what)} has no value.")
    message = f"{brief(what)} is `{brief(value)}`, which is not a finite number."
    if re.fullmatch(r"[\d.]+,[\d.,]+", str(value)):
        message += " Its comma could mark decimals or thousands: print it with LC_ALL=C."
    raise ReadError(message)


def json_values(text: str, *keys: str) -> Iterator[Any]:
    """Each JSON object or list of objects. A broken one is a failure if it has one of `keys`, else a log."""
    quoted = [f'"{key}"' for key in keys]
    if not any(key in text for key in quoted):
        return
    text = _SURROGATE.sub(lambda match: match[1] or "?", _NOT_FINITE.sub("NaN", text))
    decoder = json.JSONDecoder(strict=False)
    position = broken = 0
    while start := _JSON_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())
            broken += 1
            if broken > _MAX_BROKEN or any(key in text[start.start() : position] for key in quoted):
                raise ReadError(
                    f"The JSON breaks off at line {error.lineno} of the output ({error.msg}). It is "
                    "cut short, malformed, or mixed with other output; if mixed, have it written to a file."
                ) from None
        except (RecursionError, ValueError):
            raise ReadError(
                "The JSON in the output is nested too deeply, or has too long a number."
            ) from None
        else:
            yield value


def json_rows(text: str, key: str, *first_keys: str) -> list[Row]:
    """Each JSON object that has `key`, at any depth. `first_keys` recognise one cut short before `key`."""
    return rows_in(list(json_values(text, key, *first_keys)), key)


def rows_in(document: object, key: str) -> list[Row]:
    rows = []
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, dict) and key in value:
            rows.append(value)
        elif isinstance(value, dict | list):
            pending.extend(reversed(value.values() if isinstance(value, dict) else value))
    return rows


def csv_tables(text: str, column: str, last_needed: str | None = None) -> list[list[Row]]:
    """The rows under each header that has `column`. A row may stop after the column `last_needed`."""
    tables: list[list[Row]] = []
    header: list[str] = []
    for place, line in enumerate(text.splitlines(), 1):
        if "," not in line or not (header or column in line):
            continue
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]
        except csv.Error:
            continue
        if column in cells:
            header = cells
            tables.append([])
        elif header and (len(cells) == len(header) or header[len(cells) - 1 :][:1] == [last_needed]):
            tables[-1].append(dict(zip(header, cells, strict=False)))
        elif header and re.match(r'"[^"]*",', line):  # The tools quote a row's first cell; a log does not.
            raise ReadError(f"Line {place} has {len(cells)} cells, and its header has {len(header)}.")
    return tables


def nothing_found(expected: str, text: str, remedy: str) -> ReadError:
    """The failure for output without metrics. It quotes the tool's own complaint, where there is one."""
    if "\0" in text:
        return ReadError(
            f"The output has no {expected}. It holds NUL bytes, as UTF-16 does; write it as UTF-8."
        )
    complaint = re.search(r"(?im)^.*\b(?:error|fatal|failed)\b.*$", text)
    said = f" It says: {brief(complaint[0])}" if complaint else ""
    return NothingFoundError(f"The output has no {expected}. {remedy}{said}")
