"""A toolchain pinned with `pip`, in a cached environment of its own."""

import glob
import json
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from regress_action.cache.digests import Digests
from regress_action.cache.entries import Cache
from regress_action.git.repository import Repository
from regress_action.model.errors import RegressError
from regress_action.model.keys import key_of
from regress_action.process import children
from regress_action.progress import say
from regress_action.suite.schema import ToolchainSpec

_VIRTUALENV = [sys.executable, "-I", "-m", "virtualenv", "--quiet", "--no-seed"]
_PIP = [sys.executable, "-I", "-m", "pip", "--disable-pip-version-check", "--no-input"]


class InstallError(RegressError):
    pass


def arguments_of(spec: ToolchainSpec) -> list[str]:
    """Never editable: the environment must stay what it was when the tree moves on."""
    words = [word for item in spec.pip for word in (shlex.split(item) if item.startswith("-") else [item])]
    return [*(["--no-deps"] if spec.no_deps else []), *(w for w in words if w not in ("-e", "--editable"))]


def requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def install(
    name: str, spec: ToolchainSpec, folder: Path, cache: Cache, job_environ: Mapping[str, str]
) -> Path:
    """Gives the environment's folder."""
    arguments = arguments_of(spec)
    own_version = "{}.{}".format(*sys.version_info)
    python = spec.python if spec.python not in (None, own_version) else os.path.realpath(sys.executable)
    key = key_of(
        arguments, python, platform.machine(), _local_inputs(arguments, folder, cache.digests, job_environ)
    )

    def fill(entry: Path) -> None:
        say(f"Installing {name}: {' '.join(spec.pip)}")
        place, environ = entry.resolve() / "env", _with_other_pythons(job_environ)
        # virtualenv, as Debian's Python comes without the module that `venv` needs for pip.
        create = [*_VIRTUALENV, "-p", str(python), str(place)]
        # Most of a large package is never imported, so Python compiles as it goes, where it is allowed to.
        bytecode = "--compile" if environ.get("PYTHONDONTWRITEBYTECODE") else "--no-compile"
        add = [*_PIP, "--python", str(place / "bin/python"), "install", "--quiet", bytecode, *arguments]
        remedies = (
            f"Install Python {spec.python}, and put it on PATH.",
            "Check `pip` in the suite, and the network.",
        )
        for argv, remedy in zip((create, add), remedies, strict=True):
            output = children.run(children.Launch(argv, environ, str(folder), spec.timeout))
            if output.status:
                ending = "\n".join(output.text.strip().splitlines()[-6:])
                raise InstallError(f"The toolchain `{name}` would not install:\n{ending[-1500:]}", remedy)

    entry = cache.ensure("pip", key, fill)
    if not (entry / "env/bin/python").exists():  # The Python that it was made with has gone.
        shutil.rmtree(entry)
        entry = cache.ensure("pip", key, fill)
    return entry.resolve() / "env"


def _local_inputs(
    arguments: list[str], folder: Path, digests: Digests, environ: Mapping[str, str], depth: int = 0
) -> list[object]:
    """Digests the files and projects that the arguments name. What git ignores is left from a build."""
    found: list[object] = []
    for word in arguments:
        path = folder / re.sub(r"^--[\w-]+=|\[.*\]$", "", word)
        if os.path.isfile(path):
            found.append(digests.of(path))
            if path.suffix in (".txt", ".in") and depth < 5:
                words = re.sub(r"#.*", "", path.read_text(errors="replace")).split()
                found += _local_inputs(words, path.parent, digests, environ, depth + 1)
        elif os.path.isdir(path) and (word.startswith(".") or "/" in word):
            names = Repository(path, environ).maybe(
                "ls-files", "-z", "--cached", "--others", "--exclude-standard"
            )
            found.append(
                {name: digests.of(path / name) for name in names.split("\0")[:-1]}
                if names
                else digests.of(path)
            )
    return found


def _with_other_pythons(environ: Mapping[str, str]) -> dict[str, str]:
    """pyenv and setup-python keep the versions that are not selected off PATH."""
    pyenv = environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv")
    patterns = f"{pyenv}/versions/*/bin", f"{environ.get('RUNNER_TOOL_CACHE', '/nonexistent')}/Python/*/*/bin"
    folders = [folder for pattern in patterns for folder in sorted(glob.glob(pattern), reverse=True)]
    kept = {name: value for name, value in environ.items() if name != "PYTHONPATH"}
    return kept | {"PATH": os.pathsep.join([environ.get("PATH", os.defpath), *folders])}


def installed(environment: Path) -> dict[str, str]:
    folders = environment.glob("lib/python*/site-packages/*.dist-info")
    pairs = (folder.name.removesuffix(".dist-info").rpartition("-") for folder in folders)
    return {canonicalize_name(name): version for name, _, version in pairs}


def main_package(spec: ToolchainSpec, packages: Mapping[str, str]) -> str | None:
    """The first that `pip` names. Its version is the toolchain's."""
    names = (canonicalize_name(found.name) for found in map(requirement, spec.pip) if found)
    return next((name for name in names if name in packages), None)


def releases(spec: ToolchainSpec, package: str, pre: bool, environ: Mapping[str, str]) -> list[Version]:
    """Oldest first, from the index that pip is set up to use."""
    options = [
        word
        for item in spec.pip
        if re.match(r"-(i|f|-[\w-]*(index|links))", item)
        for word in shlex.split(item)
    ]
    options += ["--pre"] * pre + ([f"--python-version={spec.python}"] if spec.python else [])
    argv = [*_PIP, "index", "versions", "--json", *options, package]
    output = children.run(children.Launch(argv, environ, os.getcwd()))
    if output.status:
        problem = output.stderr.strip()[-500:]
        raise RegressError(f"Could not list the releases of {package}: {problem}", "Check the network.")
    return sorted(map(Version, json.loads(output.stdout)["versions"]))
