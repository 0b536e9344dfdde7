"""Digests of files and folders. A large file is read once, and then known by its inode and times."""

import os
import time
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from regress_action.disk import files_under, sha256_of, staged
from regress_action.model.keys import key_of

ABSENT, FOLDER, SPECIAL = "absent", "folder", "special"
_WORTH_REMEMBERING = 2**20
_CLOCK_TICK_NS = 50_000_000


class Digests:
    def __init__(self, folders: Sequence[Path]) -> None:
        """Notes on large files are looked for in all the folders, and written to the last."""
        self._folders = folders
        self._known: dict[tuple[int, ...], str] = {}

    def of(self, path: Path, inside: tuple[Path, ...] = ()) -> str:
        """Follows links, but for one that leads back to a folder on the way to it."""
        if path.is_file():
            return self._file(path, path.stat())
        if path.is_dir() and not any(folder.is_relative_to(path.resolve()) for folder in inside):
            inside = (*inside, path.resolve())
            return key_of(
                [(str(file.relative_to(path)), self.of(file, inside)) for file in files_under(path)]
            )
        return f"link to {os.readlink(path)}" if path.is_symlink() else ABSENT

    def state(self, path: str, skimmed: Container[str] = ()) -> str:
        """Gives what a program finds at a path. With a slash at its end, that is the folder's listing.

        A path in `skimmed` is left out of listings, and is known by its size and time alone.
        """
        try:
            if path.endswith("/"):
                return key_of(
                    sorted(
                        name
                        for name in set(os.listdir(path)) - {"__pycache__", ".git"}
                        if path + name not in skimmed
                    )
                )
            stat = os.stat(path)
            if S_ISREG(stat.st_mode):
                digest = key_of(stat.st_size, stat.st_mtime_ns) if path in skimmed else self._file(path, stat)
                return digest + "x" * bool(stat.st_mode & 0o100)
            return FOLDER if S_ISDIR(stat.st_mode) else SPECIAL
        except PermissionError:
            return SPECIAL
        except OSError:
            return ABSENT

    def note(self, path: Path, digest: str) -> None:
        """Spares reading a file whose digest was taken while it was written."""
        identity = _identity(path.stat())
        self._known[identity] = digest
        with staged(self._folders[-1] / key_of(identity)) as scratch:
            scratch.write_text(digest)

    def _file(self, path: Path | str, stat: os.stat_result) -> str:
        identity, is_large = _identity(stat), stat.st_size >= _WORTH_REMEMBERING
        for folder in self._folders if is_large and identity not in self._known else ():
            with suppress(OSError, ValueError):
                if len(noted := bytes.fromhex((folder / key_of(identity)).read_text())) == 32:
                    self._known[identity] = noted.hex()
        if identity in self._known:
            return self._known[identity]
        # Within one tick of the clock, a file could change again and keep its times.
        is_settled = time.time_ns() - stat.st_ctime_ns > _CLOCK_TICK_NS
        digest = sha256_of(Path(path))
        if is_settled:
            self._known[identity] = digest
            if is_large and _identity(os.stat(path)) == identity:
                self.note(Path(path), digest)
        return digest


def _identity(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
