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


def _deviation(values: Sequence[float]) -> float:
    centre = statistics.median(values)
    return statistics.median(abs(value - centre) for value in values) / 0.674
