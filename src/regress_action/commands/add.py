"""`regress add`: a command from a bug report, as a case."""

import itertools
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regress_action.commands.base import Options, Outcome
from regress_action.kinds import KINDS
from regress_action.kinds.iree.modules import without
from regress_action.model.errors import UsageError
from regress_action.suite import editing, loader

_MODELS = (".mlir", ".mlirbc", ".onnx")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_TAKE_A_FILE = {"-include", "-imacros", "-T", "-f", "-MF", "-specs", "--config", "--options-file"}
_POSITIONAL = re.compile(r"^-x|whole-archive|(start|end)-group|-B(static|dynamic)")
_COMPILER = re.compile(r"(.*(cc|\+\+|clang|opt|llc|compile|translate)|icp?x)(-[\d.]+)?")
_SHELL_WORDS = {"|", "&&", "||", ";", ">", "<", "2>&1"}


def main(options: Options, name: str, command: Sequence[str], toolchain: str | None) -> Outcome:
    try:
        words = (
            shlex.split(command[0].replace("\\\r\n", " ").replace("\\\n", " "))
            if len(command) == 1
            else list(command)
        )
    except ValueError as error:
        raise UsageError(f"Cannot split the command: {error}.") from None
    words = [word for word in words if word.strip()]
    env = dict(word.split("=", 1) for word in itertools.takewhile(_ASSIGNMENT.match, words))
    words = list(itertools.dropwhile(_ASSIGNMENT.match, words))
    if not words or _SHELL_WORDS & set(words):
        raise UsageError(
            "`regress add` takes one command, with no pipe.", "Write a longer one under `compile` by hand."
        )
    folder = options.config.resolve().parent
    is_iree = Path(words[0]).name == "iree-compile"
    words = [_from(folder, word) for word in words]
    case = _iree_case(words[1:], folder) if is_iree else _command_case(words, folder)
    case |= {"env": env} if env else {}
    if toolchain := toolchain or _toolchain_for(options.config, words[0]):
        case = {"kind": case.pop("kind"), "toolchain": toolchain, **case}
    editing.add_cases(
        options.config, KINDS, {name: case | ({"targets": list(options.targets)} if options.targets else {})}
    )
    trial = options.command_line("run", "-k", name)
    return Outcome(lambda: f"Added {name} to {options.config}. Try it: {trial}")


def _from(folder: Path, word: str) -> str:
    """A suite's paths start at its folder, and the command's at the current one."""
    flag, equals, path = word.rpartition("=")
    if not os.path.isfile(path) or (os.path.isabs(path) and not Path(path).resolve().is_relative_to(folder)):
        return word.replace("${", "$${")
    relative = os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder)
    return (
        flag
        + equals
        + ("./" if "/" in path and "/" not in relative and os.access(path, os.X_OK) else "")
        + relative
    )


def _iree_case(arguments: list[str], folder: Path) -> dict[str, Any]:
    flags = without(arguments, "-o")
    models = [word for word in flags if not word.startswith("-") and word.lower().endswith(_MODELS)]
    models = [
        word for word in models if len(models) == 1 or "=" in flags[flags.index(word) - 1] or word == flags[0]
    ]
    if len(models) != 1:
        raise UsageError(
            "The command must name one .mlir, .mlirbc or .onnx file.", "Write other files as --flag=FILE."
        )
    if "://" not in models[0] and not (folder / models[0]).is_file():
        raise UsageError(f"There is no {models[0]}.", "Save the model in the repository, and give its path.")
    return {"kind": "iree", "model": models[0], "flags": [word for word in flags if word != models[0]]}


def _command_case(words: list[str], folder: Path) -> dict[str, Any]:
    output = ["-o", "${out}/" + Path(words[words.index("-o") + 1]).name] if "-o" in words[:-1] else []
    rest = without(words[1:], "-o")

    def is_flag(index: int) -> bool:
        before = rest[index - 1] if index else ""
        may_take_value = before.startswith("-") and "=" not in before
        is_value = may_take_value and (before in _TAKE_A_FILE or not os.path.isfile(folder / rest[index]))
        stays = _POSITIONAL.search(rest[index]) or before == "-x"
        return not stays and (rest[index].startswith("-") or is_value)

    flags = list(filter(is_flag, range(len(rest))))
    if not _COMPILER.fullmatch(Path(words[0]).name):
        # Those before a script or a subcommand are for the program itself, so only the last run is taken.
        flags = [at for count, at in enumerate(flags, 1) if flags[-1] - at == len(flags) - count]
    # Where the last flag was, since libraries must follow the files that use them.
    place = flags[-1] if flags else len(rest)
    kept = [
        "${flags}" if at == place else word for at, word in enumerate([*rest, ""]) if at not in flags[:-1]
    ]
    compile = [words[0], *filter(None, kept), *output]
    return {"kind": "command", "flags": [rest[index] for index in flags], "compile": compile}


def _toolchain_for(config: Path, program: str) -> str | None:
    """The one that other cases run this program with."""
    if not config.exists():
        return None
    suite, tool = loader.load(config, KINDS), Path(program).name
    for case in suite.cases:
        command = getattr(case.spec, "compile", None) or ["iree-compile"] * (case.spec.kind == "iree")
        if tool in (command.split() if isinstance(command, str) else command):
            return case.spec.toolchain
    offering = [
        name
        for name, spec in suite.toolchains.items()
        if tool == "iree-compile" and "iree" in f"{name} {spec.pip}"
    ]
    return offering[0] if offering else None
