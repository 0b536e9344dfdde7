"""Listing, hashing and removing files, and writing one whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NEVER_INPUTS = {".git", "__pycache__"}


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's files and links, in order."""
    if not path.is_dir():
        return [path] if path.exists() else []
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in _NEVER_INPUTS]
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        found += [Path(folder, name) for name in names + links]
    return sorted(found)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def emptied(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


def sha256_of(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A scratch path that becomes the destination, in one step, if the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / destination.name
        try:
            yield scratch
        except OSError as error:
            error.filename = error.filename or str(destination)  # A failed write names no file.
            raise
        os.replace(scratch, destination)
