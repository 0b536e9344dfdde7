"""A script stands in on PATH for each program that the base must not run.

`provenance.check_tools` sees only the programs that a command or its scripts name.
"""

import os
from contextlib import suppress
from pathlib import Path

from regress_action.engine import provenance
from regress_action.engine.revision import Revision, UnavailableError
from regress_action.engine.tools import SYSTEM
from regress_action.toolchains.preparing import Toolchain

_TRIPWIRE = '#!/bin/sh\nbasename "$0" > "$out/../tripped"\nexit 127\n'


def guarded(revision: Revision, toolchain: Toolchain) -> dict[str, str]:
    """The revision's environment, with the tripwires first on PATH."""
    environ = revision.environ
    if revision.head is None or toolchain.prebuilt:
        return environ
    folder, path = revision.tripwire_folder, environ.get("PATH", os.defpath)
    with revision.lock:
        if revision.tripwires is None:
            revision.tripwires = _suspects(revision, revision.head, path)
            folder.mkdir(exist_ok=True)
            for name in revision.tripwires:
                (folder / name).write_text(_TRIPWIRE)
                (folder / name).chmod(0o755)
    return environ | ({"PATH": f"{folder}{os.pathsep}{path}"} if revision.tripwires else {})


def check(revision: Revision, place: Path) -> None:
    if revision.tripwires and (place / "tripped").exists():
        raise revision.tripwires[(place / "tripped").read_text().rstrip("\n")]


def _suspects(revision: Revision, head: Revision, path: str) -> dict[str, UnavailableError]:
    programs: dict[str, Path] = {}
    for folder in filter(os.path.isabs, path.split(os.pathsep)):
        with suppress(OSError):
            programs = {name: Path(folder, name) for name in os.listdir(folder)} | programs
    changed = provenance.possible_tool_sources(revision, head) if revision.is_base else []
    since = provenance.first_written(changed)
    found = {}
    for name, program in programs.items():
        if SYSTEM.match(str(program)) or not (os.access(program, os.X_OK) and program.is_file()):
            continue
        if program.is_relative_to(head.root) or provenance.put_there(program) >= since:
            try:
                provenance.check_tools(revision, Toolchain(), [program], failed=False)
            except UnavailableError as error:
                found[name] = error
    return found
