"""The base never runs with a tool built from the head: that would excuse whatever the head broke."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path

from regress_action.engine.packaged import is_packaged
from regress_action.engine.revision import Revision, UnavailableError
from regress_action.engine.tools import SYSTEM
from regress_action.model.results import Failure
from regress_action.toolchains.preparing import Toolchain

ABSENCE = re.compile(r"no such file|not found|can(not|'t|ld not) (open|find)|no module named", re.IGNORECASE)
_INSTALLED = re.compile(r"(^|/)(\.?(venv|conda|pixi)|site-packages|node_modules)/")
_PINS = "*requirements*.txt", "*pyproject.toml", "*environment*.yml", "*.lock"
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
        if revision.tripwires and part.parent == revision.tripwire_folder:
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


def possible_tool_sources(revision: Revision, head: Revision) -> list[Path]:
    return [file for file in changes_beyond_prose(head, str(revision.commit)) if file not in head.inputs]


def cannot_have_changed_tools(base: Revision, head: Revision) -> bool:
    """Whether the change is only to documents and the suite."""
    workflows = [name for name in head.git.changed_since(str(base.commit)) if name.startswith(".github/")]
    return not workflows and not changes_beyond_prose(head, str(base.commit))


def _check_ages(revision: Revision, head: Revision, parts: list[Path], failed: bool) -> None:
    """Of a tool that is in no tree and no package, only its age tells where it came from."""
    commit, sources = str(revision.commit), possible_tool_sources(revision, head)
    head_failed = any(execution.result.failure for execution in head.executions.values())
    # Where both sides fail, a case's input is suspected too: it may also be the compiler's source.
    changed_at = first_written(changes_beyond_prose(head, commit) if failed and head_failed else sources)
    suspects = [part for part in parts if put_there(part) >= changed_at]
    # A change that only deletes has no time of its own, and a file's can be later than the build from it.
    if sources and (failed or changed_at == math.inf):
        committed_at = head.git.describe(commit).time + 1  # Git's times are whole seconds.
        suspects += [part for part in parts if part.stat().st_mtime >= committed_at]
    if suspects:
        _refuse(revision, suspects[0], "is newer than the change, so it may have been built from it")


def first_written(files: list[Path]) -> float:
    return min((file.stat().st_mtime for file in files if file.exists()), default=math.inf)


def put_there(file: Path) -> float:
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
