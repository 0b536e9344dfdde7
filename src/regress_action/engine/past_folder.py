"""The files around a suite, as another commit has them."""

import os
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from regress_action.git.tree import Tree
from regress_action.suite.folder import OnDisk, matching

_LINK, _SUBMODULE = "120000", "160000"


@dataclass
class PastFolder:
    """What git does not hold, such as models that the job downloads, is taken to have been as it is now."""

    tree: Tree
    commit: str
    path: Path
    """The suite's folder, from the root."""
    checked_out: Callable[[], Path]
    """Gives the root of the commit's own tree. Git alone follows no link, and enters no submodule."""
    is_past: bool = True

    def read(self, name: str) -> bytes | None:
        return self._now.read(name) if self._is_outside_git(name) else self.committed(name)

    def committed(self, name: str) -> bytes | None:
        if self._needs_checkout(name):
            return self._then.read(name)
        return self.tree.git.read(self.commit, self._from_root(name))

    def glob(self, pattern: str) -> list[str]:
        if self._needs_checkout(pattern if pattern.endswith("**") else posixpath.dirname(pattern)):
            found = set(self._then.glob(pattern))
        else:
            tracked = matching(self._from_root(pattern), self._modes)
            found = {posixpath.relpath(f"/{name}", f"/{self.path}") for name in tracked}
        return sorted(found.union(filter(self._is_outside_git, self._now.glob(pattern))))

    @property
    def _now(self) -> OnDisk:
        return OnDisk(self.tree.root / self.path)

    @cached_property
    def _then(self) -> OnDisk:
        return OnDisk(self.checked_out() / self.path)

    def _needs_checkout(self, pattern: str) -> bool:
        parts = self._from_root(pattern).split("/")
        return any(
            matching("/".join(parts[: end + 1]), self._links_and_submodules) for end in range(len(parts))
        )

    @cached_property
    def _links_and_submodules(self) -> list[str]:
        return [name for name, mode in self._modes.items() if mode in (_LINK, _SUBMODULE)]

    def _from_root(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.path, name))

    @cached_property
    def _modes(self) -> dict[str, str]:
        self.tree.git.fetch_files(self.commit, [])
        rows = self.tree.git.git("ls-tree", "-r", "-z", self.commit).split("\0")[:-1]
        return {row.partition("\t")[2]: row[:6] for row in rows}

    @cached_property
    def _in_git(self) -> set[str]:
        return {*self._modes, *(self.tree.index or ()), *self.tree.edited()}

    def _is_outside_git(self, name: str) -> bool:
        root, named = self.tree.root, self._from_root(name)
        real = os.path.relpath(os.path.realpath(root / named), root.resolve())
        for module in (root / one for one in self.tree.submodules if real.startswith(f"{one}/")):
            return self.tree.git.at(module).ignores(root / real)
        return self._in_git.isdisjoint([named, real])
