"""Bisection over a function that answers good, bad or unknown."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from itertools import pairwise

from regress_action.model.bisections import Answer

Ask = Callable[[str], Answer]
SWAPPED: dict[Answer, Answer] = {"good": "bad", "bad": "good", "unknown": "unknown"}


@dataclass(frozen=True)
class Boundary:
    good: str
    bad: str
    between: tuple[str, ...] = ()
    """Points that could not be tested. With any, all that is known is a range."""


def bisect(
    points: Sequence[str],
    ask: Ask,
    free: Container[str] = (),
    on_step: Callable[[int], None] = lambda _: None,
) -> Boundary:
    """The first point is good and the last is bad. Points that are `free` to ask go first."""
    low, high = 0, len(points) - 1
    unknown: set[int] = set()
    while open_ := [index for index in range(low + 1, high) if index not in unknown]:
        on_step(len(open_).bit_length())
        index = _next([index for index in open_ if points[index] in free] or open_, low, high, unknown)
        answer = ask(points[index])
        if answer == "good":
            low = index
        elif answer == "bad":
            high = index
        else:
            unknown.add(index)
    return Boundary(points[low], points[high], tuple(points[low + 1 : high]))


def _next(choices: Sequence[int], low: int, high: int, unknown: set[int]) -> int:
    """Commits that do not build come in runs, so this halves the widest stretch that holds none."""
    walls = sorted({low, high, *(index for index in unknown if low < index < high)})
    stretches = list(pairwise(walls))
    if len(stretches) > 2:
        # Between two that did not build, little else will: the ends come first.
        stretches = [one for one in (stretches[0], stretches[-1]) if one[1] - one[0] > 1] or stretches
    start, end = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
    return min(choices, key=lambda index: abs(2 * index - start - end))


def search_back(newest_first: Sequence[str], ask: Ask) -> Boundary | None:
    """From a bad point, in growing strides, to a good one. The boundary is not yet narrowed."""
    bad, distance, last = 0, 1, len(newest_first) - 1
    while last > 0:
        index = min(distance, last)
        answer = ask(newest_first[index])
        if answer == "good":
            return Boundary(newest_first[index], newest_first[bad])
        if index == last:
            break
        bad, distance = index if answer == "bad" else bad, distance * 2
    return None
