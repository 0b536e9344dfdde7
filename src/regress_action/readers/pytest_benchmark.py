"""pytest-benchmark's `--benchmark-json`, whose times are always in seconds."""

from collections.abc import Collection

from regress_action.readers.base import Reader, ReadError, Reading
from regress_action.readers.naming import collapse, in_row
from regress_action.readers.parsing import brief, json_rows, nothing_found, number, plain


def read(text: str, declared: Collection[str]) -> list[Reading]:
    text = plain(text)
    readings = []
    for row in json_rows(text, "stats", "machine_info"):
        label = str(row.get("fullname") or row.get("name") or "")
        stats = row["stats"]
        if not label or not isinstance(stats, dict):
            continue
        if row.get("has_error"):
            raise ReadError(f"{brief(label)} raised an error while it was timed.")
        for key in ("median", "mean", "min"):
            if key == "median" or key in stats:
                value = number(stats.get(key), f"The {key} of {label}")
                readings.append(Reading(in_row(label, key), value, "s", "lower", gate=key == "median"))
    if not readings:
        remedy = "Run pytest with `--benchmark-json=FILE`, and read that file."
        raise nothing_found("pytest-benchmark results", text, remedy)
    return collapse(readings, declared)


READER = Reader(read)
