"""github-action-benchmark's custom format: `[{"name": ..., "unit": ..., "value": ...}]`."""

from collections.abc import Collection

from regress_action.readers.base import Reader, ReadError, Reading
from regress_action.readers.naming import by_name, collapse
from regress_action.readers.parsing import brief, json_values, nothing_found, number, plain


def read(text: str, declared: Collection[str]) -> list[Reading]:
    text = plain(text)
    readings = []
    for value in json_values(text, "name", "value"):
        entries = value if isinstance(value, list) else [value]
        if any(isinstance(entry, dict) and "name" in entry and "value" in entry for entry in entries):
            readings += [_reading(entry) for entry in entries]
    if not readings:
        remedy = 'Print a list such as [{"name": "load", "unit": "ms", "value": 4.2}].'
        raise nothing_found("JSON entries with `name` and `value`", text, remedy)
    return collapse(readings, declared)


def _reading(entry: object) -> Reading:
    if not isinstance(entry, dict) or not (name := str(entry.get("name") or "").strip()):
        raise ReadError(f"This JSON entry has no `name`: {brief(entry)}")
    if entry.get("error"):
        raise ReadError(f"{brief(name)}: {brief(entry['error'])}")
    return by_name("", name, number(entry.get("value"), name), str(entry.get("unit") or ""))


READER = Reader(read)
