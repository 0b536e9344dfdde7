"""Which parts of a program a slowdown is in, from profiles of both sides that were taken by turns."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

FEWEST_PAIRS, MOST_PAIRS = 6, 20
_LEAST_SHARE, _ENOUGH_SHARE = 0.1, 0.7
_LEAST_GROWTH = 0.05
_MOST_STRETCH = 3
_PAIRS_FOR_AN_EXCEPTION = 7
_MOST_CHANCE = 0.02

Profile = Mapping[str, float]


class Whole(NamedTuple):
    """The seconds that the whole program takes on each side."""

    base: float = 0
    head: float = 0


@dataclass(frozen=True)
class Grown:
    key: str
    base: float
    by: float
    share: float
    """How much of the slowdown it explains."""


def grown(pairs: Sequence[tuple[Profile, Profile]], whole: Whole) -> list[Grown]:
    """Gives the parts that are slower in nearly every pair, and by enough to matter, the worst first."""
    differences = _differences(pairs)
    return [
        part
        for part in _slower(pairs, differences, whole, len(pairs) // _PAIRS_FOR_AN_EXCEPTION)
        if _chance_of(part, differences) <= _MOST_CHANCE
    ]


def _differences(pairs: Sequence[tuple[Profile, Profile]]) -> dict[str, list[float]]:
    keys = {key for _, head in pairs for key in head}
    return {key: sorted(head.get(key, 0) - base.get(key, 0) for base, head in pairs) for key in keys}


def _chance_of(part: Grown, differences: Mapping[str, Sequence[float]]) -> float:
    """Among hundreds of functions some win every toss, so each that scatters as far counts as another try."""
    own = differences[part.key]
    rivals = sum(one[-1] - one[0] >= part.by for key, one in differences.items() if key != part.key)
    wins = sum(difference > 0 for difference in own)
    tail = sum(math.comb(len(own), count) for count in range(wins, len(own) + 1))
    return rivals * math.ldexp(tail, -len(own))


def _slower(
    pairs: Sequence[tuple[Profile, Profile]],
    differences: Mapping[str, Sequence[float]],
    whole: Whole,
    exceptions: int,
) -> list[Grown]:
    found = []
    for key, own in differences.items():
        before, by = statistics.median(base.get(key, 0) for base, _ in pairs), statistics.median(own)
        if own[exceptions] > 0 and by > _LEAST_GROWTH * before:
            found.append((by, key, before))
    # A benchmark that runs for a set time is no longer as a whole: its other parts just run less often.
    lost = max(_slowdown(pairs, whole), sum(by for by, _, _ in found))
    return [
        Grown(key, before, by, by / lost)
        for by, key, before in sorted(found, reverse=True)
        if by >= _LEAST_SHARE * lost
    ]


def _slowdown(pairs: Sequence[tuple[Profile, Profile]], whole: Whole) -> float:
    """A busy neighbour stretches the whole, which is timed by the clock, and not the parts' CPU time."""
    own = statistics.median(sum(base.values()) for base, _ in pairs)
    stretch = min(max(whole.base / own, 1), _MOST_STRETCH) if own else 1
    return (whole.head - whole.base) / stretch


def is_settled(pairs: Sequence[tuple[Profile, Profile]], whole: Whole) -> bool:
    if len(pairs) < FEWEST_PAIRS:
        return False
    if len(pairs) >= MOST_PAIRS:
        return True
    proved = grown(pairs, whole)
    if sum(part.share for part in proved) >= _ENOUGH_SHARE:
        return True
    # More pairs can confirm only a part that is slower in most of them.
    return len(_slower(pairs, _differences(pairs), whole, exceptions=len(pairs) // 3)) == len(proved)
