"""The changes in one metric. A change of hardware is never taken for one."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regress_action.history.creep import find_creep
from regress_action.history.model import Change
from regress_action.history.noise import SHORTEST, study
from regress_action.history.steps import exact_steps, noisy_steps
from regress_action.model.units import Better


class Point(NamedTuple):
    commit: int
    value: float
    best: float
    """Its best sample."""
    hardware: int


def find_changes(points: list[Point], exact: bool, threshold: float, better: Better | None) -> list[Change]:
    # By hardware, not by unbroken run: a pool of hosted runners changes its CPU every few commits.
    groups = defaultdict(list)
    alike = _alike(points) if exact else {}
    for point in points:
        groups[alike.get(point.hardware, point.hardware)].append(point)
    merged: list[Change] = []
    for group in sorted(groups.values(), key=len, reverse=True):
        on_others = len(merged)
        for change in _on_one_hardware(group, exact, threshold, better):
            change = replace(
                change,
                commit=group[change.commit].commit,
                # Commits that were not measured here may be the cause too.
                first=group[change.first - 1].commit + 1,
                last=group[change.last].commit,
            )
            twin = next((index for index in range(on_others) if _is_same(merged[index], change)), None)
            if twin is None:
                merged.append(change)
            elif change.kind == "step":
                merged[twin] = _narrowed(merged[twin], change)
    return sorted(merged, key=lambda change: change.commit)


def _alike(points: list[Point]) -> dict[int, int]:
    """Joins kinds of hardware between which an exact value never moved, so creep is seen across them."""
    apart = {frozenset((a.hardware, b.hardware)) for a, b in pairwise(points) if a.value != b.value}
    leaders = {point.hardware: point.hardware for point in points[:1]}
    for before, point in pairwise(points):
        if point.hardware not in leaders:
            leader = leaders[before.hardware]
            differs = any({kind, point.hardware} in apart for kind in leaders if leaders[kind] == leader)
            leaders[point.hardware] = point.hardware if differs else leader
    return leaders


def _on_one_hardware(
    points: list[Point], exact: bool, threshold: float, better: Better | None
) -> list[Change]:
    values = [point.value for point in points]
    array = np.array(values)
    if exact:
        signal, steps = None, exact_steps(values, threshold)
    elif len(values) >= 2 * SHORTEST:
        signal = study(array, np.array([point.best for point in points]), better)
        steps = noisy_steps(array, signal, threshold)
    else:
        return []
    return steps + (find_creep(array, signal, steps, threshold, better) if better else [])


def _is_same(one: Change, other: Change) -> bool:
    overlap = one.first <= other.last and other.first <= one.last
    return overlap and one.kind == other.kind and (one.after > one.before) == (other.after > other.before)


def _narrowed(step: Change, other: Change) -> Change:
    """A step seen on two kinds of hardware lies where both place it."""
    first, last = max(step.first, other.first), min(step.last, other.last)
    commit = min((at for at in (step.commit, other.commit) if first <= at <= last), default=last)
    return replace(step, commit=commit, first=first, last=last)
