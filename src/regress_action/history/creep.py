"""Creep: a worsening past the threshold, made of changes that each stayed under it."""

import math
from itertools import pairwise

import numpy as np

from regress_action.history.model import Change
from regress_action.history.noise import WINDOWS, Floats, Signal, window_means
from regress_action.history.steps import exceeds
from regress_action.model.units import Better

_SIGMAS = 5.0


def find_creep(
    values: Floats, signal: Signal | None, steps: list[Change], threshold: float, better: Better
) -> list[Change]:
    """At most one between two steps that pass the threshold. Exact values have no `signal`."""
    sign = 1 if better == "lower" else -1
    tripped = [step.commit for step in steps if exceeds(step.before, step.after, threshold)]
    found = []
    for start, end in pairwise([0, *tripped, len(values)]):
        if signal is None:
            creep = _exact(values, start, end, sign)
        else:
            creep = _noisy(values, signal, start, end, sign, steps)
        if creep and exceeds(creep.before, creep.after, threshold):
            found.append(creep)
    return found


def _exact(values: Floats, start: int, end: int, sign: int) -> Change | None:
    badness = sign * values[start:end]
    best = start + int(np.flatnonzero(badness == badness.min())[-1])
    if best == end - 1:
        return None
    reached = start + int(np.flatnonzero(badness != badness[-1])[-1]) + 1
    return Change("creep", reached, best + 1, reached, float(values[best]), float(values[reached]))


def _noisy(
    values: Floats, signal: Signal, start: int, end: int, sign: int, steps: list[Change]
) -> Change | None:
    """Compares the last level with the best earlier one."""
    window = max((size for size in WINDOWS if size <= min(20, (end - start) / 4)), default=0)
    if not window:
        return None
    badness = sign * signal.clean
    means = window_means(badness[start:end], window)
    error = signal.spread[window] / math.sqrt(window)
    # The best window was also lucky, so the level is taken from all that are about as good.
    good = start + np.flatnonzero(means[:-window] <= means[:-window].min() + 3 * error)
    base = np.unique(good[:, None] + np.arange(window))
    first = int(good[-1]) + window // 2
    jumps = [
        badness[step.commit : min(end, step.commit + window)].mean()
        - badness[max(start, step.commit - window) : step.commit].mean()
        for step in steps
        if good[-1] < step.commit < end
    ]
    # One step of nearly the threshold, plus noise, is not creep.
    if means[-1] - badness[base].mean() - max([0.0, *jumps]) < _SIGMAS * error * math.sqrt(2):
        return None
    before, after = float(np.median(values[base])), float(np.median(values[end - window : end]))
    if sign * (after - before) <= 0:
        return None
    arrived = start + int(np.flatnonzero(means < means[-1] - 2 * error)[-1]) + window
    creep = Change("creep", min(arrived, end - 1), first, min(arrived, end - 1), before, after)
    return creep if signal.bears_out(creep, base, slice(end - window, end)) else None
