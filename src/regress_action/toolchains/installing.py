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
from itertools import pairwise
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from regress_action.cache.digests import Digests
from regress_action.cache.entries import Cache
from regress_action.git.repository import Repository
from regress_action.model.errors import RegressError
from regress_action.model.keys import key_of
from regress_action.model.steps import Output
from regress_action.process import children
from regress_action.progress import say
from regress_action.suite.schema import ToolchainSpec
from regress_action.toolchains.requirements import lines_of

_VIRTUALENV = [sys.executable, "-I", "-m", "virtualenv", "--quiet"]
# Before Python 3.12 every environment has setuptools, so packages such as PyTorch import it without asking.
_SEED = ["--no-pip", "--no-periodic-update"]
_PIP = [sys.executable, "-I", "-m", "pip", "--disable-pip-version-check", "--no-input"]
_NO_WHEEL = re.compile("No matching distribution|not a supported wheel|requires a different Python")
_OLDEST_MINOR = 10
_INCLUDING = "-r", "-c", "--requirement", "--constraint"


class InstallError(RegressError):
    pass


def arguments_of(spec: ToolchainSpec) -> list[str]:
    """Never editable: the environment must stay what it was when the tree moves on."""
    words = [word for item in spec.pip for word in (shlex.split(item) if item.startswith("-") else [item])]
    return [*(["--no-deps"] if spec.no_deps else []), *(w for w in words if w not in ("-e", "--editable"))]


def install(
    name: str, spec: ToolchainSpec, folder: Path, cache: Cache, job_environ: Mapping[str, str]
) -> Path:
    """Gives the environment's folder."""
    arguments = arguments_of(spec)
    own_version = "{}.{}".format(*sys.version_info)
    python = spec.python if spec.python not in (None, own_version) else os.path.realpath(sys.executable)
    # An environment names its own path and its Python's, and a container may see the cache at another.
    setting = python, spec.python, platform.machine(), platform.libc_ver(), (cache.root / "pip").resolve()
    key = key_of(arguments, _SEED, setting, _local_inputs(arguments, folder, cache.digests, job_environ))

    def fill(entry: Path) -> None:
        say(f"Installing {name}: {' '.join(spec.pip)}")
        place, environ = entry.resolve() / "env", _with_other_pythons(job_environ)

        def run(*argv: str) -> Output:
            return children.run(children.Launch(argv, environ, str(folder), spec.timeout))

        def create(version: str) -> Output:
            # virtualenv, as Debian's Python comes without the module that `venv` needs for pip.
            return run(*_VIRTUALENV, *_SEED, "--clear", "-p", version, str(place))

        def add() -> Output:
            # Most of a large package is never imported, so Python compiles as it goes, where it may.
            bytecode = "--compile" if environ.get("PYTHONDONTWRITEBYTECODE") else "--no-compile"
            return run(
                *_PIP, "--python", str(place / "bin/python"), "install", "--quiet", bytecode, *arguments
            )

        if (output := create(str(python))).status:
            raise _failure(name, output, f"Install Python {spec.python}, and put it on PATH.")
        if not (output := add()).status:
            return None
        if not _lacks_a_wheel(output):
            raise _failure(name, output, "Check `pip` in the suite, and the network.")
        for version in [] if spec.python else _other_versions(environ):
            if not create(version).status and not add().status:
                return say(f"{name} has no package for Python {own_version}, so it uses Python {version}")
        raise _failure(
            name,
            output,
            "Check `pip` in the suite, and the network. If a package has no wheel for Python "
            f"{spec.python or own_version}, install a Python that it has one for, and name that in `python`.",
        )

    entry = cache.ensure("pip", key, fill)
    if not (entry / "env/bin/python").exists():  # The Python that it was made with has gone.
        shutil.rmtree(entry)
        entry = cache.ensure("pip", key, fill)
    return entry.resolve() / "env"


def _failure(name: str, output: Output, remedy: str) -> InstallError:
    ending = "\n".join(output.text.strip().splitlines()[-6:])
    return InstallError(f"The toolchain `{name}` would not install:\n{ending[-1500:]}", remedy)


def _lacks_a_wheel(output: Output) -> bool:
    """pip also finds no distribution where it cannot reach the index."""
    return bool(_NO_WHEEL.search(output.text)) and "Retrying" not in output.text


def _other_versions(environ: Mapping[str, str]) -> list[str]:
    """The other Pythons on this machine that are new enough for pip, newest first."""
    names = (file.name for folder in os.get_exec_path(environ) for file in Path(folder).glob("python3.*"))
    minors = {int(match[1]) for name in names if (match := re.fullmatch(r"python3\.(\d+)", name))}
    return [
        f"3.{minor}"
        for minor in sorted(minors - {sys.version_info.minor}, reverse=True)
        if minor >= _OLDEST_MINOR
    ]


def projects_of(spec: ToolchainSpec, folder: Path) -> list[Path]:
    """The folders that it is installed from, as with `pip: [.]`."""
    return [_path_in(word, folder) for word in arguments_of(spec) if _is_project(word, folder)]


def _path_in(word: str, folder: Path) -> Path:
    return folder / re.sub(r"^--[\w-]+=|^-[rc]|\[.*\]$", "", word)


def _is_project(word: str, folder: Path) -> bool:
    return os.path.isdir(_path_in(word, folder)) and (word.startswith(".") or "/" in word)


def _local_inputs(
    arguments: list[str], folder: Path, digests: Digests, environ: Mapping[str, str], depth: int = 0
) -> list[object]:
    """Digests the files and projects that the arguments name. What git ignores is left from a build."""
    found: list[object] = []
    for before, word in pairwise(["", *arguments]):
        path = _path_in(word, folder)
        if os.path.isfile(path):
            found.append(digests.of(path))
            is_included = word.startswith(_INCLUDING) or before in _INCLUDING
            if (is_included or path.suffix in (".txt", ".in")) and depth < 5:
                words = re.sub(r"#.*", "", path.read_text(errors="replace")).split()
                found += _local_inputs(words, path.parent, digests, environ, depth + 1)
        elif _is_project(word, folder):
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


def pins_of(spec: ToolchainSpec, folder: Path, environment: Path) -> list[str]:
    """Gives pip's arguments for the versions that were installed, with no requirement file or password."""
    versions = installed(environment)
    items = [
        line.pinned_to(versions[line.package])
        if (found := line.requirement) and not found.url and line.package in versions
        else re.sub(r"://[^/@\s]+@", "://", line.text)
        for line in lines_of(spec.pip, folder)
        if not (line.is_constraint and line.package) or line.package in versions
    ]
    return arguments_of(spec.model_copy(update={"pip": items}))


def releases(
    spec: ToolchainSpec, package: str, pre: bool, environ: Mapping[str, str], folder: Path
) -> list[Version]:
    """Oldest first, from the index that pip is set up to use."""
    options = [
        word
        for item in spec.pip
        if re.match(r"-(i|f|-[\w-]*(index|links))", item)
        for word in shlex.split(item)
    ]
    options += ["--pre"] * pre + ([f"--python-version={spec.python}"] if spec.python else [])
    argv = [*_PIP, "index", "versions", "--json", *options, package]
    output = children.run(children.Launch(argv, environ, str(folder)))
    if output.status:
        problem = output.stderr.strip()[-500:]
        raise RegressError(f"Could not list the releases of {package}: {problem}", "Check the network.")
    return sorted(map(Version, json.loads(output.stdout)["versions"]))
