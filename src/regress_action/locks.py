"""Locks between processes and between threads, which the kernel frees when their holder dies."""

import fcntl
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def take(file: IO[str] | int, *, wait: bool, shared: bool = False) -> bool:
    """Returns whether it got the lock, which is held until the file is closed."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True


def _opened(path: Path) -> IO[str]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a")


@contextmanager
def locked(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    with _opened(path) as file:
        if not take(file, wait=False):
            on_wait()
            take(file, wait=True)
        yield


def first_free(path_of: Callable[[int], Path]) -> tuple[int, IO[str]]:
    """Takes the lock with the lowest number that nobody holds."""
    for number in itertools.count():
        file = _opened(path_of(number))
        if take(file, wait=False):
            break
        file.close()
    return number, file
