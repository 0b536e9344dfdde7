"""What is tried, and what came of it."""

import shlex
from collections.abc import Collection
from typing import Literal

from regress_action.model.results import Record

LoopChoices = dict[str, dict[str, int]]
Choice = tuple[str, str]
"""A loop's id and a pass; `flags` and a list's index; or `PROPOSAL`."""
PROPOSAL: Choice = ("tuner", "proposal")
Status = Literal["passed", "failed", "timeout", "wrong"]


class Configuration(Record):
    """How a build differs from the untuned one."""

    flags: dict[int, str] = {}
    """The entry taken from each list of `tune.flags`, unless it is empty."""
    loops: LoopChoices = {}
    proposal: str | None = None
    """The text of an outside tuner's file."""

    @property
    def added_flags(self) -> list[str]:
        return [word for _, entry in sorted(self.flags.items()) for word in shlex.split(entry)]

    @property
    def choices(self) -> list[Choice]:
        flags = [("flags", str(index)) for index in sorted(self.flags)]
        loops = [(loop, name) for loop, amounts in self.loops.items() for name in amounts]
        return [*flags, *loops, *([] if self.proposal is None else [PROPOSAL])]

    def without(self, dropped: Collection[Choice]) -> "Configuration":
        loops = {
            loop: {name: amount for name, amount in amounts.items() if (loop, name) not in dropped}
            for loop, amounts in self.loops.items()
        }
        return Configuration(
            flags={
                index: entry for index, entry in self.flags.items() if ("flags", str(index)) not in dropped
            },
            loops={loop: amounts for loop, amounts in loops.items() if amounts},
            proposal=None if PROPOSAL in dropped else self.proposal,
        )


class Trial(Record):
    number: int
    """0 is the untuned build."""
    configuration: Configuration
    status: Status
    message: str = ""
    binary: str = ""
    """A digest of what was built; empty where the build failed."""
    same_as: int | None = None
    """The earlier trial with the same binary, whose outcome this one repeats."""
    runtime: float | None = None
    untuned_runtime: float | None = None
    """Of the runs that were paired with this trial's."""
    speedup: float | None = None
    seconds: float = 0.0
