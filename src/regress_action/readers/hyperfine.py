"""hyperfine's `--export-json`, or failing that what it prints."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from regress_action.model import units
from regress_action.readers.base import Reader, ReadError, Reading
from regress_action.readers.naming import collapse, in_row
from regress_action.readers.parsing import Row, as_float, brief, json_values, nothing_found, number, plain

_HEADING = re.compile(r"(?m)^ *Benchmark #?\d+: (.*)$")
_TIME = re.compile(r"(?m)^ *Time \((?:mean|abs)[^)\n]*\): +(\S+) (\S+)")


def read(text: str, declared: Collection[str]) -> list[Reading]:
    text = plain(text)
    readings = [reading for results in _exports(text) for reading in _readings(results)]
    if not readings and "Ignoring non-zero exit code" in text:
        raise ReadError("A command that hyperfine timed failed, so its time means nothing.")
    readings = readings or list(_readings(list(_printed(text))))
    if not readings:
        raise nothing_found(
            "hyperfine results", text, "Run it with `--export-json FILE`, and read that file."
        )
    return collapse(readings, declared)


def _printed(text: str) -> Iterator[Row]:
    _, *parts = _HEADING.split(text)
    for command, log in zip(map(str.strip, parts[::2]), parts[1::2], strict=True):
        time = _TIME.search(log)
        if not time or not (to_seconds := units.factor(time[2], "s")):
            raise nothing_found(f"time for `{brief(command)}`", text, "hyperfine did not finish it.")
        yield {"command": command, "mean": number(time[1], f"The time of `{command}`") * to_seconds}


def _exports(text: str) -> Iterator[list[Row]]:
    for value in json_values(text, "results"):
        if isinstance(value, dict) and isinstance(results := value.get("results"), list):
            yield [row for row in results if isinstance(row, dict) and "command" in row]


def _readings(results: list[Row]) -> Iterator[Reading]:
    seen = Counter[str]()
    for row in results:
        label = str(row["command"])
        codes = row.get("exit_codes")
        if isinstance(codes, list) and (failed := [code for code in codes if as_float(code) != 0]):
            how = "was killed by a signal" if failed[0] is None else f"exited with status {brief(failed[0])}"
            raise ReadError(f"`{brief(label)}` {how}; {len(failed)} of its {len(codes)} runs failed.")
        # One command can be timed twice on purpose, after different `--prepare` steps.
        seen[label] += 1
        if seen[label] > 1:
            label += f" #{seen[label]}"
        main = "median" if "median" in row else "mean"
        for key in dict.fromkeys((main, "mean", "min", "user", "system")):
            if key == main or row.get(key) is not None:
                value = number(row.get(key), f"The {key} of `{label}`")
                yield Reading(in_row(label, key), value, "s", "lower", gate=key == main)


READER = Reader(read)
