"""A process that is to run, and what it gave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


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

    @property
    def text(self) -> str:
        return f"{self.stdout}\n{self.stderr}" if self.stdout and self.stderr else self.stdout or self.stderr
