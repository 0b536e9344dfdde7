"""A process that is to run, and what it gave."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

VARIABLE = re.compile(r"\$[{(]?([A-Za-z_]\w*)[})]?")


@dataclass(frozen=True)
class Step:
    """One process. It runs in the suite's folder, with the case's variables and its toolchain's `PATH`."""

    argv: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    stdin: str | None = None
    cwd: str | None = None
    result: str | None = None
    """A file that it writes last. Without it the step fails, whatever its exit status."""

    @classmethod
    def shell(cls, script: str, arguments: Sequence[str] = ()) -> "Step":
        return cls(["bash", "-e", "-o", "pipefail", "-c", script, "bash", *arguments])

    @property
    def script(self) -> str | None:
        return self.argv[5] if list(self.argv[:5]) == ["bash", "-e", "-o", "pipefail", "-c"] else None

    @property
    def variables_named(self) -> set[str]:
        return set(VARIABLE.findall(" ".join(self.argv)))


class Use(IntEnum):
    """What a process did to a path, as bits."""

    LOOKED_UP = 1
    OPENED = 2
    LISTED = 4
    WRITTEN = 8
    APPENDED = 16
    CREATED = 32
    """It made the folder or moved it there, so all that is inside is its own."""
    EXECUTED = 64
    REWRITTEN = 128
    """It was there before, and the process read it and then wrote, moved or removed it."""


@dataclass(frozen=True)
class Trace:
    """What watching a process and its descendants saw."""

    uses: Mapping[bytes, int]
    servers: Sequence[str]
    """The sockets that it connected to, and may have handed its work to."""
    gap: str
    """Why some of what it read was not seen. It is empty where all was."""
    calls: int


@dataclass(frozen=True, slots=True)
class Output:
    """A process that has ended."""

    status: int
    """Its exit status, or minus the signal that ended it."""
    stdout: str
    stderr: str
    wall_s: float = 0.0
    peak_rss_bytes: int = 0
    timed_out: bool = False
    cut: bool = False
    """It printed so much that the middle was dropped."""
    trace: Trace | None = None

    @property
    def text(self) -> str:
        return f"{self.stdout}\n{self.stderr}" if self.stdout and self.stderr else self.stdout or self.stderr
