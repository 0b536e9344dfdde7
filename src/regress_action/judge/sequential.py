"""The sequential test on pairs of runs. docs/timing.md gives the method and its guarantee.

The order within a pair is random, so with no change the sign of its log ratio is a fair coin, whatever the
noise does. We bet on that coin. By Ville's inequality the chance that our wealth ever reaches W is at most
1/W, so it may be looked at after every pair. How much is staked affects only how soon we know.
"""

import bisect
import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from regress_action.units import Better

REPORT_ALPHA = 0.01
GROSS_RATIO = 1.5
GROSS_PAIRS = 3

_UNCHANGED_ODDS = 20
_SMALLEST_THRESHOLD = 1e-3
_LARGEST_LOG = 40
_LARGEST_STAKE = 0.98
_REFIT_GROWTH = 1.15
_KERNEL_POINTS = 48
_STEPS = 20
_GRID = np.sinh(np.arange(10 * _STEPS) / _STEPS)[:, None] / 4
"""Where the density is worked out, in medians of the noise: close together near 0."""
_NORMAL_95 = 1.96

Decision = Literal["regressed", "improved", "unchanged", "inconclusive"]


def worsening(base: float, head: float, better: Better | None) -> float:
    """The log ratio, positive where the head is worse. Swapping the sides only changes its sign."""
    if base > 0 and head > 0:
        difference = max(-_LARGEST_LOG, min(math.log(head) - math.log(base), _LARGEST_LOG))
    else:
        difference = (head - base) / max(abs(head), abs(base)) if head != base else 0.0
    return -difference if better == "higher" else difference


class PairedTest:
    """`odds` is the wealth that proves a change: the number of tests in the report over `REPORT_ALPHA`."""

    def __init__(
        self, threshold: float, odds: float, max_pairs: int, better: Better | None = "lower"
    ) -> None:
        share = min(threshold, 0.99) if better == "higher" else threshold
        limit = -math.log1p(-share) if better == "higher" else math.log1p(share)
        self.limit = max(limit, _SMALLEST_THRESHOLD)
        self.odds, self._max_pairs = odds, max_pairs
        self.differences: list[float] = []
        """In order of size."""
        self.decision: Decision | None = None
        self._best = [1.0, 1.0, 1.0]
        self._wealth = [[1.0] * _BETS for _ in range(3)]
        self._noise = _Noise([], 0.0, self.limit)
        self._next_fit = 3

    @property
    def pairs(self) -> int:
        return len(self.differences)

    @property
    def estimate(self) -> float:
        """The median log ratio."""
        ordered = self.differences
        return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2 if ordered else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true median 95% of the time for a fixed number of pairs; under 6, it is their range."""
        rank = max(0, math.ceil((self.pairs - _NORMAL_95 * math.sqrt(self.pairs)) / 2 - 0.5) - 1)
        return self.differences[rank], self.differences[-1 - rank]

    @property
    def leans_worse(self) -> bool:
        return self.estimate > self.limit

    def visible_change(self, pairs: int | None = None) -> float:
        """About the smallest log ratio that so many pairs would prove, at the noise seen."""
        low, high = self.interval
        error = (high - low) / (2 * _NORMAL_95) * math.sqrt(self.pairs / (pairs or self.pairs))
        return error * (math.sqrt(2 * math.log(self.odds)) + 1)

    def add(self, difference: float) -> None:
        """Takes one pair's `worsening`."""
        limit, estimate = self.limit, self.estimate
        for index, (value, seen) in enumerate(
            ((difference, estimate), (-difference, -estimate), (limit - difference, limit - estimate))
        ):
            stakes = self._noise.stakes(value, max(seen, limit), limit)
            self._wealth[index] = [
                w * (1 + stake) for w, stake in zip(self._wealth[index], stakes, strict=True)
            ]
            self._best[index] = max(self._best[index], self._now(index))
        bisect.insort(self.differences, difference)
        if self.pairs >= self._next_fit:
            self._noise = _Noise(self.differences, self.estimate, limit)
            self._next_fit = math.ceil(self.pairs * _REFIT_GROWTH)
        self.decision = self._decide()

    def _now(self, index: int) -> float:
        return sum(self._wealth[index]) / _BETS

    def _decide(self) -> Decision | None:
        worse, better, _ = self._best
        is_under = self._now(2) >= _UNCHANGED_ODDS
        if worse >= self.odds and self.leans_worse:
            return "regressed"
        if self.estimate < -self.limit and better >= self.odds:
            return "improved"
        if is_under and abs(self.estimate) <= self.limit:
            return "unchanged"
        if self.pairs >= self._max_pairs or (self.pairs >= self._patience and not self._is_suspect()):
            return self.finish()
        return None

    @property
    def _patience(self) -> int:
        return max(self._max_pairs // 4, min(self._max_pairs, 60))

    def _is_suspect(self) -> bool:
        return self._now(0) >= 1 or self.leans_worse

    def finish(self) -> Decision:
        """The verdict where no more pairs can be had."""
        if self.decision:
            return self.decision
        if self.is_gross(1):
            return "regressed"
        if self.is_gross(-1):
            return "improved"
        return "unchanged" if self._best[2] >= _UNCHANGED_ODDS and not self.leans_worse else "inconclusive"

    def is_gross(self, sign: int, pairs: int = GROSS_PAIRS) -> bool:
        least = max(math.log(GROSS_RATIO), self.limit)
        return self.pairs >= pairs and all(sign * difference > least for difference in self.differences)


def fewest_pairs(odds: float) -> int:
    """What proving any change takes: a bet at most doubles the wealth."""
    return math.ceil(math.log2(odds)) + 3


_BETS = 4


class _Noise:
    """The density of a pair's noise, from the pairs before it, and the stakes that suit it."""

    def __init__(self, differences: list[float], centre: float, limit: float) -> None:
        spread = np.sort(np.abs(np.array(differences or [limit]) - centre))
        if len(spread) > _KERNEL_POINTS:
            spread = spread[((np.arange(_KERNEL_POINTS) + 0.5) * len(spread) / _KERNEL_POINTS).astype(int)]
        self._scale = scale = max(float(spread[len(spread) // 2]), limit / 20)
        # Wider kernels far out, where pairs are few.
        widths = 1.5 * max(len(differences), 1) ** -0.3 * (scale / 3 + spread / 2 + limit / 40)
        grid = _GRID * scale
        density = _kernel((grid - spread) / widths) + _kernel((grid + spread) / widths)
        self._density: list[float] = (density / widths).sum(axis=1).tolist()

    def _at(self, value: float) -> float:
        return self._density[min(round(_STEPS * math.asinh(4 * abs(value) / self._scale)), len(_GRID) - 1)]

    def stakes(self, value: float, seen: float, limit: float) -> list[float]:
        """What each bet wins on `value` being positive. Each is odd in `value`, which makes it fair."""
        wins = []
        for shift in (seen, limit, 2 * limit):
            there, mirrored = self._at(value - shift), self._at(value + shift)
            wins.append(_LARGEST_STAKE * (there - mirrored) / (there + mirrored))
        return [*wins, 0.9 * math.tanh(2 * value / limit)]


def _kernel(distance: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = 1 + distance * distance / 2
    return 1 / (spread * np.sqrt(spread))
