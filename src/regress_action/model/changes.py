"""What pull requests say about the commits that they made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PullTexts:
    commits: Sequence[str]
    """The first-parent commits that it made, newest first."""
    texts: Sequence[str]
    """Its description, and the messages of its own commits."""

    @property
    def newest(self) -> str:
        return self.commits[0] if self.commits else ""


Descriptions = Callable[[Sequence[str]], list[PullTexts]]
"""Takes first-parent commits, newest first, and gives the pull requests behind them."""
