"""The search space of loop hints, from the loops that the clang wrapper found."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from regress_action.kinds.command.loops import PASSES

# 1 turns a transformation off. Leaving it to clang is always possible too, and is in no list.
DEFAULT_VALUES = {"unroll": (1, 2, 4, 8), "vectorize": (1, 2, 4, 8, 16), "interleave": (1, 2, 4, 8)}


@dataclass(frozen=True)
class Loop:
    """A loop as written, before inlining. Its counts include the loops inside it.

    They are taken with local variables in registers. That, and `trip_count`, need LLVM's `opt` beside clang.
    """

    id: str
    file: str
    function: str
    line: int
    column: int
    depth: int
    trip_count: int | None
    instructions: int
    loads: int
    stores: int
    innermost: bool
    calls: int = 0
    vectorizable: bool = True  # False where clang's vectoriser cannot take it, whatever the hint.
    system: bool = False  # In a system header.
    pragma: bool = False  # Has the user's own pragma, which is never overruled.
    optimized: bool = True  # False at -O0, where hints do nothing.


def _records(data: Path) -> Iterator[Any]:
    for file in sorted(data.glob("*.loops.json")):
        yield json.loads(file.read_bytes())


def read_loops(data: Path) -> list[Loop]:
    """Each loop once, in source order. A header's, template's or macro's copies share an id, and hints."""
    copies: dict[str, list[Loop]] = {}
    for record in _records(data):
        for row in record["loops"]:
            copies.setdefault(row["id"], []).append(Loop(**row))
    loops = [
        replace(
            max(same, key=lambda loop: (loop.optimized, loop.depth, loop.instructions)),
            trip_count=same[0].trip_count if len({loop.trip_count for loop in same}) == 1 else None,
            vectorizable=any(loop.vectorizable for loop in same),
        )
        for same in copies.values()
    ]
    return sorted(loops, key=lambda loop: (loop.file, loop.line, loop.column, loop.function))


def read_applied(data: Path) -> dict[str, dict[str, int]]:
    """What clang says it did, hinted or not. For a loop with several copies, the largest amount of any."""
    applied: dict[str, dict[str, int]] = {}
    for record in _records(data):
        for loop_id, amounts in record["applied"].items():
            merged = applied.setdefault(loop_id, {})
            for name, amount in amounts.items():
                merged[name] = max(amount, merged.get(name, 0))
    return applied


def tunables(
    loops: Sequence[Loop],
    functions: Sequence[str],
    files: Sequence[str],
    passes: Sequence[str],
    values: Mapping[str, Sequence[int]],
) -> dict[tuple[str, str], list[int]]:
    """The values worth trying for each loop and pass. A system header's loops count only if `files` asks."""
    space = {}
    for loop in loops:
        if loop.pragma or not loop.optimized or not _selected(loop, functions, files):
            continue
        for name in PASSES:
            if (passes and name not in passes) or (name != "unroll" and not loop.vectorizable):
                continue
            amounts = sorted(set(values.get(name) or DEFAULT_VALUES[name]))
            if loop.trip_count is not None:
                # Any unroll count from the trip count up means all of it; a wider vector is never filled.
                whole = [amount for amount in amounts if amount >= loop.trip_count][:1]
                amounts = [
                    amount
                    for amount in amounts
                    if amount <= loop.trip_count or (name == "unroll" and amount in whole)
                ]
            if amounts and loop.trip_count not in (0, 1):
                space[loop.id, name] = amounts
    return space


def _selected(loop: Loop, functions: Sequence[str], files: Sequence[str]) -> bool:
    if functions and not any(fnmatchcase(loop.function, pattern) for pattern in functions):
        return False
    if not files:
        return not loop.system
    patterns = [os.path.normpath(pattern) for pattern in files]
    if loop.system:  # `*.h` means the user's headers.
        patterns = [pattern for pattern in patterns if not pattern.startswith("*") or "/" in pattern]
    names = (loop.file, Path(loop.file).name)
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
