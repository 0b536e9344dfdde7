"""github-action-benchmark's custom format: `[{"name": ..., "unit": ..., "value": ...}]`."""

from collections.abc import Collection

from regress_action.readers.base import Reader, ReadError, Reading
from regress_action.readers.naming import by_name, collapse
from regress_action.readers.parsing import brief, json_values, nothing_found, number, plain


def read(text: str, declared: Collection[str]) -> list[Reading]:
    text = plain(text)
    readings = []
    values = list(json_values(text, "name", "value"))
    lists = [value for value in values if isinstance(value, list) and any(map(_is_entry, value))]
    # Beside a list, a lone object is a structured log line.
    for entries in lists or [list(filter(_is_entry, values))]:
        readings += [_reading(entry) for entry in entries]
    if not readings:
        remedy = 'Print a list such as [{"name": "load", "unit": "ms", "value": 4.2}].'
        raise nothing_found("JSON entries with `name` and `value`", text, remedy)
    return collapse(readings, declared)


def _is_entry(value: object) -> bool:
    return isinstance(value, dict) and "name" in value and ("value" in value or "unit" in value)


def _reading(entry: object) -> Reading:
    if not isinstance(entry, dict) or not (name := str(entry.get("name") or "").strip()):
        raise ReadError(f"This JSON entry has no `name`: {brief(entry)}")
    if entry.get("error"):
        raise ReadError(f"{brief(name)}: {brief(entry['error'])}")
    return by_name("", name, number(entry.get("value"), name), str(entry.get("unit") or ""))


READER = Reader(read)
