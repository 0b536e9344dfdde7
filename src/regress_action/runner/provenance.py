"""The base never runs with a tool built from the head: that would excuse whatever the head broke."""

import re
from collections.abc import Iterable
from pathlib import Path

from regress_action.results import Failure
from regress_action.runner.revision import Revision, UnavailableError
from regress_action.runner.toolchains import Toolchain
from regress_action.runner.tools import environment_of

_SYSTEM = re.compile(r"/(usr/(?!local/)|s?bin/|lib(64)?/|nix/store/)")
_PROSE = re.compile(r".*\.(md|rst|adoc)|(.*/)?(LICENSE|README|NOTICE|\.gitignore)|\.github/.*", re.IGNORECASE)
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
        if part.is_relative_to(revision.workspace.cache.root.resolve()) or _SYSTEM.match(str(part)):
            continue
        if toolchain.environment and part.is_relative_to(toolchain.environment):
            continue
        if part.name == "RECORD":
            origin = part.with_name("direct_url.json")
            if origin.exists() and re.search(re.escape(head.root.as_uri()) + '["/]', origin.read_text()):
                _refuse(revision, part.parent, "was installed from the working tree")
        elif environment_of(part) or re.match(r"(lib)?python", part.name):
            continue
        elif part.is_relative_to(head.root):
            _refuse(revision, part, "is in the working tree")
        else:
            outside.append(part)
    if outside and revision.is_base:
        _check_ages(revision, head, outside, failed)


def _check_ages(revision: Revision, head: Revision, parts: list[Path], failed: bool) -> None:
    commit = str(revision.commit)
    changed = [file for file in changes_beyond_prose(head, commit) if file not in head.inputs]
    if not changed:
        return
    times = [file.stat().st_mtime for file in changed if file.exists()]
    if failed or not times:
        times.append(head.git.describe(commit).time)
    for part in parts:
        if part.stat().st_mtime >= min(times) and not _came_from_an_index(part):
            _refuse(revision, part, "is newer than the change, so it may have been built from it")


def _came_from_an_index(program: Path) -> bool:
    records = program.parent.parent.glob("lib/python*/*-packages/*.dist-info/RECORD")
    return any(
        f"/bin/{program.name}," in record.read_text() and not record.with_name("direct_url.json").exists()
        for record in records
    )


def check_failure(revision: Revision, failure: Failure, words: Iterable[str]) -> None:
    """Another commit's failure says nothing where it lacks a file that only the working tree was given."""
    head = revision.head
    if head is None:
        return
    for word in words:
        if word.startswith("/") or word not in f"{failure.message} {failure.excerpt}":
            continue
        here, there = head.folder / word, revision.folder / word
        if here.is_file() and not there.exists() and head.git.ignores(here):
            raise UnavailableError(
                f"{str(revision.commit)[:7]} cannot run here: it needs {word}, which is not in git.",
                "Commit it, give it by URL or by an absolute path, or make it in a toolchain's `build`; "
                "or store a baseline with `regress record` on the base branch.",
            )


def _refuse(revision: Revision, tool: Path, reason: str) -> None:
    short = str(revision.commit)[:7]
    raise UnavailableError(
        f"{short} must not run with a tool built from the head, and {tool} {reason}.", _REMEDY
    )
