"""The files around a suite, for `include` and for a matrix of files: on disk, or as a commit has them."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from regress_action.suite.syntax import MAX_BYTES

_PIECES = {"**/": r"(?:[^/.][^/]*/)*", "*": "[^/]*", "?": "[^/]"}


class Folder(Protocol):
    """Its names are paths from the suite's folder."""

    is_past: bool
    """It is another commit's, where a glob may well match nothing."""

    def read(self, name: str) -> bytes | None: ...

    def glob(self, pattern: str) -> list[str]:
        """Gives files only, sorted."""


@dataclass
class OnDisk:
    path: Path
    edited: Mapping[str, bytes] = field(default_factory=dict)
    """These stand in for files that are about to be written."""
    is_past: bool = False

    def read(self, name: str) -> bytes | None:
        if name in self.edited or not (self.path / name).is_file():
            return self.edited.get(name)
        with (self.path / name).open("rb") as file:
            return file.read(MAX_BYTES + 1)

    def glob(self, pattern: str) -> list[str]:
        found = glob.glob(pattern.replace("[", "[[]"), root_dir=self.path, recursive=True)
        # A pattern may lead out of the folder and back in. A file has one name, as it does at a commit.
        names = {
            os.path.relpath(self.path / name, self.path) if name.startswith("../") else name for name in found
        }
        return sorted(name for name in names if (self.path / name).is_file())


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """As on disk, a wildcard matches no leading dot, and only `**` crosses folders."""
    pieces = re.split(r"(\*\*/|\*|\?)", re.sub(r"\*\*$", "**/*", pattern))
    text = "".join(_PIECES.get(piece) or re.escape(piece) for piece in pieces)
    expression = re.compile(re.sub(r"(^|/|\)\*)(?=\[\^/\])", r"\1(?!\\.)", text))
    return sorted(filter(expression.fullmatch, names))
