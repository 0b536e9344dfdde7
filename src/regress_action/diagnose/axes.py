"""What a bisection walks along: a repository's commits, or a toolchain's releases."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Protocol

from regress_action.diagnose.commits import at_commit
from regress_action.diagnose.releases import Releases
from regress_action.diagnose.trials import Axis
from regress_action.engine.checkout import Checkout
from regress_action.engine.compiling import Order
from regress_action.engine.scheduling import order_for
from regress_action.model.errors import RegressError, UsageError
from regress_action.search.bisection import SWAPPED, Ask, Boundary, bisect
from regress_action.suite.model import Case


class Line(Axis, Protocol):
    """An axis whose points come in order."""

    def resolve(self, name: str | None) -> str:
        """None is the current one."""

    def title(self, point: str) -> str: ...

    def before(self, point: str) -> Sequence[str]:
        """Newest first, from the point itself."""

    def is_older(self, first: str, second: str) -> bool: ...

    def locate(self, good: str, bad: str, ask: Ask, on_step: Callable[[int], None]) -> Boundary: ...


@dataclass
class ReleaseLine:
    releases: Releases
    case: Case

    def resolve(self, name: str | None) -> str:
        return self.releases.resolve(name)

    def title(self, point: str) -> str:
        return point

    def order(self, point: str) -> Order:
        return order_for(self.releases.checkout(point), self.case, point)

    def before(self, point: str) -> Sequence[str]:
        return self.releases.all[self.releases.all.index(point) :: -1]

    def is_older(self, first: str, second: str) -> bool:
        return first in self.before(second)

    def locate(self, good: str, bad: str, ask: Ask, on_step: Callable[[int], None]) -> Boundary:
        start, end = sorted(map(self.releases.all.index, (good, bad)))
        points = self.releases.all[start : end + 1]
        return bisect(points if points[0] == good else points[::-1], ask, on_step=on_step)


@dataclass
class CommitLine:
    head: Checkout
    case: Case
    recorded: Container[str] = ()

    def resolve(self, name: str | None) -> str:
        return self.head.git.resolve(name or "HEAD")

    def title(self, point: str) -> str:
        return f"{point[:10]} {self.head.git.describe(point).subject[:72]}"

    def order(self, point: str) -> Order:
        return order_for(*at_commit(self.head, self.case, point), point)

    def before(self, point: str) -> Sequence[str]:
        self.head.git.deepen([point], None)
        return self.head.git.first_parents(point)

    def is_older(self, first: str, second: str) -> bool:
        self.head.git.deepen([first, second], None)
        return self.head.git.is_ancestor(first, second)

    def locate(self, good: str, bad: str, ask: Ask, on_step: Callable[[int], None]) -> Boundary:
        if self.is_older(bad, good):
            found = self._first(bad, good, lambda point: SWAPPED[ask(point)], on_step)
            return Boundary(found.bad, found.good, found.between)
        if not self.is_older(good, bad):
            fork = self.head.git.maybe("merge-base", good, bad)
            if not fork:
                raise UsageError("--good and --bad have no commit in common.")
            if (answer := ask(fork)) != "good":
                raise RegressError(
                    f"--good is on another branch, and {fork[:10]}, where the two part, is {answer}.",
                    "Give a --good from before that commit, or leave it out.",
                )
            good = fork
        return self._first(good, bad, ask, on_step)

    def _first(self, old: str, new: str, ask: Ask, on_step: Callable[[int], None]) -> Boundary:
        """Along first parents, and then into the branch that a merge brought."""
        git = self.head.git
        found = bisect(self._path(old, new), ask, self.recorded, on_step)
        for tip in [] if found.between else git.parents(found.bad):
            if git.is_ancestor(tip, found.good) or (answer := ask(tip)) == "good":
                continue
            fork = git.maybe("merge-base", found.good, tip)
            if answer == "bad" and fork and (fork in (old, found.good) or ask(fork) == "good"):
                return self._first(fork, tip, ask, on_step)
            return Boundary(
                found.good, found.bad, tuple(git.git("rev-list", "--reverse", tip, f"^{found.good}").split())
            )
        return found

    def _path(self, old: str, new: str) -> list[str]:
        rows = self.head.git.git("rev-list", "--ancestry-path", "--parents", f"{old}..{new}").splitlines()
        parents = {row.split()[0]: row.split()[1:] for row in rows}
        path = [new]
        while path[-1] != old:
            path.append(next(parent for parent in parents[path[-1]] if parent == old or parent in parents))
        return path[::-1]
