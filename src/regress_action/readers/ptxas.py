"""What `nvcc -Xptxas -v` says of each kernel."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from regress_action.readers import demangling
from regress_action.readers.base import Reader, ReadError, Reading
from regress_action.readers.naming import in_row, is_declared, short_where_unique
from regress_action.readers.parsing import brief, nothing_found, plain

_SPILLS = {"spill_stores_bytes": "bytes spill stores", "spill_loads_bytes": "bytes spill loads"}
_PHRASES = _SPILLS | {
    "stack_bytes": "bytes (?:stack frame|cumulative stack size|lmem)",
    "shared_bytes": "bytes smem",
    "registers": "registers",
}
_FIGURES = {
    metric: re.compile(rf"\b(\d{{1,15}})(?:\+(\d{{1,15}}))? {phrase}") for metric, phrase in _PHRASES.items()
}
_ENTRY = re.compile(r"Compiling entry function '([^']+)'(?: for '([^']+)')?")
_PROPERTIES = re.compile(r"Function properties for '?([^\s']+)")
_USAGE = re.compile(r"\d bytes stack frame|: Used \d+ registers")


@dataclass
class _Function:
    symbol: str
    architecture: str = ""
    figures: dict[str, int] = field(default_factory=dict)


def read(text: str, declared: Collection[str]) -> list[Reading]:
    text = plain(text)
    if error := re.search(r"\bptxas\b.{0,300}\b(?:error|fatal) *: .*", text):
        raise ReadError(brief(error[0]))
    kernels, helpers = _functions(text)
    if not kernels:
        raise nothing_found("ptxas report of a kernel", text, "Compile with `-Xptxas -v`.")
    signatures = {kernel.symbol: demangling.signature(kernel.symbol) for kernel in kernels}
    labels = short_where_unique({full: demangling.short(full) for full in signatures.values()})
    several = len({kernel.architecture for kernel in kernels}) > 1
    values: dict[tuple[str, str], int] = {}
    for kernel in kernels:
        row = labels[signatures[kernel.symbol]] + (f"@{kernel.architecture}" if several else "")
        if "registers" not in kernel.figures:
            raise ReadError(
                f"The ptxas report of {brief(row)} is cut short, or mixed with another compile's."
            )
        for metric in _FIGURES:
            # A template can be compiled in several files; the worst copy counts.
            values[row, metric] = max(values.get((row, metric), 0), kernel.figures.get(metric, 0))
    # Inlining makes these functions come and go, so they share one row that is always there.
    for metric in _SPILLS:
        values["device functions", metric] = sum(helper.figures.get(metric, 0) for helper in helpers)
    return [_reading(row, metric, value, declared) for (row, metric), value in values.items()]


def _reading(row: str, metric: str, value: int, declared: Collection[str]) -> Reading:
    name = in_row(row, metric)
    if metric == "registers":
        # The count moves with most edits, and more registers often make a kernel faster.
        return Reading(name, float(value), "", "lower", exact=True, gate=is_declared(name, declared))
    return Reading(name, float(value), "B", "lower", exact=True)


def _functions(text: str) -> tuple[list[_Function], list[_Function]]:
    """The kernels, and the device functions that were not inlined."""
    kernels: list[_Function] = []
    helpers: list[_Function] = []
    current = None
    for line in text.splitlines():
        if entry := _ENTRY.search(line):
            kernels.append(current := _Function(entry[1], entry[2] or ""))
        elif properties := _PROPERTIES.search(line):
            if kernels and kernels[-1].symbol == properties[1]:
                current = kernels[-1]
            else:
                helpers.append(current := _Function(properties[1]))
        elif current and "nvlink" not in line and _USAGE.search(line):
            owner = kernels[-1] if kernels and ": Used " in line else current
            if "registers" in owner.figures:
                continue
            for metric, pattern in _FIGURES.items():
                for size, extra in pattern.findall(line):
                    owner.figures[metric] = max(owner.figures.get(metric, 0), int(size) + int(extra or 0))
    return kernels, helpers


READER = Reader(read, stage="compile")
