"""The ask-and-tell interface, and the spaces that Optuna searches: flags, loops, or both."""

import math
import random
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from regress_action.model.errors import RegressError
from regress_action.tuning.trials import Choice, Configuration, Trial

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

Point = tuple[int, ...]
_LOOP_CHANGES = 3


class Space(Protocol):
    def tell(self, trial: Trial) -> None:
        """Takes every trial in order from the untuned one, those of an interrupted search included."""

    def ask(self) -> Configuration | None:
        """What to try next; None where nothing is left."""

    def finish(self) -> None:
        """Follows the last trial."""


def require_optuna() -> None:
    if not find_spec("optuna"):
        raise RegressError(
            "Searching flags and loops needs Optuna, which is not installed.",
            "Install regress-action with its extra `tune`, or run `pip install optuna` beside it.",
        )


class SampledSpace:
    """No point is proposed twice, and a proposal depends only on the seed and the trials told."""

    def __init__(
        self, flags: Sequence[Sequence[str]], loops: Mapping[Choice, Sequence[int]], sampler: str, seed: int
    ) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._flags = [list(dict.fromkeys(entry.strip() for entry in entries)) or [""] for entries in flags]
        self._loops = {choice: [0, *amounts] for choice, amounts in loops.items()}
        self._sizes = [*map(len, self._flags), *map(len, self._loops.values())]
        self._axes: dict[str, BaseDistribution] = {
            str(axis): optuna.distributions.CategoricalDistribution(range(size))
            for axis, size in enumerate(self._sizes)
        }
        self._study = optuna.create_study(direction="maximize")
        self._sampler, self._seed = sampler, seed
        self._tried: set[Point] = set()
        self._best: tuple[float, Point] = 0.0, (0,) * len(self._sizes)

    def tell(self, trial: Trial) -> None:
        import optuna

        point = self._point(trial.configuration)
        if point is not None:
            self._tried.add(point)
            # A failure is told as the worst result. Told as a failure, it would be ignored and met again.
            params, value = dict(zip(self._axes, point, strict=True)), trial.speedup or 0.0
            self._best = max(self._best, (value, point), key=lambda entry: entry[0])
            self._study.add_trial(
                optuna.trial.create_trial(params=params, distributions=self._axes, value=value)
            )

    def ask(self) -> Configuration | None:
        if len(self._tried) >= math.prod(self._sizes):
            return None
        chance = random.Random(f"{self._seed}:{len(self._tried)}")
        point = self._sample(chance.getrandbits(32))
        if self._sampler != "random":
            point = self._near_the_best(point, chance)
        while point in self._tried:
            # One step from a point that the sampler favours is a better guess than any other new point.
            axis = chance.randrange(len(point))
            point = (*point[:axis], chance.randrange(self._sizes[axis]), *point[axis + 1 :])
        return self._configuration(point)

    def finish(self) -> None:
        pass

    def _sample(self, seed: int) -> Point:
        import optuna

        samplers = optuna.samplers
        self._study.sampler = (
            samplers.RandomSampler(seed)
            if self._sampler == "random"
            else samplers.TPESampler(seed=seed, multivariate=False)
        )
        asked = self._study.ask(self._axes)
        self._study.tell(asked, state=optuna.trial.TrialState.FAIL)  # `tell` adds what was really tried.
        return tuple(asked.params[axis] for axis in self._axes)

    def _near_the_best(self, point: Point, chance: random.Random) -> Point:
        """Most hints do harm, so with all of them changed at once a good one is never seen."""
        best = self._best[1]
        changed = [axis for axis in range(len(self._flags), len(point)) if point[axis] != best[axis]]
        allowed = max(_LOOP_CHANGES, math.isqrt(len(self._loops)))
        undone = set(chance.sample(changed, max(0, len(changed) - allowed)))
        return tuple(best[axis] if axis in undone else at for axis, at in enumerate(point))

    def _configuration(self, point: Point) -> Configuration:
        configuration = Configuration()
        for index, entries in enumerate(self._flags):
            if entry := entries[point[index]]:
                configuration.flags[index] = entry
        for ((loop, name), amounts), at in zip(self._loops.items(), point[len(self._flags) :], strict=True):
            if at:
                configuration.loops.setdefault(loop, {})[name] = amounts[at]
        return configuration

    def _point(self, configuration: Configuration) -> Point | None:
        """None for one outside the space, as the untuned build is where a list has no empty entry."""
        try:
            flags = [entries.index(configuration.flags.get(at, "")) for at, entries in enumerate(self._flags)]
            loops = [
                amounts.index(configuration.loops.get(loop, {}).get(name, 0))
                for (loop, name), amounts in self._loops.items()
            ]
        except ValueError:
            return None
        return (*flags, *loops)
