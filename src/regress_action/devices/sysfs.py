"""Reads the kernel's one-value files, which a container or a missing permission may hide."""

from pathlib import Path


def text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def number(path: Path) -> int | None:
    value = text(path)
    return int(value) if value.removeprefix("-").isdecimal() else None
