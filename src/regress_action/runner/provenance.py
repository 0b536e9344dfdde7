"""The base never runs with a tool built from the head: that would excuse whatever the head broke."""

import math
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from regress_action.results import Failure
from regress_action.runner.cache import key_of
from regress_action.runner.packaged import is_packaged
from regress_action.runner.revision import Revision, UnavailableError
from regress_action.runner.toolchains import Toolchain
from regress_action.runner.tools import SYSTEM

ABSENCE = re.compile(r"no such file|not found|can(not|'t|ld not) (open|find)|no module named", re.IGNORECASE)
_INSTALLED = re.compile(r"(^|/)(\.?(venv|conda|pixi)|site-packages|node_modules)/")
_PINS = "*requirements*.txt", "*pyproject.toml", "*environment*.yml", "*.lock"
_TRIPWIRE = '#!/bin/sh\nbasename "$0" > "$out/../tripped"\nexit 127\n'
# Not every .md: compilers keep machine descriptions in them.
_PROSE = re.compile(
    r"(|.*\bdocs?/(.*/)?)[^/]*\.md|.*\.(rst|adoc)|(.*/)?((LICENSE|README|NOTICE|CHANGELOG)(\.\w+)?|\.gitignore)"
    r"|\.github/.*",
    re.IGNORECASE,
)
_REMEDY = (
    "Declare it under `toolchains` with its `build` command, so that each commit gets its own; "
    "or store a baseline with `regress record` on the base branch. "
    "If it is not built from this repository, give the case a toolchain with `prebuilt: true`."
)


def changes_beyond_prose(head: Revision, commit: str) -> list[Path]:
    """The files that differ from a commit, but for documents and the suite."""
    names = head.git.changed_since(commit)
    return [head.root / name for name in names if not _PROSE.fullmatch(name) and Path(name) != head.config]


def check_tools(revision: Revision, toolchain: Toolchain, parts: Iterable[Path], *, failed: bool) -> None:
    """Raises UnavailableError. After a failure, which could pass as `still-broken`, less doubt is enough."""
    head = revision.head
    if head is None or toolchain.prebuilt:
        return
    outside = []
    for part in parts:
        if revision.tripwires and part.parent == _tripwire_folder(revision):
            raise revision.tripwires[part.name]
        if part.is_relative_to(revision.workspace.cache.root.resolve()) or SYSTEM.match(str(part)):
            continue
        if toolchain.environment and part.is_relative_to(toolchain.environment):
            continue
        if part.name == "RECORD":
            origin = part.with_name("direct_url.json")
            if origin.exists() and re.search(re.escape(head.root.as_uri()) + '["/]', origin.read_text()):
                _refuse(revision, part.parent, "was installed from the working tree")
        elif re.match(r"(lib)?python", part.name):
            continue
        elif is_packaged(part):
            if failed and revision.is_base and (pins := _changed_pins(revision, head, part)):
                _refuse(revision, part, f"may have been installed from the head's {pins}")
        elif part.is_relative_to(head.root):
            _refuse(revision, part, "is in the working tree")
        else:
            outside.append(part)
    if outside and revision.is_base:
        _check_ages(revision, head, outside, failed)


def _changed_pins(revision: Revision, head: Revision, tool: Path) -> str | None:
    """A list of requirements in which the change touches a line that names the tool's family."""
    family = re.split(r"[-_.]", tool.name)[0]
    options = "--name-only", f"-G(^|[^a-z]){re.escape(family)}", str(revision.commit)
    return head.git.git("diff", *options, "--", *_PINS).partition("\n")[0] or None


def guarded(revision: Revision, toolchain: Toolchain) -> dict[str, str]:
    """The revision's environment, where a tripwire stands in on PATH for each program that must not run.

    `check_tools` sees only the programs that a command or its scripts name.
    """
    environ = revision.environ
    if revision.head is None or toolchain.prebuilt:
        return environ
    folder, path = _tripwire_folder(revision), environ.get("PATH", os.defpath)
    with revision.lock:
        if revision.tripwires is None:
            revision.tripwires = _suspects(revision, revision.head, path)
            folder.mkdir(exist_ok=True)
            for name in revision.tripwires:
                (folder / name).write_text(_TRIPWIRE)
                (folder / name).chmod(0o755)
    return environ | ({"PATH": f"{folder}{os.pathsep}{path}"} if revision.tripwires else {})


def check_tripwires(revision: Revision, place: Path) -> None:
    if revision.tripwires and (place / "tripped").exists():
        raise revision.tripwires[(place / "tripped").read_text().rstrip("\n")]


def _tripwire_folder(revision: Revision) -> Path:
    return revision.workspace.work / f"tripwires-{key_of(revision.commit, revision.is_base)[:8]}"


def _suspects(revision: Revision, head: Revision, path: str) -> dict[str, UnavailableError]:
    programs: dict[str, Path] = {}
    for folder in filter(os.path.isabs, path.split(os.pathsep)):
        with suppress(OSError):
            programs = {name: Path(folder, name) for name in os.listdir(folder)} | programs
    changed = _changes_that_may_make_tools(revision, head) if revision.is_base else []
    since = _first_written(changed)
    found = {}
    for name, program in programs.items():
        if SYSTEM.match(str(program)) or not (os.access(program, os.X_OK) and program.is_file()):
            continue
        if program.is_relative_to(head.root) or _put_there(program) >= since:
            try:
                check_tools(revision, Toolchain(), [program], failed=False)
            except UnavailableError as error:
                found[name] = error
    return found


def _changes_that_may_make_tools(revision: Revision, head: Revision) -> list[Path]:
    return [file for file in changes_beyond_prose(head, str(revision.commit)) if file not in head.inputs]


def cannot_have_changed_tools(base: Revision, head: Revision) -> bool:
    """Whether the change is only to documents and the suite."""
    workflows = [name for name in head.git.changed_since(str(base.commit)) if name.startswith(".github/")]
    return not workflows and not changes_beyond_prose(head, str(base.commit))


def _check_ages(revision: Revision, head: Revision, parts: list[Path], failed: bool) -> None:
    commit, changed = str(revision.commit), _changes_that_may_make_tools(revision, head)
    # Git's times are whole seconds.
    since_commit = head.git.describe(commit).time + 1 if changed else math.inf
    if failed and any(execution.result.failure for execution in head.executions.values()):
        changed = changes_beyond_prose(head, commit)  # A case's input may be the compiler's source too.
    since_change = _first_written(changed)
    doubts_more = failed or since_change == math.inf
    for part in parts:
        if _put_there(part) >= since_change or (doubts_more and part.stat().st_mtime >= since_commit):
            _refuse(revision, part, "is newer than the change, so it may have been built from it")


def _first_written(files: list[Path]) -> float:
    return min((file.stat().st_mtime for file in files if file.exists()), default=math.inf)


def _put_there(file: Path) -> float:
    """Unpacking or installing keeps the time at which a file was written, but not this one."""
    return file.stat().st_ctime


def check_failure(revision: Revision, failure: Failure, words: Iterable[str]) -> None:
    """Another commit's failure says nothing where it lacks a file that only the working tree was given."""
    head = revision.head
    if head is None:
        return
    said = f"{failure.message} {failure.excerpt}"
    named = [head.folder / word for word in words if not word.startswith("/") and word in said]
    if ABSENCE.search(failure.message) and (names := re.findall(r"[\w+-]+\.[\w.+-]*\w", failure.message)):
        patterns = [f":(glob)**/{name}" for name in names]
        ignored = head.git.git(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *patterns
        )
        named += [head.root / name for name in ignored.split("\0")[:-1] if not _INSTALLED.search(name)]
    for here in named:
        word = os.path.relpath(here, head.folder)
        if here.is_file() and not (revision.folder / word).exists() and head.git.ignores(here):
            raise UnavailableError(
                f"{str(revision.commit)[:7]} cannot run here: it needs {word}, which is not in git.",
                "Commit it, give it by URL or by an absolute path, or list it in a toolchain's `outputs`; "
                "or store a baseline with `regress record` on the base branch.",
            )


def _refuse(revision: Revision, tool: Path, reason: str) -> None:
    short = str(revision.commit)[:7]
    raise UnavailableError(
        f"{short} must not run with a tool built from the head, and {tool} {reason}.", _REMEDY
    )
