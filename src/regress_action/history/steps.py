"""Change points in values from one kind of hardware. Positions are those of the values."""

import math
from itertools import pairwise

import numpy as np

from regress_action.history.model import Change, share
from regress_action.history.noise import SHORTEST, WINDOWS, Floats, Signal

_SIGMAS = 5.0
_CONTEXT = 40
"""The least number of points on each side, where there are as many, that a step is judged by."""


def exceeds(before: float, after: float, threshold: float) -> bool:
    change = share(before, after)
    # The margin keeps 100 to 101 from exceeding 1% by a rounding error.
    return before != after and (change is None or abs(change) > threshold * (1 + 1e-9))


def exact_steps(values: list[float], threshold: float) -> list[Change]:
    return [
        Change("step", index, index, index, before, after)
        for index, (before, after) in enumerate(pairwise(values), start=1)
        if exceeds(before, after, threshold)
    ]


def noisy_steps(values: Floats, signal: Signal, threshold: float) -> list[Change]:
    """Steps of over half the threshold: one of just the threshold is measured below it half the time."""
    windows = _candidates(signal)
    while True:
        cuts = sorted(windows)
        bounds = [0, *cuts, len(values)]
        views = {
            cut: _view(start, cut, end, windows[cut])
            for start, cut, end in zip(bounds, cuts, bounds[2:], strict=False)
        }
        merits = {cut: _merit(signal, *views[cut], windows[cut]) for cut in cuts}
        weakest = min(cuts, key=merits.__getitem__, default=None)
        if weakest is None or merits[weakest] > 0:
            break
        # One at a time, since its neighbours then have more points to be judged by.
        del windows[weakest]
    steps = []
    for start, cut, end in views.values():
        first, cut, last = _locate(signal, start, cut, end)
        before, after = float(np.median(values[start:cut])), float(np.median(values[cut:end]))
        step = Change("step", cut, first, last, before, after)
        if exceeds(before, after, threshold / 2) and signal.bears_out(
            step, slice(start, cut), slice(cut, end)
        ):
            steps.append(step)
    return sorted(steps, key=lambda step: step.commit)


def _needed(signal: Signal) -> float:
    """A short series gives a poor estimate of its noise, so it must show more."""
    return _SIGMAS * (1 + 4 / len(signal.raw))


def _view(start: int, cut: int, end: int, window: int) -> tuple[int, int, int]:
    reach = max(_CONTEXT, 2 * window)
    return max(start, cut - reach), cut, min(end, cut + reach)


def _candidates(signal: Signal) -> dict[int, int]:
    """Each cut, with the window that showed it. Narrow windows go first, as they hold only one step."""
    sums = np.concatenate(([0.0], np.cumsum(signal.clean)))
    found: dict[int, int] = {}
    for window in WINDOWS:
        pending = list(pairwise([0, *sorted(found), len(signal.clean)]))
        while pending:
            start, end = pending.pop()
            cuts = np.arange(start + SHORTEST, end - SHORTEST + 1)
            if not len(cuts):
                continue
            left, right = np.minimum(cuts - start, window), np.minimum(end - cuts, window)
            gaps = (sums[cuts + right] - sums[cuts]) / right - (sums[cuts] - sums[cuts - left]) / left
            scores = np.abs(gaps) / np.sqrt(1 / left + 1 / right) / signal.spread[window]
            if scores.max() > _needed(signal):
                cut = int(cuts[scores.argmax()])
                _, cut, _ = _locate(signal, max(start, cut - 2 * window), cut, min(end, cut + 2 * window))
                found[cut] = window
                pending += [(start, cut), (cut, end)]
    return found


def _merit(signal: Signal, start: int, cut: int, end: int, window: int) -> float:
    """Positive where a step is significant, and fits better than a slope does."""
    points = signal.clean[start:end] - signal.clean[start:end].mean()
    left, right = cut - start, end - cut
    by_step = (points[left:].mean() - points[:left].mean()) ** 2 / (1 / left + 1 / right)
    ramp = np.arange(len(points)) - (len(points) - 1) / 2
    by_slope = (ramp @ points) ** 2 / (ramp @ ramp)
    variance = signal.spread[window] ** 2
    return float(min(by_step / variance - _needed(signal) ** 2, (by_step - by_slope) / variance))


def _locate(signal: Signal, start: int, cut: int, end: int) -> tuple[int, int, int]:
    """The 2.5th, 50th and 97.5th percentile of where the level before `cut` gives way to the one after."""
    points = signal.raw[start:end]
    before, after = signal.clean[start:cut].mean(), signal.clean[cut:end].mean()
    # The floor lets an outlier fit both levels equally badly. One as large as a large step is rarer.
    floor = math.log(0.005 / max(1.0, abs(after - before) / (3 * signal.sigma)) ** 2)

    def fit(level: float) -> Floats:
        return np.logaddexp(-(((points - level) / signal.sigma) ** 2) / 2, floor)

    lead = np.cumsum(fit(before) - fit(after))
    lead = lead[SHORTEST - 1 : -SHORTEST]
    mass = np.cumsum(np.exp(lead - lead.max()))
    first, middle, last = start + SHORTEST + np.searchsorted(mass / mass[-1], (0.025, 0.5, 0.975))
    return int(first), int(middle), int(last)
