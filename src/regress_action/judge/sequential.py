"""The sequential test on pairs of runs. docs/timing.md gives the method and its guarantee.

The order within a pair is random, so with no change the sign of its log ratio is a fair coin, whatever the
noise does. We bet on that coin. By Ville's inequality the chance that our wealth ever reaches W is at most
1/W, so it may be looked at after every pair. How much is staked affects only how soon we know.
"""

import bisect
import math
from typing import Literal

from regress_action.model.units import Better

REPORT_ALPHA = 0.01
GROSS_RATIO = 1.5
GROSS_PAIRS = 3

_UNCHANGED_ODDS = 20
_SMALLEST_THRESHOLD = 1e-3
_LARGEST_LOG = 40
_REFIT_GROWTH = 1.15
_WAYS = 4
_NORMAL_95 = 1.96

Decision = Literal["regressed", "improved", "unchanged", "inconclusive"]


def worsening(base: float, head: float, better: Better | None) -> float:
    """The log ratio, positive where the head is worse. Swapping the sides only changes its sign."""
    if base > 0 and head > 0:
        difference = max(-_LARGEST_LOG, min(math.log(head) - math.log(base), _LARGEST_LOG))
    else:
        difference = (head - base) / max(abs(head), abs(base)) if head != base else 0.0
    return -difference if better == "higher" else difference


def limit_of(threshold: float, better: Better | None) -> float:
    """A threshold as a `worsening`."""
    return -math.log1p(-min(threshold, 0.99)) if better == "higher" else math.log1p(threshold)


def share_of(limit: float, better: Better | None) -> float:
    return -math.expm1(-limit) if better == "higher" else math.expm1(limit)


class _Bet:
    """A wealth of 1, split between several ways of staking on one claim."""

    def __init__(self) -> None:
        self._parts = [1.0] * _WAYS
        self.now = self.best = 1.0

    def settle(self, wins: list[float]) -> None:
        self._parts = [part * (1 + win) for part, win in zip(self._parts, wins, strict=True)]
        self.now = sum(self._parts) / _WAYS
        self.best = max(self.best, self.now)


class PairedTest:
    """`odds` is the wealth that proves a change: the number of tests in the report over `REPORT_ALPHA`."""

    def __init__(
        self, threshold: float, odds: float, max_pairs: int, better: Better | None = "lower"
    ) -> None:
        self.limit = max(limit_of(threshold, better), _SMALLEST_THRESHOLD)
        self.odds, self._max_pairs = odds, max_pairs
        self.differences: list[float] = []
        """In order of size."""
        self.decision: Decision | None = None
        self._worse, self._better, self._under = _Bet(), _Bet(), _Bet()
        self._fit()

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
        for bet, value, seen in (
            (self._worse, difference, estimate),
            (self._better, -difference, -estimate),
            (self._under, limit - difference, limit - estimate),
        ):
            bet.settle(self._noise.stakes(value, max(seen, limit), limit))
        bisect.insort(self.differences, difference)
        if self.pairs >= self._next_fit:
            self._fit()
        self.decision = self._decide()

    def _fit(self) -> None:
        from regress_action.judge.stakes import Noise  # A check that takes no pairs need not load numpy.

        self._noise = Noise(self.differences, self.estimate, self.limit)
        self._next_fit = max(3, math.ceil(self.pairs * _REFIT_GROWTH))

    def _decide(self) -> Decision | None:
        if self._worse.best >= self.odds and self.leans_worse:
            return "regressed"
        if self.estimate < -self.limit and self._better.best >= self.odds:
            return "improved"
        if self._under.now >= _UNCHANGED_ODDS and abs(self.estimate) <= self.limit:
            return "unchanged"
        if self.pairs >= self._max_pairs or (self.pairs >= self._patience and not self._is_suspect()):
            return self.finish()
        return None

    @property
    def _patience(self) -> int:
        return max(self._max_pairs // 4, min(self._max_pairs, 60))

    def _is_suspect(self) -> bool:
        return self._worse.now >= 1 or self.leans_worse

    def finish(self) -> Decision:
        """The verdict where no more pairs can be had."""
        if self.decision:
            return self.decision
        if self.is_gross(1):
            return "regressed"
        if self.is_gross(-1):
            return "improved"
        return "unchanged" if self._under.best >= _UNCHANGED_ODDS and not self.leans_worse else "inconclusive"

    def is_gross(self, sign: int, pairs: int = GROSS_PAIRS) -> bool:
        least = max(math.log(GROSS_RATIO), self.limit)
        return self.pairs >= pairs and all(sign * difference > least for difference in self.differences)


def fewest_pairs(odds: float) -> int:
    """What proving any change takes: a bet at most doubles the wealth."""
    return math.ceil(math.log2(odds)) + 3
