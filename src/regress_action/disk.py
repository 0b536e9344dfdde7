"""Hashing a file, and writing one whole or not at all."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
