"""Which programs a step uses, with all that they load: a compiler is its bytes, not its version."""

import os
import re
import shlex
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from regress_action.model.steps import Step
from regress_action.process import children
from regress_action.process.children import Launch, find_program
from regress_action.resources import PACKAGE

SYSTEM = re.compile(r"/(usr/(?!local/)|s?bin/|lib(64)?/|nix/store/)")
COMPILER_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")
_GCC = re.compile(r"(.*-)?(gcc|g\+\+)(-[\d.]+)?")
_BUILD_TOOLS = {"make", "gmake", "cmake", "ninja", "meson"}
_VARIABLE = re.compile(r"\$[{(]?([A-Za-z_]\w*)[})]?")
_SEPARATORS = re.compile(r"[\s;|&<>()`\"'=,:@]+")
_WRITES = re.compile(r"""(?:>\s*|(?:\btee(?:\s+-a)?|\s-o)\s+)(?:(["'])(.+?)\1|([^\s"';|&<>()]+))""")
_MAX_SCRIPT_BYTES = 2**16
_SCRIPT_SUFFIXES = (".sh", ".py")
_MOST_PROGRAMS = 200


def variables_in(script: str) -> set[str]:
    return set(_VARIABLE.findall(script))


def _script_words(script: str, environ: Mapping[str, str]) -> list[str]:
    text = _VARIABLE.sub(lambda found: environ.get(found[1], ""), re.sub(r"(?m)(^|\s)#(?!!).*", "", script))
    quoted = [word for pair in re.findall(r"\"([^\"\n]+)\"|'([^'\n]+)'", text) for word in pair]
    return [word for word in _SEPARATORS.split(text.removeprefix("#!")) + quoted if word]


def words_of(step: Step, environ: Mapping[str, str]) -> list[str]:
    """Everything in a step that may name a program or a file."""
    arguments = step.argv if step.script is None else step.argv[7:]
    words = [piece for argument in arguments for piece in (argument, *re.split("[=,:@]", argument))]
    words += _script_words(step.script, environ) if step.script else []
    return list(dict.fromkeys(word for word in words if word and len(word) < 1000 and word[0] != "-"))


def written_by(step: Step, environ: Mapping[str, str]) -> list[str]:
    """The files that a step plainly writes, such as its log."""
    text = _VARIABLE.sub(lambda found: environ.get(found[1], ""), step.script or shlex.join(step.argv))
    return [match[2] or match[3] for match in _WRITES.finditer(text)]


def environment_of(program: Path) -> Path | None:
    """The virtual environment that a program was installed into."""
    return program.parent.parent if (program.parent.parent / "pyvenv.cfg").exists() else None


class Tools:
    def __init__(self) -> None:
        self._parts: dict[tuple[object, ...], list[Path]] = {}
        self._lock = threading.RLock()

    def programs(self, step: Step, launch: Launch, every_target: bool = True) -> list[Path]:
        """A guess that errs on the side of too many: any word that names a program counts.

        Without `every_target`, a Makefile adds only those that it names by their path.
        """
        words = words_of(step, launch.environ)
        if _BUILD_TOOLS.intersection(words):
            words += _script_words("cc c++ $CC $CXX", launch.environ)
            recipes = self._words_in(Path(launch.cwd, "Makefile"), launch.environ)
            words += [word for word in recipes if every_target or "/" in word]
        found = self._resolved(words, launch)
        for program in found:
            if len(found) < _MOST_PROGRAMS:
                found += [called for called in self._called_by(program, launch) if called not in found]
        return found

    def _called_by(self, script: Path, launch: Launch) -> list[Path]:
        is_script = _start_of(script) == b"#!" or script.suffix in _SCRIPT_SUFFIXES
        if not is_script or environment_of(script) or script.is_relative_to(PACKAGE):
            return []
        words = self._words_in(script, launch.environ)
        if SYSTEM.match(str(script)):
            return self._resolved([word for word in words if "/" in word], launch)
        if script.suffix != ".sh" and not any(
            re.fullmatch(r"(.*/)?(ba|da|z)?sh", word) for word in words[:2]
        ):
            # In other languages only a string can name a program.
            strings = re.findall(r"[\"']([\w./+-]+)[\"' ]", _text_of(script))
            words = words[:2] * (_start_of(script) == b"#!") + strings
        # A wrapper finds the real program from its own folder, as in "$(dirname "$0")/../libexec/cc".
        beside = [os.path.normpath(f"{os.path.dirname(os.path.realpath(script))}/{word}") for word in words]
        return self._resolved(words + [path for path in beside if not SYSTEM.match(path)], launch)

    def parts(self, program: Path, launch: Launch) -> list[Path]:
        """The program, its libraries, and what a compiler's driver starts."""
        stat = program.stat()
        key = program, stat.st_ino, stat.st_ctime_ns, launch.environ.get("LD_LIBRARY_PATH")
        with self._lock:
            if key not in self._parts:
                self._parts[key] = [program]
                self._parts[key] = self._find_parts(program.resolve(), launch) + _packages(program)
            return self._parts[key]

    def _find_parts(self, program: Path, launch: Launch) -> list[Path]:
        if _start_of(program) != b"\x7fE":
            return [program]
        listing = _ask(["ldd", str(program)], launch)
        parts = [program, *(Path(path).resolve() for path in re.findall(r"=> (/.*) \(0x", listing))]
        helpers = []
        if _GCC.fullmatch(program.name):
            passes = "cc1", "cc1plus", "as", "ld"
            helpers = [_ask([str(program), f"-print-prog-name={name}"], launch).strip() for name in passes]
        elif program.name == "nvcc":
            helpers = [str(program.parent / "ptxas"), str(program.parent / "../nvvm/bin/cicc"), "gcc"]
        return parts + [
            part for helper in self._resolved(helpers, launch) for part in self.parts(helper, launch)
        ]

    def _resolved(self, words: Iterable[str], launch: Launch) -> list[Path]:
        paths = (
            ("/" not in word and "=" not in word and find_program(word, launch.environ, launch.cwd))
            or (("/" in word or word.endswith(_SCRIPT_SUFFIXES)) and os.path.join(launch.cwd, word))
            for word in dict.fromkeys(words)
        )
        return [
            Path(path)
            for path in dict.fromkeys(paths)
            if path and os.path.isfile(path) and (path.endswith(_SCRIPT_SUFFIXES) or os.access(path, os.X_OK))
        ]

    def _words_in(self, script: Path, environ: Mapping[str, str]) -> list[str]:
        return _script_words(_text_of(script), environ)


def _text_of(script: Path) -> str:
    is_short = script.is_file() and script.stat().st_size <= _MAX_SCRIPT_BYTES
    return script.read_text(errors="replace") if is_short and os.access(script, os.R_OK) else ""


def _packages(program: Path) -> list[Path]:
    """A Python program is also every package installed beside it; RECORD holds their digests."""
    if not environment_of(program) and not program.name.startswith("python"):
        return []
    return sorted(program.parent.parent.glob("lib/python*/site-packages/*.dist-info/RECORD"))


def _start_of(program: Path) -> bytes:
    if not os.access(program, os.R_OK):
        return b""
    with program.open("rb") as file:
        return file.read(2)


def _ask(argv: list[str], launch: Launch) -> str:
    return children.run(Launch(argv, launch.environ, launch.cwd, timeout=60)).stdout


def shell_line(step: Step, variables: Mapping[str, str]) -> str:
    """The step as one would type it."""
    named = variables_in(step.script or "")
    settings = {name: value for name, value in variables.items() if name in named} | dict(step.variables)
    line = " ".join(
        [*(f"{name}={shlex.quote(value)}" for name, value in settings.items()), shlex.join(step.argv)]
    )
    line += f" < {shlex.quote(step.stdin)}" if step.stdin else ""
    return f"(cd {shlex.quote(step.cwd)} && {line})" if step.cwd else line
