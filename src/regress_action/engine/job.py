"""One case at one revision: its folders, variables, files and tools. This is the `Job` that a kind gets."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from regress_action.cache.entries import key_of
from regress_action.engine.revision import Revision
from regress_action.engine.tripwires import guarded
from regress_action.kinds.base import CaseFailedError, TensorFile
from regress_action.model.errors import UsageError
from regress_action.model.steps import Step
from regress_action.process.children import Launch, find_program
from regress_action.resources import PROBE_HEADERS
from regress_action.suite import variables as suite_variables
from regress_action.suite.files import FileSpec, TensorSpec
from regress_action.suite.model import Case
from regress_action.suite.values import did_you_mean
from regress_action.toolchains.preparing import Toolchain, toolchain_of


class MissingError(CaseFailedError):
    """A tool or a file is absent."""


class CaseJob:
    def __init__(self, revision: Revision, case: Case, tag: str = "") -> None:
        self.revision, self.case, self.workspace = revision, case, revision.workspace
        self.folder = revision.view / revision.config.parent
        self.place = self.workspace.work / key_of(revision.view, case.key, tag)[:16]
        self.out, self.scratch = self.place / "out", self.place / "scratch"
        self.needed: dict[str, Path] = {}
        """The output folders of the cases that it needs, by variable."""
        self.running = False
        self.inputs: dict[str, Path] = {}
        """Of the stage under way, by the name that steps know them by."""
        self.flags: list[str] = []
        self._programs: dict[str, list[Path]] = {}

    def begin(self, *, running: bool) -> None:
        self.running, self.inputs, self._programs = running, {}, {}
        for name in ("variables", "environ"):
            self.__dict__.pop(name, None)
        self.scratch.mkdir(parents=True, exist_ok=True)
        if not running:
            self.flags = self._flags()
            self.variables["flags"] = self.environ["flags"] = " ".join(self.flags)

    @property
    def toolchain_name(self) -> str | None:
        spec = self.case.spec
        return (self.running and spec.run_toolchain) or spec.toolchain

    @property
    def toolchain(self) -> Toolchain:
        return toolchain_of(self.revision, self.toolchain_name)

    @cached_property
    def variables(self) -> dict[str, str]:
        spec = self.case.spec
        found = {**self.case.variables, "out": str(self.out), "flags": " ".join(self.flags)}
        found |= {"regress_include": str(PROBE_HEADERS)} | {name: str(at) for name, at in self.needed.items()}
        # What follows may name what came before.
        self.__dict__["variables"] = found
        for name, file in getattr(spec, "files", {}).items():
            found[name] = self.file(file)
        for name, value in spec.env.items():
            found[name] = self.expand(value)
        if self.running and spec.run and spec.kind == "command":
            found |= {
                f"input_{index}": self.tensor(tensor).path for index, tensor in enumerate(spec.run.inputs)
            }
        return found

    @cached_property
    def environ(self) -> dict[str, str]:
        return self.toolchain.applied_to(guarded(self.revision, self.toolchain)) | self.variables

    def _flags(self) -> list[str]:
        flags = []
        for flag in self.case.spec.flags:
            if flag.versions:
                from packaging.specifiers import SpecifierSet

                if self.toolchain.version is None:
                    raise UsageError(f"{self.case.place}: `versions` needs a toolchain that `pip` installs.")
                if not SpecifierSet(flag.versions).contains(self.toolchain.version, prereleases=True):
                    continue
            flags.append(self.expand(flag.flag))
        return [flag for flag in flags if flag]

    def expand(self, text: str) -> str:
        if "${" not in text:
            return text
        known = self.toolchain.applied_to(self.revision.environ) | self.variables
        try:
            return suite_variables.expand(text, known)
        except KeyError as error:
            name = error.args[0]
            raise UsageError(
                f"{self.case.place}: `${{{name}}}` is not set; {did_you_mean(name, self.variables)}",
                f"For the text itself, write `$${{{name}}}`.",
            ) from None

    def command(self, command: str | Sequence[str]) -> Step:
        if isinstance(command, str):
            return Step.shell(command, self.flags)
        words = [self.flags if word == "${flags}" else [self.expand(word)] for word in command]
        if not any(words):
            raise UsageError(f"{self.case.place}: a command is empty.", "Start its list with the program.")
        return Step([word for some in words for word in some])

    def file(self, spec: FileSpec | str) -> str:
        spec = FileSpec.model_construct(file=spec) if isinstance(spec, str) else spec
        if spec.url:
            from regress_action.cache.downloads import fetch

            cache, environ = self.workspace.cache, self.workspace.download_environ
            name = str(fetch(self.expand(spec.url), spec.sha256, cache, environ))
        else:
            name = self.expand(spec.location)
        path = self.folder / name
        if not path.exists():
            raise MissingError(f"no such file: {name}")
        if spec.sha256 and not spec.url and self.workspace.digests.of(path) != spec.sha256:
            raise CaseFailedError(f"{name} does not have the sha256 that the suite gives")
        self.inputs[name] = path
        self.revision.inputs.add(path.resolve())
        return name

    def tensor(self, spec: TensorSpec) -> TensorFile:
        from regress_action.kinds.outputs import tensor_files

        if spec.location:
            return tensor_files.checked(str(self.folder / self.file(spec)), spec)
        tensor = tensor_files.made(spec, self.scratch / f"tensor_{key_of(spec.model_dump())[:8]}")
        self.inputs[tensor.path] = Path(tensor.path)
        return tensor

    def write(self, name: str, content: str) -> str:
        path = self.scratch / name
        path.write_text(content, "utf-8")
        self.inputs[str(path)] = path
        return str(path)

    def tool(self, name: str) -> str:
        path = find_program(name, self.environ, str(self.folder))
        if path is None:
            where = f"in the toolchain `{self.toolchain_name}` or " if self.toolchain_name else ""
            raise MissingError(f"{name} is not {where}on PATH")
        return os.path.abspath(path)

    def cache_folder(self, name: str) -> Path:
        return self.workspace.cache.folder("shared", key_of(name))

    def launch(self, step: Step, variables: Mapping[str, str] | None = None) -> Launch:
        environ = {**self.environ, **(variables or {}), **step.variables}
        cwd = str(self.folder / step.cwd) if step.cwd else str(self.folder)
        return Launch(step.argv, environ | {"PWD": cwd}, cwd, self.case.spec.timeout, step.stdin)

    def programs(self, step: Step) -> list[Path]:
        if repr(step) not in self._programs:
            self._programs[repr(step)] = self.workspace.tools.programs(step, self.launch(step))
        return self._programs[repr(step)]

    def portable(self, text: str) -> str:
        """The text without the paths that differ between revisions, runs and machines."""
        if not any(str(top) in text for top in (self.workspace.cache.root, self.revision.root)):
            return text
        places = {str(path): f"${name}" for name, path in self.needed.items()}
        places |= {str(self.out): "$out", str(self.scratch): "$scratch"}
        for root in (self.revision.view, self.revision.root):
            places |= {f"{root / self.revision.config.parent}/": "./", str(root): "$root"}
        for path, name in places.items():
            text = text.replace(path, name)
        return text
