"""A suite with the files that it runs on: the working tree, or a commit in a tree of our own."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from regress_action.cache.entries import key_of
from regress_action.engine.workspace import Workspace
from regress_action.git.repository import Repository
from regress_action.git.trees import check_out, lease_tree
from regress_action.kinds import KINDS
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import CaseKey
from regress_action.suite import loader
from regress_action.suite.model import Case, Suite

if TYPE_CHECKING:
    from regress_action.engine.execution import Execution
    from regress_action.toolchains.preparing import Toolchain


class UnavailableError(RegressError):
    """Another commit cannot be run here, or only with a tool that was built from the head."""


@dataclass(eq=False)
class Revision:
    workspace: Workspace
    suite: Suite
    config: Path
    """The suite's file, from the root."""
    repository: Repository | None = None
    commit: str | None = None
    """For the working tree, the commit that it was checked out from."""
    head: "Revision | None" = None
    """The working tree, where this is another commit."""
    aliased: bool = True
    is_base: bool = False
    """Its results excuse the head's, so its tools are looked at with more suspicion."""
    supplied: Callable[[Case], Path | None] = lambda _: None
    """A finished compile of a case, to use instead of compiling."""
    kept: Callable[[str, Path], bool] = lambda _label, _folder: False
    """Fills a folder with the files that were stored under a label beside this commit's baseline."""

    executions: "dict[CaseKey, Execution]" = field(default_factory=dict)
    toolchains: "dict[str, Toolchain | RegressError]" = field(default_factory=dict)
    inputs: set[Path] = field(default_factory=set)
    """The files that its cases are known to read."""
    tripwires: "dict[str, UnavailableError] | None" = None
    """See `runner/tripwires.py`."""
    lock: threading.RLock = field(default_factory=threading.RLock)
    _source: bytes | None = None
    _root: Path | None = None
    _view: Path | None = None
    _lease: IO[str] | None = None

    @classmethod
    def of_folder(cls, workspace: Workspace, config: Path) -> "Revision":
        """Needs no git, and runs at the path that the user knows."""
        root = config.parent.resolve()
        return cls(workspace, loader.load(config, KINDS), Path(config.name), aliased=False, _root=root)

    @classmethod
    def of_working_tree(cls, workspace: Workspace, config: Path) -> "Revision":
        source, folder = loader.read(config), config.parent.resolve()
        suite = loader.parse(source, str(config), KINDS)
        repository = Repository.around(folder, workspace.environ, workspace.token)
        inside = folder.relative_to(repository.root) / config.name
        return cls(
            workspace, suite, inside, repository, repository.head(), _root=repository.root, _source=source
        )

    @classmethod
    def of_tree_or_folder(cls, workspace: Workspace, config: Path) -> "Revision":
        try:
            return cls.of_working_tree(workspace, config)
        except RegressError:
            return cls.of_folder(workspace, config)

    def suite_at(self, commit: str) -> Suite | None:
        """Raises UsageError where the commit's suite is not valid."""
        data = self.git.read(commit, str(self.config))
        if data is not None and self._source in (data, data[:-1]):  # `read` always ends the last line.
            return self.suite
        return None if data is None else loader.parse(data, f"{commit[:7]}:{self.config}", KINDS)

    def at(self, commit: str, suite: Suite) -> "Revision":
        return Revision(self.workspace, suite, self.config, self.repository, commit, head=self)

    def with_suite(self, suite: Suite) -> "Revision":
        return replace(self, suite=suite, executions={}, toolchains={}, _source=None)

    @property
    def git(self) -> Repository:
        if self.repository is None:
            raise UsageError("This needs a git repository.")
        return self.repository

    @property
    def root(self) -> Path:
        """Another commit is checked out at first use: a stored baseline often makes that needless."""
        if self._root is None:
            with self.lock:
                if self._root is None:
                    tree, self._lease = lease_tree(self.workspace.cache, self.git)
                    check_out(self.git, str(self.commit), tree, self.workspace.cache, clean=True)
                    (tree / self.config.parent).mkdir(parents=True, exist_ok=True)
                    self._root = tree
        return self._root

    @property
    def folder(self) -> Path:
        return self.root / self.config.parent

    @property
    def tripwire_folder(self) -> Path:
        return self.workspace.work / f"tripwires-{key_of(self.commit, self.is_base)[:8]}"

    @property
    def view(self) -> Path:
        """The root, by a path as long as every other revision's: its length shows in sizes and timings."""
        if self._view is None:
            link = self.workspace.cache.root / "at" / key_of(self.root)[:16]
            if self.aliased:
                link.parent.mkdir(exist_ok=True)
                with suppress(FileExistsError):
                    link.symlink_to(self.root)
            self._view = link if self.aliased else self.root
        return self._view

    @property
    def environ(self) -> dict[str, str]:
        """The user's, with paths into the working tree turned to this revision where it has them."""
        return self.moved(self.workspace.environ, self.root) | {"PWD": str(self.view / self.config.parent)}

    def moved(self, environ: Mapping[str, str], root: Path) -> dict[str, str]:
        working_tree = (self.head or self).root

        def move(path: str) -> str:
            if not Path(path).is_relative_to(working_tree):
                return path
            there = root / Path(path).relative_to(working_tree)
            return str(there) if there.exists() else path

        return dict(environ) | {
            name: os.pathsep.join(map(move, value.split(os.pathsep)))
            for name, value in environ.items()
            if self.head and str(working_tree) in value
        }

    def close(self) -> None:
        """Frees its tree for another commit."""
        if self._lease:
            self._lease.close()
