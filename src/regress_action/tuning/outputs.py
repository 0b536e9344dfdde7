"""Tells a wrong result by standard output, for a case that has no check of its own."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import and_

_NUMBER = r"(?<![\w.])\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_MEASURED = "\0"
_SHOWN = 200

Place = tuple[tuple[str, ...], int]
"""A line's words, and which of the lines with those words it is."""


class StableOutput:
    """The lines that every untuned run printed. A metric may differ, and so may a number that varied."""

    def __init__(self) -> None:
        self._runs: set[tuple[str, ...]] = set()

    def learn(self, stdout: str, metrics: Mapping[str, float]) -> None:
        runs = [*self._runs, _lines(_masked(stdout.replace(_MEASURED, " "), metrics))]
        varying = _varying_numbers(runs)
        self._runs = {tuple(_less(varying, run)) for run in runs}

    @property
    def lines(self) -> Counter[str]:
        return reduce(and_, map(Counter, self._runs)) if self._runs else Counter()

    @property
    def shows_results(self) -> bool:
        """False where nothing but names and metrics is left to compare."""
        return any(_MEASURED not in line or re.search(_NUMBER, line) for line in self.lines)

    def difference(self, stdout: str) -> str | None:
        stable = self.lines
        patterns = {
            line: re.compile(_NUMBER.join(map(re.escape, line.split(_MEASURED))))
            for line in stable
            if _MEASURED in line
        }
        lines = [
            line if line in stable else next((key for key in patterns if patterns[key].fullmatch(line)), line)
            for line in _lines(stdout.replace(_MEASURED, " "))
        ]
        surplus = Counter(lines) - stable
        new = next((line for line in surplus if all(line not in run for run in self._runs)), "")
        if missing := next(iter(stable - Counter(lines)), ""):
            return f"did not print `{_shown(missing)}`" + (f", and printed `{_shown(new)}`" if new else "")
        lengths = {len(run) for run in self._runs}
        if len(lengths) == 1 and len(lines) not in lengths:
            return f"printed {len(lines)} lines, not {lengths.pop()}" + (f": `{_shown(new)}`" if new else "")
        orders = {_among(run, stable) for run in self._runs}
        if len(orders) == 1 and _among(lines, stable) not in orders:
            return "printed the same lines in another order"
        return None


def _placed(run: Sequence[str]) -> Iterator[tuple[Place, list[str]]]:
    """Each line as its words and its numbers."""
    seen: Counter[tuple[str, ...]] = Counter()
    for line in run:
        pieces = re.split(f"({_NUMBER}|{_MEASURED})", line)
        seen[words := tuple(pieces[::2])] += 1
        yield (words, seen[words]), pieces[1::2]


def _varying_numbers(runs: Sequence[Sequence[str]]) -> set[tuple[Place, int]]:
    values: dict[tuple[Place, int], set[str]] = {}
    for place, numbers in (line for run in runs for line in _placed(run)):
        for index, number in enumerate(numbers):
            values.setdefault((place, index), set()).add(number)
    return {key for key, seen in values.items() if len(seen) > 1}


def _less(varying: set[tuple[Place, int]], run: Sequence[str]) -> Iterator[str]:
    for place, numbers in _placed(run):
        kept = [_MEASURED if (place, index) in varying else number for index, number in enumerate(numbers)]
        yield "".join(word + number for word, number in zip(place[0], [*kept, ""], strict=True))


def _lines(text: str) -> list[str]:
    return [" ".join(words) for line in text.splitlines() if (words := line.split())]


def _among(lines: Sequence[str], stable: Counter[str]) -> tuple[str, ...]:
    return tuple(line for line in lines if line in stable)


def _shown(line: str) -> str:
    return line.replace(_MEASURED, "…")[:_SHOWN]


def _masked(text: str, metrics: Mapping[str, float]) -> str:
    """A coarse clock, or a count such as spills, repeats between untuned runs and still may be tuned."""
    places: dict[float, list[re.Match[str]]] = {value: [] for value in metrics.values()}
    for number in re.finditer(_NUMBER, text):
        places.get(float(number[0]), []).append(number)
    spans = set()
    for name, value in metrics.items():
        label = re.compile(re.escape(name.rpartition("/")[2]) + r"\W*$")
        named = [n for n in places[value] if label.search(text[max(0, n.start() - 100) : n.start()])]
        spans |= {number.span() for number in named or places[value][-1:]}
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + _MEASURED + text[end:]
    return text
