"""What a baseline store is. Names carry a digest of their content, so none is ever replaced."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from regress_action.disk import sha256_of
from regress_action.model.errors import RegressError

_NAME = re.compile(r"(?:[0-9a-f]{40}|[0-9a-f]{64})\.[a-z0-9-]{1,150}\.[0-9a-f]{16}\.(?:json|tar)\.gz")


@dataclass(frozen=True)
class Entry:
    """One stored file: `<commit>.<label>.<digest>.<suffix>`."""

    name: str
    size: int
    stored_at: float = 0.0  # seconds since 1970, by the store's clock

    @property
    def commit(self) -> str:
        return self.name.split(".")[0]

    @property
    def label(self) -> str:
        return self.name.split(".")[1]

    @property
    def digest(self) -> str:
        return self.name.split(".")[2]


class DamagedError(RegressError):
    """The stored bytes are not those that the entry's name promises."""

    def __init__(self, entry: Entry, place: str) -> None:
        super().__init__(
            f"The baseline {entry.name} in {place} is damaged.",
            f"Run `regress record` at {entry.commit[:7]} to store it again.",
        )


class Store(Protocol):
    look_ups: int
    """The requests that finding entries has cost so far."""

    def put(self, name: str, file: Path) -> None:
        """Stores the file under a name from `entry_name`. Doing it again repairs a damaged copy."""

    def entries(self, commit: str) -> list[Entry]:
        """The entries of one commit, oldest first."""

    def all_entries(self) -> list[Entry]:
        """Every entry, oldest first."""

    def get(self, entry: Entry, destination: Path) -> None:
        """Writes the verified content, or raises `DamagedError` and writes nothing."""

    def describe(self) -> str:
        """Where the store is, for a message."""


def is_entry_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def entry_name(commit: str, label: str, file: Path, suffix: str) -> str:
    """`label` is 1 to 150 of a-z, 0-9 and `-`; `suffix` is `json.gz` or `tar.gz`."""
    name = f"{commit}.{label}.{sha256_of(file)[:16]}.{suffix}"
    if not is_entry_name(name):
        raise ValueError(f"not an entry's name: {name}")
    return name


def entry_for(name: str, file: Path) -> Entry:
    """The entry that `put` is about to store. A wrong name would read as damage for ever."""
    entry = Entry(name, file.stat().st_size)
    if not (is_entry_name(name) and is_intact(entry, file)):
        raise ValueError(f"{name} is not the name of the content of {file}")
    return entry


def is_intact(entry: Entry, file: Path) -> bool:
    return file.stat().st_size == entry.size and sha256_of(file).startswith(entry.digest)


def oldest_first(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.stored_at)
