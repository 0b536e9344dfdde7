"""A toolchain that comes from the repository: built once for each commit, and kept."""

import os
import platform
import shutil
from collections.abc import Mapping
from pathlib import Path

from regress_action.cache.digests import files_under
from regress_action.cache.entries import key_of, locked, remove
from regress_action.cache.relocation import relocate
from regress_action.engine.revision import Revision, UnavailableError
from regress_action.engine.tools import COMPILER_VARIABLES, shell_line
from regress_action.git.trees import check_out, tree_folder
from regress_action.model.errors import UsageError
from regress_action.model.results import FORMAT, Document, Failure, read
from regress_action.model.steps import Output, Step
from regress_action.process import children
from regress_action.process.failures import failure_of, require_space
from regress_action.progress import say
from regress_action.suite.variables import expand_known

_AREA = "builds"


class BuildError(UnavailableError):
    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(f"{message}: {failure.message}", f"Its log is {failure.log}")
        self.failure = failure


class Built(Document):
    """`build.json`, beside `files/`, which holds the outputs by their paths from the root."""

    format: int = FORMAT
    root: str
    identity: str


def provide(revision: Revision, name: str, environ: Mapping[str, str]) -> str:
    """Puts the toolchain's outputs into the revision's tree. Gives their identity."""
    toolchain = _Builder(revision, name, environ)
    return toolchain.at_other_commit() if revision.head else toolchain.in_working_tree()


def kept_entry(revision: Revision, name: str) -> tuple[str, Path]:
    """The label and folder under which the working tree's outputs are kept for its commit."""
    toolchain = _Builder(revision, name, {})
    return toolchain.label, toolchain.keep(revision.root)


class _Builder:
    def __init__(self, revision: Revision, name: str, environ: Mapping[str, str]) -> None:
        self.revision, self.name, self.environ = revision, name, environ
        self.cache = revision.workspace.cache
        self.spec = spec = revision.suite.toolchains[name]
        self.paths = [Path(os.path.normpath(revision.config.parent / path)) for path in spec.kept_paths]
        self.short = str(revision.commit)[:7]
        recipe = key_of(self.paths, spec.build, spec.pip, platform.machine())
        self.label = f"toolchain-{recipe[:16]}"
        settings = [revision.workspace.environ.get(name) for name in COMPILER_VARIABLES]
        self.key = key_of(revision.commit, recipe, settings, revision.workspace.environment.system_compiler)

    def in_working_tree(self) -> str:
        revision, spec = self.revision, self.spec
        is_commit = bool(spec.build) and self._is_unchanged()
        if spec.build or spec.fetch:
            say(f"Building {self.name}")
            self._must_run(spec.build or spec.fetch, revision.root)
        if missing := self._missing(revision.root):
            raise UsageError(
                f"The toolchain `{self.name}` has no {missing}.",
                "Correct its `path` and `outputs`, or give it a `build` command that makes them.",
            )
        if is_commit:
            self.keep(revision.root)
        return self._identity(revision.root)

    def at_other_commit(self) -> str:
        root = self.revision.root
        if not (self.spec.build or self.spec.fetch) and not self._missing(root):
            return self._identity(root)
        # The second try is for outputs that work only at a path as long as the one they were built at.
        for key, fill in (
            (self.key, self._download_or_build),
            (key_of(self.key, len(str(root))), self._build),
        ):
            entry = self.cache.ensure(_AREA, key, fill)
            built = read(Built, entry / "build.json")
            self._copy(entry / "files", root)
            files = [file for path in self.paths for file in files_under(root / path)]
            used = [f"{built.root}/{path}" for path in self.paths]
            if relocate(files, built.root, str(root), used, self.environ):
                return built.identity
        raise UnavailableError(f"The toolchain `{self.name}` works only where it was built.")

    def keep(self, root: Path) -> Path:
        return self.cache.ensure(_AREA, self.key, lambda entry: self._store(root, entry))

    def _is_unchanged(self) -> bool:
        git = self.revision.repository
        if git is None or git.changed_since(str(self.revision.commit)):
            return False
        made = [
            self.revision.config.parent / Path(path).parts[0] for path in self.spec.kept_paths if path != "."
        ]
        return all(any(Path(file).is_relative_to(folder) for folder in made) for file in git.untracked())

    def _download_or_build(self, entry: Path) -> None:
        if not self.revision.kept(self.label, entry):
            self._build(entry)

    def _build(self, entry: Path) -> None:
        revision, spec = self.revision, self.spec
        if not (spec.build or spec.fetch):
            raise UnavailableError(
                f"The toolchain `{self.name}` cannot be had for {self.short}: it has no `build` command, "
                "and the base must not run with a tool built from the head.",
                "Give it `build` or `fetch`; or store a baseline with `regress record` on the base branch, "
                "with `keep: true` for paired timings.",
            )
        tree = tree_folder(self.cache, revision.git, ("build", revision.config, self.name))
        with locked(tree.with_name("lock"), lambda: say("Waiting for another job's build")):
            orphans = self._remove_orphans(tree)
            check_out(revision.git, str(revision.commit), tree, self.cache, clean=False)
            if not self._fetched(tree):
                if not spec.build:
                    raise UnavailableError(
                        f"`fetch` did not get the toolchain `{self.name}` for {self.short}."
                    )
                say(f"Building {self.name} at {self.short}")
                self._must_run(spec.build, tree)
                if not all(map(os.path.lexists, orphans)):
                    # Either it is gone for good, or the build does not notice that it is missing.
                    say(f"Building {self.name} at {self.short} from clean, as an output may have gone")
                    check_out(revision.git, str(revision.commit), tree, self.cache, clean=True)
                    self._must_run(spec.build, tree)
            if missing := self._missing(tree):
                raise UnavailableError(f"The build of `{self.name}` at {self.short} made no {missing}.")
            self._store(tree, entry)
            if self._marker(tree).exists():
                self._clear(tree)

    def _remove_orphans(self, tree: Path) -> list[Path]:
        """A build leaves what it made of a source that has gone. Such an output has the source's name."""
        if not (tree / ".git/HEAD").exists():
            return []
        before, git = (tree / ".git/HEAD").read_text().strip(), self.revision.git
        options = "--name-only", "--no-renames", "--diff-filter=D", "-z"
        gone = (git.maybe("diff", *options, before, str(self.revision.commit), "--") or "").split("\0")
        stems = {Path(name).name.partition(".")[0] for name in gone if not name.endswith((".md", ".rst"))} - {
            ""
        }
        files = [file for path in self.paths if stems for file in files_under(tree / path)]
        orphans = [
            file
            for file in files
            if file.suffix not in (".o", ".d")
            and {stem := file.name.partition(".")[0], stem.removeprefix("lib")} & stems
        ]
        for file in orphans:
            file.unlink()
        return orphans

    def _fetched(self, tree: Path) -> bool:
        """A build must never take fetched files, whole or not, for its own work of another commit."""
        if self._marker(tree).exists():
            self._clear(tree)
        if not self.spec.fetch:
            return False
        self._clear(tree)
        self._marker(tree).touch()
        if not self._run(self.spec.fetch, tree)[1].status and not self._missing(tree):
            return True
        self._clear(tree)
        return False

    def _marker(self, tree: Path) -> Path:
        return tree.with_name("fetched")

    def _clear(self, tree: Path) -> None:
        for path in self.paths:
            if not self.revision.git.git("ls-tree", str(self.revision.commit), "--", str(path)):
                remove(tree / path)
        self._marker(tree).unlink(missing_ok=True)

    def _run(self, command: str | list[str], root: Path) -> tuple[Step, Output]:
        folder = root / self.revision.config.parent
        variables = {"commit": self.revision.commit or "", "PWD": str(folder)}
        step = Step.shell(command) if isinstance(command, str) else Step(expand_known(command, variables))
        environ = self.revision.moved(self.environ, root) | variables
        launch = children.Launch(step.argv, environ, str(folder), self.spec.timeout)
        return step, children.run(launch)

    def _must_run(self, command: str | list[str] | None, root: Path) -> None:
        step, output = self._run(command or "", root)
        log = self.revision.workspace.records / f"build-{self.key[:8]}.log"
        log.write_text(output.text, "utf-8")
        if output.status:
            failure = failure_of("compile", output, self.spec.timeout)
            require_space(f"The toolchain `{self.name}`", failure, output, str(root), self.environ)
            failure.cause, failure.log, failure.command = "toolchain", str(log), shell_line(step, {})
            at = f" at {self.short}" if self.revision.head else ""
            raise BuildError(f"The toolchain `{self.name}` does not build{at}", failure)

    def _missing(self, root: Path) -> Path | None:
        return next((path for path in self.paths if not (root / path).exists()), None)

    def _identity(self, root: Path) -> str:
        return key_of([self.revision.workspace.digests.of(root / path) for path in self.paths])

    def _store(self, root: Path, entry: Path) -> None:
        self._copy(root, entry / "files")
        built = Built(root=str(root), identity=self._identity(root))
        (entry / "build.json").write_text(built.model_dump_json(), "utf-8")

    def _copy(self, source: Path, destination: Path) -> None:
        for path in self.paths:
            target = destination / path
            if ".." in path.parts:
                raise UsageError(
                    f"The toolchain `{self.name}` names {path}, which is outside the repository."
                )
            if path.parts:
                remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if (source / path).is_dir():
                skip = shutil.ignore_patterns(".git")
                shutil.copytree(source / path, target, symlinks=True, ignore=skip, dirs_exist_ok=True)
            else:
                shutil.copy2(source / path, target)
