"""Which of the system's packages a file came with, and when, by the records of dpkg and rpm."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from regress_action.process import children

_RPM_FOLDERS = "/usr/", "/opt/", "/lib", "/bin/", "/sbin/", "/etc/"


class Install(NamedTuple):
    package: str
    at: float


@cache
def install_of(file: str) -> Install | None:
    """`file` is a real path. Gives None also where it has changed since the package put it there."""
    # dpkg lists /bin and /lib under those names, though they now lead into /usr.
    listed = next((name for name in (file, file.removeprefix("/usr")) if name in _dpkg_lists()), None)
    with suppress(OSError):
        return _by_dpkg(file, listed) if listed else _by_rpm(file)
    return None


def _by_dpkg(file: str, listed: str) -> Install | None:
    files = _dpkg_lists()[listed]
    package, changed_at, listed_at = (
        files.stem.partition(":")[0],
        os.stat(file).st_ctime,
        files.stat().st_ctime,
    )
    if changed_at <= listed_at:  # dpkg writes a package's list after its files.
        return Install(package, changed_at)
    # A hard link, such as `perf record` makes, moves the time of a file that is still as it was.
    if recorded := _dpkg_digests(files).get(listed):
        digest = hashlib.md5(Path(file).read_bytes(), usedforsecurity=False).hexdigest()
        return Install(package, listed_at) if digest == recorded else None
    # Files of settings have no digest there, and are put in place a little later.
    return Install(package, changed_at) if changed_at <= listed_at + 60 else None


def _by_rpm(file: str) -> Install | None:
    if not file.startswith(_RPM_FOLDERS):
        return None
    argv = ["rpm", "--query", "--queryformat", "%{NAME} %{INSTALLTIME}", "--file", file]
    found = re.fullmatch(r"(\S+) (\d+)", children.run(children.Launch(argv, {"PATH": os.defpath})).stdout)
    changed_at = os.stat(file).st_ctime
    return Install(found[1], changed_at) if found and changed_at <= int(found[2]) + 600 else None


@cache
def _dpkg_lists() -> dict[str, Path]:
    """Gives the list that names each file."""
    found: dict[str, Path] = {}
    for files in Path(os.environ.get("DPKG_ADMINDIR", "/var/lib/dpkg")).glob("info/*.list"):
        found |= dict.fromkeys(_lines(files), files)
    return found


@cache
def _dpkg_digests(files: Path) -> dict[str, str]:
    rows = (line.partition("  ") for line in _lines(files.with_suffix(".md5sums")))
    return {f"/{name}": digest for digest, _, name in rows}


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="surrogateescape").splitlines()
