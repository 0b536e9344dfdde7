"""Digests of files and folders. A large file is read once, and then known by its inode and times."""

import os
import time
from pathlib import Path

from regress_action.cache.entries import Cache, key_of
from regress_action.disk import sha256_of, staged

_WORTH_REMEMBERING = 2**20
_CLOCK_TICK_NS = 50_000_000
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


class Digests:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._known: dict[tuple[int, ...], str] = {}

    def of(self, path: Path, inside: tuple[Path, ...] = ()) -> str:
        """Follows links, but for one that leads back to a folder on the way to it."""
        if path.is_file():
            return self._file(path)
        if path.is_dir() and not any(folder.is_relative_to(path.resolve()) for folder in inside):
            inside = (*inside, path.resolve())
            return key_of(
                [(str(file.relative_to(path)), self.of(file, inside)) for file in files_under(path)]
            )
        return f"link to {os.readlink(path)}" if path.is_symlink() else "absent"

    def _file(self, path: Path) -> str:
        stat = path.stat()
        identity = stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if identity in self._known:
            return self._known[identity]
        beside = path.with_name(f"{path.name}.sha256")
        is_download = path.is_relative_to(self._cache.root) and path.parent.parent.name == "downloads"
        if is_download and beside.exists():
            return beside.read_text().strip()
        # Within one tick of the clock, a file could change again and keep its times.
        if time.time_ns() - stat.st_ctime_ns < _CLOCK_TICK_NS:
            return sha256_of(path)
        digest = self._remembered(path, identity) if stat.st_size >= _WORTH_REMEMBERING else sha256_of(path)
        self._known[identity] = digest
        return digest

    def _remembered(self, path: Path, identity: tuple[int, ...]) -> str:
        notes = [scope / "digests" / key_of(identity) for scope in (self._cache.root, self._cache.own)]
        for note in notes:
            if note.exists():
                return note.read_text().strip()
        digest = sha256_of(path)
        with staged(notes[-1]) as scratch:
            scratch.write_text(digest)
        return digest
