"""A revision's toolchains, made ready: installed, built, or found."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from regress_action.engine.revision import Revision
from regress_action.model.errors import RegressError
from regress_action.toolchains import building, installing


@dataclass(frozen=True)
class Toolchain:
    description: str = ""
    version: str | None = None
    folders: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    environment: Path | None = None
    """Where `pip` installed it."""
    outputs: tuple[Path, ...] = ()
    identity: str = ""
    """Stands for the bytes of `outputs`, wherever they were moved to."""
    prebuilt: bool = False

    @property
    def packages(self) -> dict[str, str]:
        return installing.installed(self.environment) if self.environment else {}

    def applied_to(self, environ: Mapping[str, str]) -> dict[str, str]:
        changed = dict(environ)
        for name, folders in (("PATH", self.folders), ("LD_LIBRARY_PATH", self.libraries)):
            if folders:
                changed[name] = os.pathsep.join(filter(None, [*folders, environ.get(name)]))
        if self.environment:
            changed["VIRTUAL_ENV"] = str(self.environment)
        return changed


def toolchain_of(revision: Revision, name: str | None) -> Toolchain:
    """Raises BuildError where it does not build, once for each case that asks."""
    if name is None:
        return Toolchain()
    if name not in revision.toolchains:
        with revision.lock:
            if name not in revision.toolchains:
                try:
                    revision.toolchains[name] = _prepare(revision, name)
                except RegressError as error:
                    revision.toolchains[name] = error
    found = revision.toolchains[name]
    if isinstance(found, RegressError):
        raise found
    return found


def _prepare(revision: Revision, name: str) -> Toolchain:
    spec = revision.suite.toolchains[name]
    installed = Toolchain(name)
    if spec.pip:
        environment = installing.install(revision.workspace, name, spec, revision.folder)
        packages = installing.installed(environment)
        package = installing.main_package(spec, packages)
        version = packages[package] if package else None
        description = f"{package} {version}" if package else name
        installed = Toolchain(description, version, (str(environment / "bin"),), environment=environment)
    identity = ""
    if spec.kept_paths:
        identity = building.provide(revision, name, installed.applied_to(revision.workspace.environ))
    folder = revision.view / revision.config.parent
    outputs = [folder / path for path in spec.kept_paths]
    is_built = bool(spec.build or spec.fetch or spec.keep)
    return Toolchain(
        description=f"{name} {identity[:7]}" if identity and not spec.pip else installed.description,
        version=installed.version,
        folders=(*(str(folder / path) for path in spec.path), *installed.folders),
        libraries=_library_folders(outputs) if is_built else (),
        environment=installed.environment,
        outputs=tuple(path.resolve() for path in outputs),
        identity=identity,
        prebuilt=spec.prebuilt,
    )


def _library_folders(outputs: list[Path]) -> tuple[str, ...]:
    """A built program names its libraries by the tree that it was built in, which may be the head's."""
    files = [file for path in outputs for file in (path, *path.glob("*"), *path.glob("*/*"))]
    return tuple(dict.fromkeys(str(file.parent) for file in sorted(files) if file.match("lib*.so*")))
