"""A suite with the files that it runs on: the working tree, or a commit in a tree of our own."""

import os
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from regress_action import masking
from regress_action.disk import remove
from regress_action.engine.past_folder import PastFolder
from regress_action.engine.workspace import Workspace
from regress_action.git.checking_out import check_out, lease_tree
from regress_action.git.repository import Repository
from regress_action.git.tree import Tree
from regress_action.kinds import KINDS
from regress_action.model.errors import RegressError
from regress_action.model.keys import key_of
from regress_action.model.paths import defines_the_job, is_document
from regress_action.model.results import Environment
from regress_action.suite import loader
from regress_action.suite.model import Suite
from regress_action.toolchains.building import Restore
from regress_action.toolchains.preparing import Toolchains


def nothing_stored(_label: str, _folder: Path) -> bool:
    return False


@dataclass(frozen=True, eq=False, kw_only=True)
class Checkout(Tree):
    workspace: Workspace
    suite: Suite
    view: Path
    """The root, by a path as long as every other checkout's, since its length shows in sizes and timings."""
    bytecode: Path | None = None
    """Where Python keeps bytecode, in place of the `__pycache__` folders of a tree that already has some."""
    restore: Restore = nothing_stored
    lease: IO[str] | None = None

    def __post_init__(self) -> None:
        suite = self.suite
        masking.learn(self.workspace.download_environ, suite.secrets, suite.text)
        given = [
            *(target.vars for target in suite.targets.values()),
            *(case.spec.env for case in suite.cases),
        ]
        for name, value in {item for variables in given for item in variables.items() if "${" not in item[1]}:
            masking.learn({name: value}, suite.secrets)
        for root in (self.root, self.view) if self.bytecode else ():
            remove(
                Path(f"{self.bytecode}{root}")
            )  # Python misses an edit that keeps a file's size and second.

    @classmethod
    def of_folder(cls, workspace: Workspace, config: Path) -> "Checkout":
        """This needs no git, and runs at the path that the user knows."""
        root, suite = config.parent.resolve(), loader.load(config, KINDS)
        return cls(root, Path(config.name), workspace.environ, workspace=workspace, suite=suite, view=root)

    @classmethod
    def of_working_tree(cls, workspace: Workspace, config: Path) -> "Checkout":
        suite, folder = loader.load(config, KINDS), config.parent.resolve()
        git = Repository.around(folder, workspace.environ, workspace.token)
        has_bytecode = "__pycache__/" in git.git("ls-files", "--others", "--directory")
        return cls(
            git.root,
            folder.relative_to(git.root) / config.name,
            workspace.environ,
            git,
            git.head(),
            workspace=workspace,
            suite=suite,
            view=_view_of(git.root, workspace),
            bytecode=workspace.cache.folder("bytecode", key_of()) if has_bytecode else None,
        )

    @classmethod
    def of_tree_or_folder(cls, workspace: Workspace, config: Path) -> "Checkout":
        try:
            return cls.of_working_tree(workspace, config)
        except RegressError:
            return cls.of_folder(workspace, config)

    def suite_at(self, commit: str, config: Path | None = None) -> Suite | None:
        """Raises UsageError where the commit's suite is not valid."""
        config = config or self.config
        data = self.git.read(commit, str(config))
        if self.suite.is_one_file and data == loader.read(self.root / self.config):
            return self.suite
        with ExitStack() as stack:

            def checked_out() -> Path:
                return stack.enter_context(closing(self.at(commit, self.suite, config=config))).root

            folder = PastFolder(self.working_tree or self, commit, config.parent, checked_out)
            data = data and folder.committed(config.name)  # The suite itself may be a link.
            return None if data is None else loader.parse(data, f"{commit[:7]}:{config}", KINDS, folder)

    def at(
        self, commit: str, suite: Suite, restore: Restore = nothing_stored, config: Path | None = None
    ) -> "Checkout":
        """Checks another commit out, in a tree of the cache."""
        root, lease = lease_tree(self.workspace.cache, self.git)
        check_out(self.git, commit, root, self.workspace.cache, clean=True)
        config = config or self.config
        (root / config.parent).mkdir(parents=True, exist_ok=True)
        view, working_tree = _view_of(root, self.workspace), self.working_tree or self
        return replace(
            self,
            root=root,
            config=config,
            commit=commit,
            working_tree=working_tree,
            suite=suite,
            view=view,
            restore=restore,
            lease=lease,
        )

    def close(self) -> None:
        """Frees its tree for another commit."""
        if self.lease:
            self.lease.close()

    @cached_property
    def toolchains(self) -> Toolchains:
        return Toolchains(
            self, self.view / self.config.parent, self.suite.toolchains, self.workspace.cache, self.restore
        )

    @cached_property
    def environ(self) -> dict[str, str]:
        """The job's variables, as this checkout's steps get them."""
        environ = self.moved(self.job_environ) | {"PWD": str(self.view / self.config.parent)}
        if self.bytecode:
            environ |= {"PYTHONPYCACHEPREFIX": str(self.bytecode), "PYTHONDONTWRITEBYTECODE": ""}
        return environ

    @cached_property
    def environment(self) -> Environment:
        return self.workspace.environment((self.working_tree or self).root)

    @cached_property
    def contents(self) -> str | None:
        """A digest of all that git does not ignore, less documents and the suite. It is None outside git."""
        if self.index is None:
            return None
        files = self.index | {
            name: self.workspace.cache.digests.of(self.root / name) for name in self.edited()
        }
        return key_of(
            {
                name: entry
                for name, entry in files.items()
                if not is_document(name) and name != str(self.config)
            }
        )

    @cached_property
    def job_definition(self) -> str:
        """A digest of the workflows, which can set a variable of any name."""
        tree, digests = self.working_tree or self, self.workspace.cache.digests
        return key_of(
            {name: digests.of(tree.root / name) for name in tree.index or () if defines_the_job(name)}
        )


def _view_of(root: Path, workspace: Workspace) -> Path:
    link = workspace.cache.root / "at" / key_of(root)[:16]
    if not link.is_symlink() or os.readlink(link) != str(root):
        link.parent.mkdir(exist_ok=True)
        remove(link)
        with suppress(FileExistsError):
            link.symlink_to(root)
    return link
