"""What a stage read, and what it left behind: from watching its steps, or else from their words."""

import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from regress_action.cache.digests import ABSENT, FOLDER, SPECIAL
from regress_action.disk import files_under
from regress_action.engine.checkout import Checkout
from regress_action.engine.job import CaseJob
from regress_action.model.keys import key_of
from regress_action.model.steps import Step, Trace, Use
from regress_action.process.guessing import named_paths

_CLOCK_OF_FILE_TIMES = 5  # This is CLOCK_REALTIME_COARSE, which Python does not name.
_WRITES = Use.WRITTEN | Use.APPENDED
_OPENS = _WRITES | Use.OPENED | Use.EXECUTED
_LARGE = 2**28
# Every job or environment writes these anew. What they lead to is an input in its own right.
PLUMBING = re.compile(
    r"/etc/(ld\.so\.cache|hosts|hostname|resolv\.conf|passwd|group|nsswitch\.conf|machine-id|mtab)|(/var)?/run/.*"
    r"|.*/(pyvenv\.cfg|_virtualenv\.(pth|py)|\.git|\.git/.*|\.gitconfig|\.cargo/\.[\w-]*cache[\w-]*)"
)


@dataclass(frozen=True)
class Reads:
    """A path in the checkout is named `./PATH`, so that two checkouts agree. Any other is absolute."""

    states: Mapping[str, str] = field(default_factory=dict)
    """What it found at each path; see `Digests.state`."""
    opened: Sequence[str] = ()
    skimmed: Sequence[str] = ()
    """Large files that it only looked at, which are not read for a digest, and its own files in listings."""
    left: Mapping[str, str] = field(default_factory=dict)
    """The files that it wrote outside the case's own folders, less logs that it only added to."""
    servers: Sequence[str] = ()
    unwatched: str = ""
    """Why it may have read more than this. It is empty where watching saw all."""
    is_steady: bool = True
    """Nothing that it read changed while it ran."""
    is_bound: bool = False
    """Its outputs name the folders that they were made in."""
    rewritten: Sequence[str] = ()
    """The files that it read and then wrote over, such as a test runner's cache."""

    @property
    def files(self) -> dict[str, str]:
        return {
            name: state
            for name, state in self.states.items()
            if state not in (ABSENT, FOLDER, SPECIAL) and name[-1] != "/"
        }


def now() -> int:
    """No file that changes from here on has an earlier time."""
    return time.clock_gettime_ns(_CLOCK_OF_FILE_TIMES)


def path_of(checkout: Checkout, name: str) -> str:
    return f"{checkout.root}{name[1:]}" if name[0] == "." else name


def states_now(checkout: Checkout, names: Iterable[str], skimmed: Collection[str] = ()) -> dict[str, str]:
    """See `Reads.skimmed`."""
    digests, skimmed_paths = checkout.workspace.cache.digests, {path_of(checkout, name) for name in skimmed}
    return {name: digests.state(path_of(checkout, name), skimmed_paths) for name in names}


def reads_of(
    job: CaseJob, steps: Sequence[Step], traces: Sequence[Trace], unwatched: str, started_at: int
) -> Reads:
    checkout, name_of = job.checkout, _namer(job.checkout)
    uses: dict[str, int] = {}

    def add(path: str, use: int) -> None:
        if name := name_of(path):
            uses[name] = uses.get(name, 0) | use

    for seen, use in (item for trace in traces for item in trace.uses.items()):
        add(os.fsdecode(seen), use)
    for program in [name for name, use in uses.items() if use & Use.EXECUTED]:
        add(_interpreter(path_of(checkout, program)), Use.OPENED)
    declared = {name_of(str(file)) for named in job.files.values() for file in files_under(named)} - {""}
    uses |= {name: uses.get(name, 0) | Use.OPENED for name in declared}

    servers = sorted({server for trace in traces for server in trace.servers})
    servers += [
        name
        for name, use in uses.items()
        if use & _OPENS and not use & Use.CREATED and _is_pipe(path_of(checkout, name))
    ]
    unwatched = unwatched or next((trace.gap for trace in traces if trace.gap), "")
    unwatched = unwatched or (f"it talks to a server, at {servers[0]}" if servers else "")
    for path in (path for step in steps if unwatched for path in named_paths(step, job.launch(step))):
        # It may have written any file that it names, which the file's time then shows.
        add(path, Use.WRITTEN if os.path.isfile(path) else Use.OPENED)

    own = _own(checkout, uses, started_at)
    rewritten = {name for name in own if uses[name] & Use.REWRITTEN and not PLUMBING.fullmatch(name)}
    names = [
        name for name in uses if name not in own or name in declared or name[2:] in (checkout.index or ())
    ]
    listed = {name for name in names if uses[name] & Use.LISTED}
    skimmed = [name for name in own if os.path.dirname(name) in listed]
    skimmed += [
        name for name in names if uses[name] == Use.LOOKED_UP and _size(path_of(checkout, name)) > _LARGE
    ]
    states = states_now(checkout, [*names, *(f"{name}/" for name in listed)], skimmed)
    written = (
        Path(path_of(checkout, name)) for name in own - rewritten - {*names} if uses[name] & Use.WRITTEN
    )
    return Reads(
        states
        | dict.fromkeys(rewritten, key_of(started_at)),  # What they held is lost, so no other run's match.
        [name for name in (*names, *rewritten) if uses[name] & _OPENS],
        skimmed,
        states_now(
            checkout, filter(None, (name_of(str(file)) for path in written for file in files_under(path)))
        ),
        servers,
        unwatched,
        not rewritten and _is_steady(checkout, states, own, started_at),
        rewritten=sorted(rewritten),
    )


def of_programs(checkout: Checkout, paths: Iterable[str]) -> Reads:
    return Reads(states_now(checkout, filter(None, map(_namer(checkout), paths))))


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _is_pipe(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)


def _namer(checkout: Checkout) -> Callable[[str], str]:
    """Gives an empty name to what is no input: the kernel's files, bytecode, and our own working folders."""
    workspace = checkout.workspace
    ours = workspace.work, workspace.cache.own / "shared", workspace.cache.own / "bytecode"
    tops = {str(top): "" for folder in ours for top in (folder, folder.resolve())}
    tops |= {
        "/proc": "",
        "/sys": "",
        "/dev": "",
        "/dev/shm": "/dev/shm",
        str(checkout.view): ".",
        str(checkout.root): ".",
    }
    longest_first = sorted(tops, key=len, reverse=True)
    prefixes, resolved = tuple(longest_first), {}

    def name_of(path: str) -> str:
        if path[:1] != "/" or "/__pycache__" in path:
            return ""
        before, dots, after = path.rpartition("/../")
        if dots:  # Through a link, `..` is not the folder that the text suggests.
            if before not in resolved:
                resolved[before] = os.path.realpath(f"{before}/..")
            path = f"{resolved[before]}/{after}"
        path = os.path.normpath(f"/{path.lstrip('/')}")
        for top in longest_first if path.startswith(prefixes) else ():
            if path == top or path.startswith(f"{top}/"):
                return tops[top] and tops[top] + path[len(top) :]
        return path

    return name_of


def _interpreter(program: str) -> str:
    """The kernel opens the program of a `#!` line by itself, unseen."""
    try:
        with open(program, "rb") as file:
            line = file.readline(256)
    except OSError:
        return ""
    return os.fsdecode(next(iter(line[2:].split()), b"")) if line.startswith(b"#!") else ""


def _changed_at(path: str) -> int | None:
    try:
        return max(os.lstat(path).st_ctime_ns, os.stat(path).st_ctime_ns)
    except OSError:
        return None


def _own(checkout: Checkout, uses: Mapping[str, int], started_at: int) -> set[str]:
    """The paths that the stage itself made, changed or removed. Opening a file for writing is not enough."""
    made = tuple(f"{name}/" for name, use in uses.items() if use & Use.CREATED)
    return {
        name
        for name, use in uses.items()
        if name.startswith(made)
        or (_is_log_or_lock(path_of(checkout, name), use))
        or (use & _WRITES and (_changed_at(path_of(checkout, name)) or started_at) >= started_at)
    }


def _is_log_or_lock(path: str, use: int) -> bool:
    is_log = use & Use.APPENDED and not use & Use.OPENED
    return bool(is_log or (use & _WRITES and os.path.isfile(path) and not _size(path)))


def _is_steady(checkout: Checkout, states: Mapping[str, str], own: set[str], started_at: int) -> bool:
    """A file that went or came meanwhile shows in its folder's time, unless the stage wrote there too."""
    folders = {
        os.path.dirname(name)
        for name, state in states.items()
        if name[0] == "." and (state == ABSENT or name[-1] == "/")
    }
    files = [name for name in Reads(states).files if not name.startswith(str(checkout.workspace.cache.root))]
    names = [*files, *(folders - set(map(os.path.dirname, own)))]
    return all((_changed_at(path_of(checkout, name)) or 0) < started_at for name in names)


def was_edited(checkout: Checkout) -> bool:
    """Whether a file of the repository changed during this command, which makes `contents` doubtful."""
    return any(
        (_changed_at(f"{checkout.root}/{name}") or 0) >= checkout.workspace.started_at
        for name in checkout.edited()
    )
