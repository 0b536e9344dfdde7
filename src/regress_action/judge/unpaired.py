"""Timings that were not measured side by side, judged against the spread of earlier ones."""

import math
import statistics
from collections.abc import Sequence

from regress_action.judge.sequential import GROSS_RATIO, Decision, limit_of, share_of, worsening
from regress_action.model.units import Better

RECENT_KEPT = 20
_ENOUGH_BASELINES = 5
_DEVIATIONS = 4
# Samples of one sitting agree far better than two sittings do. With no history, this much counts as drift.
_UNKNOWN_DRIFT = 0.12
MOST_RUNS = 200
"""The runs that the head gets to match the baseline's best one."""
_ENOUGH_FOR_A_SPREAD = 10
_MOST_DRIFT = 1.4
_MOST_BETWEEN_MACHINES = 3


def judge_unpaired(
    base: Sequence[float],
    recent: Sequence[float],
    head: Sequence[float],
    better: Better | None,
    threshold: float,
) -> tuple[Decision, float]:
    """Also gives the smallest worsening that it would have called, as a share."""
    centre = statistics.median(base)
    before, earlier, after = (
        [worsening(centre, value, better) for value in side] for side in (base, recent, head)
    )
    change, limit = statistics.median(after), limit_of(threshold, better)
    if len(recent) + 1 >= _ENOUGH_BASELINES:
        # From one baseline to the next, so that a step that was accepted does not pass for noise.
        steps = [abs(later - first) for first, later in zip(earlier, [*earlier[1:], 0.0], strict=True)]
        noise = _DEVIATIONS * statistics.median(steps) / 0.674
    elif min(len(before), len(after)) < 2:
        noise = math.log(GROSS_RATIO) - limit
    else:
        noise = max(_UNKNOWN_DRIFT, _DEVIATIONS * math.hypot(_deviation(before), _deviation(after)))
    needed = min(limit + max(noise, 0), 100)
    if change > needed and min(after) > max(before):
        return "regressed", share_of(needed, better)
    if change < -needed and max(after) < min(before):
        return "improved", share_of(needed, better)
    return "inconclusive" if change > limit else "unchanged", share_of(needed, better)


def judge_best_runs(
    base: Sequence[float],
    head: Sequence[float],
    better: Better | None,
    threshold: float,
    same_hardware: bool = True,
) -> tuple[Decision, float]:
    """Compares each side's best run: noise only ever adds time, and a long sitting holds a quiet moment.

    It also gives the smallest worsening that it would have called, as a share.
    """
    centre = statistics.median(base)
    before, after = (sorted(worsening(centre, value, better) for value in side) for side in (base, head))
    limit = limit_of(threshold, better)
    spread = after[len(after) * 9 // 10] - after[0] if len(after) >= _ENOUGH_FOR_A_SPREAD else math.inf
    needed = max(limit, min(limit + _UNKNOWN_DRIFT + spread, math.log(_MOST_DRIFT)))
    needed = needed if same_hardware else max(limit, math.log(_MOST_BETWEEN_MACHINES))
    if after[0] - before[0] > needed:
        return "regressed", share_of(needed, better)
    if before[0] - after[-1] > needed:
        return "improved", share_of(needed, better)
    return "inconclusive" if statistics.median(after) > limit else "unchanged", share_of(needed, better)


def best_runs_may_differ(
    base: Sequence[float], head: Sequence[float], better: Better | None, threshold: float
) -> bool:
    """Whether more runs of the head could still end in `regressed`."""
    best = max if better == "higher" else min
    least = worsening(best(base), best(head), better)
    return least > min(limit_of(threshold, better) + _UNKNOWN_DRIFT, math.log(_MOST_DRIFT))


def _deviation(values: Sequence[float]) -> float:
    centre = statistics.median(values)
    return statistics.median(abs(value - centre) for value in values) / 0.674
