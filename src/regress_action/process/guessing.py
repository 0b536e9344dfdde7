"""The files and programs that a step names. Where it cannot be watched, they are all that is known of it."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from regress_action.model.steps import VARIABLE, Step
from regress_action.process import children
from regress_action.process.children import Launch, find_program

_BUILD_TOOLS = {"make", "gmake", "cmake", "ninja", "meson", "cargo"}
_SEPARATORS = re.compile(r"[\s;|&<>()`\"'=,:@]+")
_MAX_SCRIPT_BYTES = 2**16
_MOST_PATHS = 2000


def expanded(text: str, environ: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda found: environ.get(found[1], ""), text)


def _script_words(script: str, environ: Mapping[str, str]) -> list[str]:
    text = expanded(re.sub(r"(?m)(^|\s)#(?!!).*", "", script), environ)
    quoted = [word for pair in re.findall(r"\"([^\"\n]+)\"|'([^'\n]+)'", text) for word in pair]
    return [word for word in _SEPARATORS.split(text.removeprefix("#!")) + quoted if word]


def words_of(step: Step, environ: Mapping[str, str]) -> list[str]:
    """Gives all in a step that may name a program or a file."""
    arguments = step.argv if step.script is None else step.argv[7:]
    words = [piece for argument in arguments for piece in (argument, *re.split("[=,:@]", argument))]
    words += _script_words(step.script, environ) if step.script else []
    return [word for word in dict.fromkeys(words) if 0 < len(word) < 1000]


def named_paths(step: Step, launch: Launch) -> list[str]:
    """Errs on the side of too many: any word counts, also in the scripts that the step names."""
    words = words_of(step, launch.environ)
    if _BUILD_TOOLS.intersection(words):
        words += _script_words("Makefile cc c++ $CC $CXX", launch.environ)
    paths = dict.fromkeys(_paths(words, launch))
    for path in (pending := list(paths)):
        if len(paths) < _MOST_PATHS and os.path.isfile(path) and os.access(path, os.R_OK):
            new = [found for found in dict.fromkeys(_named_by(path, launch)) if found not in paths]
            paths |= dict.fromkeys(new)
            pending += new
    return list(paths)


def _paths(words: Iterable[str], launch: Launch) -> list[str]:
    names = [re.sub(r"^-[IL]", "", word) for word in words if "\0" not in word]
    programs = [find_program(name, launch.environ, launch.cwd) for name in names if "/" not in name]
    files = [os.path.join(launch.cwd, name) for name in names if name[:1] != "-"]
    return [os.path.normpath(path) for path in (*programs, *files) if path]


def _named_by(path: str, launch: Launch) -> list[str]:
    file = Path(path)
    with file.open("rb") as stream:
        start = stream.read(_MAX_SCRIPT_BYTES)
    is_program = os.access(path, os.X_OK)
    found = _packages(file) if is_program else []
    if is_program and start.startswith(b"\x7fELF"):
        return found + _libraries(path, file.stat().st_ctime_ns, launch.environ.get("LD_LIBRARY_PATH", ""))
    text = start.decode(errors="replace")
    if file.suffix == ".sh" or file.name == "Makefile" or re.match(r"#!.*\b(ba|da|z)?sh\b", text):
        words = _script_words(text, launch.environ)
    elif file.suffix == ".py" or text.startswith("#!"):
        words = re.findall(
            r"(?:^#!(?:\S*env )?|[\"'])([\w./+-]+)[\"'\s]", text
        )  # Only a string can name a program.
    else:
        return found
    # A wrapper finds the real program from its own folder, as in "$(dirname "$0")/../libexec/cc".
    beside = [os.path.normpath(f"{file.resolve().parent}/{word}") for word in words if "/" in word]
    return found + _paths(words, launch) + list(filter(os.path.isfile, beside))


@lru_cache(maxsize=1024)
def _libraries(program: str, _changed_at: int, search_path: str) -> list[str]:
    environ = {"PATH": os.environ.get("PATH", os.defpath), "LD_LIBRARY_PATH": search_path}
    listing = children.run(Launch(["ldd", program], environ, timeout=60)).stdout
    return [os.path.normpath(path) for path in re.findall(r"=> (/.*) \(0x", listing)]


def _packages(program: Path) -> list[str]:
    """A Python program may import any package beside it, and any project that was installed as editable."""
    prefix = program.parent.parent
    if not program.name.startswith("python") and not (prefix / "pyvenv.cfg").exists():
        return []
    records = sorted(prefix.glob("lib/python*/site-packages/*.dist-info/RECORD"))
    origins = [
        file.read_text() for record in records if (file := record.with_name("direct_url.json")).exists()
    ]
    projects = [
        url for text in origins if '"editable"' in text for url in re.findall(r'"file://([^"]+)', text)
    ]
    return [*map(str, records), *map(unquote, projects)]
