"""What a series says about its own noise, so that outliers and wander are not taken for changes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from regress_action.history.model import Change, share
from regress_action.model.units import Better

Floats = NDArray[np.float64]

WINDOWS = (3, 5, 10, 20, 40, 80, 160)
SHORTEST = WINDOWS[0]
"""A noisy level must hold for this many points to count."""
_LONGEST_REACH = 15
_FALSE_RUNS = 0.002
"""How many runs of outliers may pass for a level in one series."""


@dataclass(frozen=True)
class Signal:
    raw: Floats
    """Logarithms where all values are positive, as timing noise grows with the time."""
    clean: Floats
    """The same, with outliers pulled in."""
    sigma: float
    spread: dict[int, float]
    """For each window, the sigma that independent noise would need to move its means as much."""
    best: Floats
    """The best sample of each point."""
    good_quartile: float

    def bears_out(self, change: Change, before: slice | NDArray[np.intp], after: slice) -> bool:
        """A busy neighbour slows most runs but spares some. A change in the code moves the best ones too."""
        levels = (float(np.quantile(self.best[side], self.good_quartile)) for side in (before, after))
        of_best, of_values = share(*levels), change.share
        return of_best is None or not of_values or of_best / of_values > 0.4


def study(values: Floats, best: Floats, better: Better | None) -> Signal:
    raw = np.log(values) if values.min() > 0 else values / (np.abs(values).max() or 1.0)
    # Differences of neighbours are blind to steps and drift. 1.627 is this quantile for a sigma of 1.
    sigma = max(float(np.quantile(np.abs(np.diff(raw)), 0.75, method="lower")) / 1.627, 1e-6)
    outliers = float(np.mean(np.abs(raw - _running_median(raw, 5, SHORTEST - 1)) > 3.5 * sigma))
    centre = _running_median(raw, _reach(outliers, len(raw)), _reach(outliers, 1))
    clean = np.clip(raw, centre - 2.5 * sigma, centre + 2.5 * sigma)
    good_quartile = {"lower": 0.25, "higher": 0.75, None: 0.5}[better]
    return Signal(raw, clean, sigma, _spread(clean, sigma), best, good_quartile)


def window_means(points: Floats, window: int) -> Floats:
    sums: Floats = np.concatenate(([0.0], np.cumsum(points)))
    return (sums[window:] - sums[:-window]) / window


def _reach(outliers: float, places: int) -> int:
    """How far a median must look to each side, for outliers to be unlikely to win it in any of `places`."""
    for reach in range(SHORTEST - 1, _LONGEST_REACH):
        chance = math.comb(2 * reach, reach) * outliers ** (reach + 1) * (1 - outliers) ** reach
        if places * chance < _FALSE_RUNS:
            return reach
    return _LONGEST_REACH


def _running_median(points: Floats, reach: int, reach_at_ends: int) -> Floats:
    """Keeps steps sharp. It narrows towards the ends, so that a recent step shows early."""
    count = len(points)
    reach = min(reach, (count - 1) // 2)
    centre = np.empty(count)
    centre[reach : count - reach] = np.median(sliding_window_view(points, 2 * reach + 1), axis=1)
    for index in range(reach):
        width = 2 * max(index, min(reach_at_ends, reach)) + 1
        centre[index], centre[-1 - index] = np.median(points[:width]), np.median(points[-width:])
    return centre


def _spread(clean: Floats, sigma: float) -> dict[int, float]:
    """Real machines wander, so a mean of many points is less sure than independence would make it."""
    spread = {}
    for window in WINDOWS:
        # With fewer windows than this, a real step would be counted as wander.
        if len(clean) >= 12 * window:
            means = window_means(clean, window)
            moves = means[window:] - means[:-window]
            deviation = 1.4826 * float(np.median(np.abs(moves - np.median(moves))))
            sigma = max(sigma, deviation * math.sqrt(window / 2))
        spread[window] = sigma
    return spread
