"""The cache folder: where entries go, who may use them, and their locks."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from regress_action.model.errors import RegressError

UNTRUSTED = "pull-requests"
COMPLETE = ".complete"


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def default_root(environ: Mapping[str, str]) -> Path:
    """Outside the workspace, which a checkout wipes."""
    if environ.get("REGRESS_CACHE"):
        return Path(environ["REGRESS_CACHE"]).absolute()
    parent = environ.get("RUNNER_TOOL_CACHE") or environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(parent) / "regress"


@contextmanager
def locked(path: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """A lock between processes and between threads, which the kernel frees when its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if on_wait:
                on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def emptied(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


class Cache:
    """An entry is the folder `AREA/KEY`. It counts once it holds `.complete`, whose time is its last use.

    A pull request may use what base branches wrote, but writes only under `pull-requests/`.
    """

    def __init__(self, root: Path, trusted: bool = True) -> None:
        self.root = root
        self.own = root if trusted else root / UNTRUSTED
        try:
            self.own.mkdir(parents=True, exist_ok=True)
            # Held to the end of the process: pruning waits until no command is using the cache.
            self.in_use = (root / "in-use.lock").open("a")
        except OSError as error:
            raise RegressError(
                f"Cannot write to the cache at {root}: {error.strerror}.",
                "Set REGRESS_CACHE to a folder that this user can write to.",
            ) from None
        fcntl.flock(self.in_use, fcntl.LOCK_SH)

    def find(self, area: str, key: str) -> Path | None:
        for scope in (self.root, self.own):
            with suppress(FileNotFoundError):
                os.utime(scope / area / key / COMPLETE)
                return scope / area / key
        return None

    def ensure(self, area: str, key: str, fill: Callable[[Path], None], resume: bool = False) -> Path:
        """The entry, which `fill` makes in place where it is absent: once, however many ask at a time.

        With `resume`, `fill` finds what an interrupted one left.
        """
        if entry := self.find(area, key):
            return entry
        with locked(self.own / area / f"{key}.lock"):
            if entry := self.find(area, key):
                return entry
            entry = self.own / area / key
            if not resume:
                remove(entry)
            entry.mkdir(exist_ok=True)
            try:
                fill(entry)
            except BaseException:
                if not resume:
                    shutil.rmtree(entry, ignore_errors=True)
                raise
            (entry / COMPLETE).touch()
            return entry

    def folder(self, area: str, key: str) -> Path:
        """An entry whose content changes. It is never shared between pull requests and base branches."""
        entry = self.own / area / key
        entry.mkdir(parents=True, exist_ok=True)
        (entry / COMPLETE).touch()
        return entry
