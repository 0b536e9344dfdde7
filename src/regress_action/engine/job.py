"""The folders, variables, files and tools of a case's compile or run. A kind gets this as its `Job`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from regress_action.engine.checkout import Checkout
from regress_action.engine.environment import TOOL_CACHES
from regress_action.engine.workspace import Workspace
from regress_action.kinds import KINDS
from regress_action.kinds.base import CaseFailedError, SharesCompiles, TensorFile
from regress_action.model.errors import UsageError
from regress_action.model.keys import key_of
from regress_action.model.steps import Step
from regress_action.process.children import Launch, find_program
from regress_action.resources import PROBE_HEADERS
from regress_action.suite import variables as suite_variables
from regress_action.suite.files import FileSpec, TensorSpec
from regress_action.suite.model import Case
from regress_action.suite.values import did_you_mean
from regress_action.toolchains.preparing import Toolchain


class MissingError(CaseFailedError):
    """A tool or a file is absent."""


@dataclass(eq=False)
class CaseJob:
    checkout: Checkout
    case: Case
    tag: str = ""
    """Jobs of one case in one checkout that are in use together need different tags."""
    needed: Mapping[str, Path] = field(default_factory=dict)
    """The output folders of the cases that it needs, by variable."""
    compiled_with: list[str] | None = None
    """For a run, the flags of its compile."""
    files: dict[str, Path] = field(default_factory=dict, init=False)
    """The inputs that the suite or the kind has named so far, by the names that steps know them by."""

    def __post_init__(self) -> None:
        self.workspace: Workspace = self.checkout.workspace
        self.folder = self.checkout.view / self.checkout.config.parent
        self.place = self.workspace.work / key_of(self.checkout.view, self.case.key, self.tag)[:16]
        self.out, self.scratch = self.place / "out", self.place / "scratch"

    @property
    def is_run(self) -> bool:
        return self.compiled_with is not None

    @property
    def toolchain_name(self) -> str | None:
        return (self.is_run and self.case.spec.run_toolchain) or self.case.spec.toolchain

    @property
    def toolchain(self) -> Toolchain:
        return self.checkout.toolchains.get(self.toolchain_name)

    @cached_property
    def flags(self) -> list[str]:
        if self.compiled_with is not None:
            return self.compiled_with
        flags = [
            flag.flag for flag in self.case.spec.flags if not flag.versions or self._takes(flag.versions)
        ]
        known = self._variables([]) if any("${" in flag for flag in flags) else {}
        return [text for flag in flags if (text := self.expand(flag, known))]

    def _takes(self, versions: str) -> bool:
        from packaging.specifiers import SpecifierSet

        if self.toolchain.version is None:
            raise UsageError(f"{self.case.place}: `versions` needs a toolchain that `pip` installs.")
        return SpecifierSet(versions).contains(self.toolchain.version, prereleases=True)

    @cached_property
    def variables(self) -> dict[str, str]:
        return self._variables(self.flags)

    def _variables(self, flags: Sequence[str]) -> dict[str, str]:
        """Each may name those before it."""
        case, spec = self.case, self.case.spec
        is_shared = not self.is_run and isinstance(KINDS[spec.kind], SharesCompiles)
        found = {
            name: value
            for name, value in case.variables.items()
            if not (is_shared and name in case.run_variables)
        }
        found |= {"out": str(self.out), "flags": " ".join(flags), "regress_include": str(PROBE_HEADERS)}
        found |= {name: str(folder) for name, folder in self.needed.items()}
        for name, file in getattr(spec, "files", {}).items():
            found[name] = self.file(file, found)
        for name, value in spec.env.items():
            found[name] = self.expand(value, found)
        if self.is_run and spec.run and spec.kind == "command":
            found |= {f"input_{at}": self.tensor(one, found).path for at, one in enumerate(spec.run.inputs)}
        return found

    @cached_property
    def environ(self) -> dict[str, str]:
        # A compile starts cold each time. The runs of one side share their caches, which the first one warms.
        caches = self.workspace.work / key_of(self.checkout.view)[:16] if self.is_run else self.place
        own = {name: f"{caches}/caches/{name}" for name in TOOL_CACHES}
        return self.toolchain.applied_to(self.checkout.environ) | own | self.variables

    def expand(self, text: str, variables: Mapping[str, str] | None = None) -> str:
        if "${" not in text:
            return text
        variables = self.variables if variables is None else variables
        try:
            return suite_variables.expand(
                text, {**self.toolchain.applied_to(self.checkout.environ), **variables}
            )
        except KeyError as error:
            name = error.args[0]
            raise UsageError(
                f"{self.case.place}: `${{{name}}}` is not set; {did_you_mean(name, variables)}",
                f"For the text itself, write `$${{{name}}}`.",
            ) from None

    def command(self, command: str | Sequence[str]) -> Step:
        if isinstance(command, str):
            return Step.shell(command, self.flags)
        words = [self.flags if word == "${flags}" else [self.expand(word)] for word in command]
        if not any(words):
            raise UsageError(f"{self.case.place}: a command is empty.", "Start its list with the program.")
        return Step([word for some in words for word in some])

    def file(self, spec: FileSpec | str, variables: Mapping[str, str] | None = None) -> str:
        spec = FileSpec.model_construct(file=spec) if isinstance(spec, str) else spec
        if spec.url:
            from regress_action.cache.downloads import fetch

            cache, environ = self.workspace.cache, self.workspace.download_environ
            name = str(fetch(self.expand(spec.url, variables), spec.sha256, cache, environ))
        else:
            name = self.expand(spec.location, variables)
        path = self.folder / name
        if not path.exists():
            raise MissingError(f"no such file: {name}")
        if spec.sha256 and not spec.url and self.workspace.cache.digests.of(path) != spec.sha256:
            raise CaseFailedError(f"{name} does not have the sha256 that the suite gives")
        self.files[name] = path
        return name

    def tensor(self, spec: TensorSpec, variables: Mapping[str, str] | None = None) -> TensorFile:
        from regress_action.kinds.outputs import tensor_files

        if spec.location:
            return tensor_files.checked(str(self.folder / self.file(spec, variables)), spec)
        tensor = tensor_files.made(spec, self.scratch / f"tensor_{key_of(spec.model_dump())[:8]}")
        self.files[tensor.path] = Path(tensor.path)
        return tensor

    def write(self, name: str, content: str) -> str:
        path = self.scratch / name
        path.write_text(content, "utf-8")
        self.files[str(path)] = path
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

    def portable(self, text: str) -> str:
        """Gives the text without the paths that differ between checkouts and machines."""
        checkout = self.checkout
        if not any(str(top) in text for top in (self.workspace.cache.root, checkout.root)):
            return text
        places = {str(path): f"${name}" for name, path in self.needed.items()}
        places |= {str(self.out): "$out", str(self.scratch): "$scratch"}
        for root in (checkout.view, checkout.root):
            places |= {f"{root / checkout.config.parent}/": "./", str(root): "$root"}
        for path, name in places.items():
            text = text.replace(path, name)
        return text
