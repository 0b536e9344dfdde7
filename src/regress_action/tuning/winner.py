"""From noisy trials to a gain that can be believed: a play-off, pruning, and a fresh proof."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from regress_action import progress
from regress_action.tuning.bench import Bench, Build, Gain
from regress_action.tuning.trials import Choice, Configuration, Trial

_CONTENDERS = 4
_WITHIN_REACH = 0.8
_PLAY_OFF_PAIRS = 20
_PRUNING_PAIRS = (6, 40)
_ONE_BY_ONE = 16  # Dropping a group saves builds, but a good choice in it can hide behind a bad one.


@dataclass(frozen=True)
class Winner:
    trial: Trial
    configuration: Configuration
    """The trial's, less the choices that contribute nothing."""
    gain: Gain
    over_own_compiler: Gain | None = None
    """Where loops were tuned, and the case as written is not built by clang."""


def find(bench: Bench, trials: Sequence[Trial]) -> Winner | None:
    leader = _play_off(bench, trials)
    if leader is None:
        return None
    trial, build, speedup = leader
    progress.say(f"Dropping the choices of trial {trial.number} that contribute nothing")
    configuration = _Pruning(bench, build, speedup).result()
    progress.say("Confirming the gain")
    build = bench.build(configuration, "winner")
    gain = bench.verify(build) and bench.prove(build, bench.untuned)
    if not gain:
        if not build.passed:
            progress.warn(f"Trial {trial.number} passed at first, and then failed at {build.outcome[1]}")
        return None
    own = bench.build(Configuration(), "own", plain=True) if bench.tune.loops else bench.untuned
    if not own.passed or own.binary == bench.untuned.binary or not bench.verify(own):
        return Winner(trial, configuration, gain)
    progress.say("The case's own build is not the clang wrapper's; confirming the gain over that too")
    build = bench.build(configuration, "winner", plain=True)
    if over_own := bench.verify(build) and bench.prove(build, own):
        return Winner(trial, configuration, gain, over_own)
    progress.warn(
        f"Trial {trial.number} gains {gain.speedup:.2f}× over clang, but nothing over the case's own build."
    )
    return None


def _play_off(bench: Bench, trials: Sequence[Trial]) -> tuple[Trial, Build, float] | None:
    """The best trial is also the luckiest, so the first few are timed again."""
    gains = [(trial.speedup, trial) for trial in trials if trial.speedup and trial.same_as is None]
    ranked = sorted((entry for entry in gains if entry[0] > 1), key=lambda entry: -entry[0])
    leader: tuple[Trial, Build, float] | None = None
    timed = 0
    for speedup, trial in ranked:
        if timed == _CONTENDERS or (leader and speedup < leader[2] * _WITHIN_REACH):
            break
        build = bench.build(trial.configuration, f"contender {trial.number}")
        gain = bench.verify(build) and bench.estimate(build, bench.untuned, _PLAY_OFF_PAIRS)
        timed += bool(gain)
        if gain and gain.speedup > (leader[2] if leader else 1):
            leader = trial, build, gain.speedup
    return leader


class _Pruning:
    """Each try is timed against the fastest build so far, so that small losses cannot add up unseen."""

    def __init__(self, bench: Bench, fastest: Build, speedup: float) -> None:
        self._bench, self._fastest = bench, fastest
        self._kept, self._binary = fastest.configuration, fastest.binary
        self._floor = 1 / min(1 + bench.least_gain, math.sqrt(math.sqrt(speedup)))
        self._slots = ["pruned a", "pruned b"]

    def result(self) -> Configuration:
        self._drop_among(self._kept.choices)
        return self._kept

    def _drop_among(self, choices: list[Choice]) -> None:
        if len(choices) <= _ONE_BY_ONE:
            for choice in choices:
                self._drop([choice])
        elif not self._drop(choices):
            self._drop_among(choices[: len(choices) // 2])
            self._drop_among(choices[len(choices) // 2 :])

    def _drop(self, choices: list[Choice]) -> bool:
        rest = self._kept.without(choices)
        if not rest.choices:
            return False
        build = self._bench.build(rest, self._slots[0])
        if build.binary != self._binary and not (self._bench.verify(build) and self._keeps_up(build)):
            return False
        self._kept, self._binary = rest, build.binary
        return True

    def _keeps_up(self, build: Build) -> bool:
        for pairs in _PRUNING_PAIRS:
            gain = self._bench.estimate(build, self._fastest, pairs)
            if gain is None:
                return False
            if not gain.low < self._floor <= gain.high:
                break
        assert gain
        if gain.low > 1:
            self._fastest = build
            self._slots.reverse()
        return gain.speedup >= self._floor
