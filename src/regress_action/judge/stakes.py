"""How much to bet on the sign of the next pair, from the noise of the pairs before it."""

import math

import numpy as np
from numpy.typing import NDArray

_LARGEST_STAKE = 0.98
_KERNEL_POINTS = 48
_STEPS = 20
_GRID = np.sinh(np.arange(10 * _STEPS) / _STEPS)[:, None] / 4
"""Where the density is worked out, in medians of the noise: close together near 0."""


class Noise:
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
    return np.asarray(1 / (spread * np.sqrt(spread)))
