"""A case's `loops`: sets its build up to go through the clang wrapper, which applies them."""

import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from regress_action.disk import staged
from regress_action.kinds.base import Job
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.steps import Step

WRAPPER = Path(__file__).resolve().with_name("clang_wrapper.py")
PASSES = ("unroll", "vectorize", "interleave")
DATA_VARIABLE = "REGRESS_LOOPS_DATA"
NO_CHOICES: dict[str, dict[str, int]] = {"": {}}
"""As a case's `loops`, this builds it through the wrapper with no hint."""
_FOUND = "hinted-loops"
_MISSING_NAMED = 5
# LLVM ignores any other width or interleave count without a word.
_VALID_VALUES: dict[str, Sequence[int]] = {
    "unroll": range(1, 1025),
    "vectorize": (1, 2, 4, 8, 16, 32, 64),
    "interleave": (1, 2, 4, 8, 16),
}
_MAX_VARIABLE_BYTES = 131_000  # Linux allows one variable 128 KiB.
_CLANG = re.compile(r"(?:.+-)?clang(?:\+\+)?(?:-[\d.]+)?")


def wrapped(job: Job, steps: Sequence[Step]) -> list[Step]:
    """The compile's steps, with the case's `loops` in effect."""
    choices = getattr(job.case.spec, "loops", {})
    for loop_id, choice in choices.items():
        for name, amount in choice.items():
            check_values(name, [amount], f"{job.case.place}: loop {loop_id}")
    variables = wrapper_variables(job.cache_folder("clang"), job.environ, job.folder, choices)
    variables["REGRESS_LOOPS_FOUND"] = str(job.scratch / _FOUND)
    return [replace(step, variables={**step.variables, **variables}) for step in steps]


def facts(job: Job) -> dict[str, str]:
    """Follows the compile. Explains the slowdown where an edit has left a choice without its loop."""
    file = job.scratch / _FOUND
    found = set(map(json.loads, file.read_bytes().splitlines())) if file.exists() else set()
    chosen = [loop for loop, choice in getattr(job.case.spec, "loops", {}).items() if choice]
    missing = [loop for loop in chosen if loop not in found]
    if not missing:
        return {"tuned loops": "all found"}
    return {
        "tuned loops": f"{len(missing)} of {len(chosen)} not found: {', '.join(missing[:_MISSING_NAMED])}"
    }


def wrapper_variables(
    folder_for_scripts: Path,
    environ: Mapping[str, str],
    root: Path,
    choices: Mapping[str, Mapping[str, int]],
) -> dict[str, str]:
    """The variables that make a build use the wrapper."""
    encoded = json.dumps({key: dict(choice) for key, choice in choices.items() if choice}, sort_keys=True)
    if len(encoded) > _MAX_VARIABLE_BYTES:
        raise UsageError(
            f"The choices for {len(choices)} loops are more than an environment variable can hold.",
            "Narrow tune.loops with `functions` or `files`.",
        )
    folder = folder_for_scripts.absolute()
    if re.search(r"[\s:]", str(folder)):
        raise RegressError(
            f"CC is split at spaces and PATH at colons, so the clang wrapper cannot be kept in '{folder}'.",
            "Set REGRESS_CACHE to a folder with neither in its path.",
        )
    path = environ.get("PATH", os.defpath)
    scripts = _scripts(folder, *_compilers(environ), path)
    return {
        "CC": str(scripts / "cc"),
        "CXX": str(scripts / "c++"),
        "PATH": f"{scripts}{os.pathsep}{path}",
        "REGRESS_LOOPS": encoded,
        "REGRESS_LOOPS_ROOT": str(root.absolute()),
    }


def _compilers(environ: Mapping[str, str]) -> tuple[list[str], list[str]]:
    path = environ.get("PATH", os.defpath)
    c, cxx = _users_clang(environ, "CC", path), _users_clang(environ, "CXX", path)
    usual = None if c or cxx else shutil.which("cc", path=path)
    if (
        usual
        and not usual.startswith(("/usr/bin/", "/bin/", "/nix/store/"))
        and not (c := _users_clang({"CC": usual}, "CC", path))
    ):
        raise UsageError(
            f"Loop hints need clang, which would take the place of {usual}: that would go untested.",
            "Remove `loops`, or name a clang in the case's `env`, as in `CC: clang`.",
        )
    clang = (c or cxx or [_clang_on(path)])[0]
    return c or [clang, "--driver-mode=gcc"], cxx or [clang, "--driver-mode=g++"]


def _users_clang(environ: Mapping[str, str], variable: str, path: str) -> list[str]:
    """Keeps the options that follow clang, and drops a launcher such as ccache, which cannot see hints."""
    try:
        words = shlex.split(environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"{variable} is not a command: {error}.", "Correct its quoting.") from None
    for index, word in enumerate(words):
        if word.startswith("-"):
            break
        found = shutil.which(word, path=path)
        named_clang = _CLANG.fullmatch(Path(word).name)
        if found and (named_clang or _CLANG.fullmatch(Path(found).resolve().name)):
            return [os.path.abspath(found), *words[index + 1 :]]
        if named_clang:
            raise RegressError(f"{variable} names {word}, which was not found.", "Install it, or unset that.")
    return []


def _clang_on(path: str) -> str:
    numbered = {file.name for folder in path.split(os.pathsep) for file in Path(folder).glob("clang-[0-9]*")}
    versions = [int(name[6:]) for name in numbered if name[6:].isdecimal()]
    for name in ["clang", *(f"clang-{version}" for version in sorted(versions, reverse=True))]:
        if found := shutil.which(name, path=path):
            return os.path.abspath(found)
    raise RegressError("Loop hints need clang, and there is none on PATH.", "Install clang, or set CC to it.")


def _scripts(folder: Path, c: list[str], cxx: list[str], path: str) -> Path:
    """A folder for the front of PATH, since many builds ignore CC and call `cc` or `clang` by name."""
    compilers = {"cc": c, "c++": cxx}
    real = Path(c[0]).resolve()
    version = next((f"-{number}" for number in re.findall(r"(?:clang|llvm)-(\d+)", str(real))), "")
    for name in (f"{driver}{suffix}" for driver in ("clang", "clang++") for suffix in ("", version)):
        if (found := shutil.which(name, path=path)) and Path(found).resolve() == real:
            compilers[name] = [os.path.abspath(found)]
    python = os.path.realpath(
        sys.executable
    )  # Not a virtual environment's, whose packages would count as tools.
    texts = {
        name: f'#!/bin/sh\nexec {shlex.join([python, "-ES", str(WRAPPER), *compiler])} "$@"\n'
        for name, compiler in compilers.items()
    }
    # With the wrapper's code in the name, a cache key that holds CC changes when the wrapper does.
    code = b"".join(file.read_bytes() for file in sorted(WRAPPER.parent.glob("clang_*.py")))
    scripts = folder / hashlib.sha256(json.dumps(texts).encode() + code).hexdigest()[:16]
    for name, text in texts.items():
        if not (scripts / name).exists():
            with staged(scripts / name) as script:
                script.write_bytes(os.fsencode(text))
                script.chmod(0o755)
    return scripts


def check_values(name: str, values: Sequence[int], where: str) -> None:
    if name not in PASSES:
        raise UsageError(f"{where}: there is no pass '{name}'.", f"The passes are {', '.join(PASSES)}.")
    valid = _VALID_VALUES[name]
    for value in values:
        if value not in valid:
            kind = "a whole number" if name == "unroll" else "a power of two"
            raise UsageError(f"{where}: {name} cannot be {value}.", f"Use {kind} from 1 to {valid[-1]}.")
