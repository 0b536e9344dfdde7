"""Baselines as files in one folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regress_action.baselines.store import (
    DamagedError,
    Entry,
    entry_for,
    is_entry_name,
    is_intact,
    oldest_first,
)
from regress_action.disk import staged
from regress_action.model.errors import RegressError


class FolderStore:
    look_ups = 0

    def __init__(self, path: Path) -> None:
        self.path = path

    def describe(self) -> str:
        return f"the folder {self.path}"

    def put(self, name: str, file: Path) -> None:
        entry = entry_for(name, file)
        stored = self.path / name
        with self._explaining(f"store {name} in"):
            if stored.exists() and is_intact(entry, stored):
                return
            with staged(stored) as scratch:
                shutil.copyfile(file, scratch)
                with scratch.open("rb+") as stream:
                    os.fsync(stream.fileno())

    def entries(self, commit: str) -> list[Entry]:
        return self._starting_with(f"{commit}.")

    def all_entries(self) -> list[Entry]:
        return self._starting_with("")

    def get(self, entry: Entry, destination: Path) -> None:
        with self._explaining(f"copy {entry.name} from"), staged(destination) as scratch:
            shutil.copyfile(self.path / entry.name, scratch)
            if not is_intact(entry, scratch):
                raise DamagedError(entry, self.describe())

    def _starting_with(self, prefix: str) -> list[Entry]:
        with self._explaining("list"):
            names = sorted(os.listdir(self.path)) if self.path.exists() else []
            found = {n: (self.path / n).stat() for n in names if n.startswith(prefix) and is_entry_name(n)}
        return oldest_first([Entry(name, stat.st_size, stat.st_mtime) for name, stat in found.items()])

    @contextmanager
    def _explaining(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RegressError(
                f"Could not {doing} {self.describe()}: {error}",
                "Check that it is a folder, its permissions, and the free space.",
            ) from error
