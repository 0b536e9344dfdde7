"""Google Benchmark's JSON, CSV and console table."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from regress_action.model import units
from regress_action.readers.base import Reader, ReadError, Reading
from regress_action.readers.naming import by_name, collapse, in_row, short_where_unique
from regress_action.readers.parsing import (
    NUMBER,
    Row,
    as_float,
    brief,
    csv_rows,
    json_rows,
    nothing_found,
    number,
    plain,
)

_NOT_COUNTERS = {
    *("name", "run_name", "run_type", "label", "family_index", "per_family_instance_index", "threads"),
    *("repetitions", "repetition_index", "iterations", "real_time", "cpu_time", "time_unit"),
    *("aggregate_name", "aggregate_unit", "error_occurred", "error_message", "skipped", "skip_message"),
}
_RUN_LENGTH = re.compile(r"/(?:iterations|repeats|min_time|min_warmup_time):[\d.]+")
_TIME = rf"({NUMBER}|-?nan|-?inf) +(ns|us|ms|s)"
_CONSOLE_ROW = re.compile(rf"(\S.*?)(?<!\s)\s+{_TIME}\s+{_TIME}\s+(\d+)(\s.*)?")
_CONSOLE_STOP = re.compile(r"(\S.*?)(?<!\s)\s+(ERROR OCCURRED|SKIPPED): '(.*?)'?")
_CONSOLE_HEADER = re.compile(r"Benchmark\s+Time\s+CPU\s+Iterations(.*)")
_CONSOLE_COUNTER = re.compile(rf"({NUMBER})([kKMGTPmunpf]?)(i?)(?:/s|s)?")
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5, "m": -1, "u": -2, "n": -3, "p": -4, "f": -5}


def read(text: str, declared: Collection[str]) -> list[Reading]:
    text = plain(text)
    rows = json_rows(text, "real_time") or _csv_rows(text) or list(_console_rows(text))
    rows = [row | {"name": str(row["name"])} for row in rows if row.get("name")]
    if errors := [row for row in rows if row.get("error_occurred") in (True, "true")]:
        others = f" ({len(errors) - 1} more rows failed)" if len(errors) > 1 else ""
        message = brief(errors[0].get("error_message", "failed"))
        raise ReadError(f"{brief(errors[0]['name'])}: {message}{others}")
    measured = _measurements([row for row in rows if not row.get("skipped")])
    if not measured and (skipped := [row for row in rows if row.get("skipped")]):
        reason = brief(skipped[0].get("skip_message", ""))
        raise ReadError(f"Every benchmark was skipped. {brief(skipped[0]['name'])}: {reason}")
    if not measured:
        raise nothing_found("Google Benchmark rows", text, "Check that a benchmark matches the filter.")
    labels = short_where_unique({name: _RUN_LENGTH.sub("", name) for name in measured})
    return collapse(
        (reading for name in measured for row in measured[name] for reading in _readings(labels[name], row)),
        declared,
    )


def _measurements(rows: list[Row]) -> dict[str, list[Row]]:
    """Each benchmark's repetitions or, where only aggregates were reported, their median or mean."""
    counts = Counter(row["name"] for row in rows)
    by_row_name = {row["name"]: row for row in rows}
    found: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        stem, _, suffix = row["name"].rpartition("_")
        if "run_type" in row:
            is_aggregate = row["run_type"] == "aggregate"
        elif suffix in ("BigO", "RMS") or (suffix == "stddev" and "/" in stem):
            is_aggregate = True
        else:
            # Only the name marks an aggregate here, and a benchmark may itself be called `BM_mean`.
            deviation = by_row_name.get(f"{stem}_stddev")
            is_aggregate = (
                deviation is not None
                and f"{stem}_mean" in counts
                and f"{row['name']}_mean" not in counts
                and (
                    suffix in ("mean", "median", "stddev", "cv")
                    or row.get("iterations") == deviation.get("iterations")
                )
            )
        name, sort = (stem, suffix) if is_aggregate else (row["name"], "")
        found.setdefault(name, {}).setdefault(sort, []).append(row)
    best = {name: sorts.get("") or sorts.get("median") or sorts.get("mean") for name, sorts in found.items()}
    return {name: chosen for name, chosen in best.items() if chosen}


def _readings(label: str, row: Row) -> Iterator[Reading]:
    unit = str(row.get("time_unit") or "ns")
    real_time = number(row["real_time"], f"The time of {label}")
    yield Reading(in_row(label, "real_time"), real_time, unit, "lower")
    for key, raw in row.items():
        value = as_float(raw)
        if value is None or (key in _NOT_COUNTERS and key != "cpu_time"):
            continue
        reading = by_name(label, key, value, unit if key == "cpu_time" else "")
        # A counter that is not finite, such as a rate over no time, is left out.
        if math.isfinite(value):
            # Under a bare name such as `flops`, a counter is as often an amount of work as a rate.
            is_timing = units.is_time(reading.unit) or (reading.better == "higher" and "_per_" in key)
            yield replace(reading, gate=reading.gate and is_timing and key != "cpu_time")


def _csv_rows(text: str) -> list[Row]:
    """A row that stopped has no counters, and one that was skipped says only that no error occurred."""
    return [
        row | {"skipped": row.get("error_occurred") == "false", "skip_message": row.get("error_message", "")}
        for row in csv_rows(text, "real_time", last_needed="error_message")
    ]


def _console_rows(text: str) -> Iterator[Row]:
    columns: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if header := _CONSOLE_HEADER.fullmatch(line):
            columns = [] if "UserCounters" in header[1] else header[1].split()
        elif stop := _CONSOLE_STOP.fullmatch(line):
            flag, key = ("skipped", "skip") if stop[2] == "SKIPPED" else ("error_occurred", "error")
            yield {"name": stop[1], flag: True, f"{key}_message": stop[3]}
        elif match := _CONSOLE_ROW.fullmatch(line):
            name, real_time, unit, cpu_time, _, iterations, rest = match.groups("")
            cells = re.findall(r"(?<!\S)([^\s=]+)=(\S+)", rest) or zip(columns, rest.split(), strict=False)
            yield {key: _console_counter(key, cell) for key, cell in cells} | {
                "name": name,
                "real_time": real_time,
                "cpu_time": cpu_time,
                "time_unit": unit,
                "iterations": iterations,
            }


def _console_counter(name: str, cell: str) -> float | None:
    if not (match := _CONSOLE_COUNTER.fullmatch(cell)):
        return None
    # Older versions scale bytes by 1024 without writing the `i`.
    base = 1024.0 if match[3] or name == "bytes_per_second" else 1000.0
    return float(match[1]) * base ** _POWERS[match[2]]


READER = Reader(read)
