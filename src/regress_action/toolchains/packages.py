"""Which installed package a file came with, by the records that pip, conda and the setup actions leave."""

import base64
import csv
import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from regress_action.model.keys import key_of

_IN_SITE_PACKAGES = re.compile(r".*/(site|dist)-packages(?=/)")
# Setup actions and version managers unpack each download into a folder that is named by its version.
_DOWNLOADED = re.compile(
    r"(.*/(?:(?:hostedtoolcache|_tool|__t)/[^/]+|\.pyenv/versions|uv/python|\.rustup/toolchains|\.cargo/registry))"
    r"/(?:cpython-)?([^/-]+)[^/]*/"
)


@dataclass(frozen=True)
class Package:
    path: str
    """The folder that it is installed in, and its name."""
    version: str
    digest: str
    is_from_index: bool


@cache
def package_of(file: str, sha256: str) -> Package | None:
    """Gives None for a file that no package has, or that was changed after its install."""
    tables = _tables_for(os.path.dirname(file))
    for package, recorded in (table[file] for table in tables if file in table):
        is_intact = len(recorded) != 43 or base64.urlsafe_b64decode(f"{recorded}=").hex() == sha256[:64]
        return package if is_intact else None
    tool = None if _IN_SITE_PACKAGES.match(file) else _DOWNLOADED.match(file)
    return Package(tool[1].removesuffix("/versions"), tool[2], "", True) if tool else None


@cache
def _tables_for(folder: str) -> list[dict[str, tuple[Package, str]]]:
    sites = [site[0]] if (site := _IN_SITE_PACKAGES.match(f"{folder}/")) else []
    if os.path.basename(folder) == "bin":
        sites += map(str, sorted(Path(folder).parent.glob("lib/python*/*-packages")))
    prefixes = [prefix for prefix in Path(folder, "_").parents if os.path.isdir(prefix / "conda-meta")]
    return [*map(_pip_files, sites), *map(_conda_files, prefixes)]


@cache
def _pip_files(site: str) -> dict[str, tuple[Package, str]]:
    """Each file's package, and the digest that pip recorded for it."""
    found: dict[str, tuple[Package, str]] = {}
    for record in Path(site).glob("*.dist-info/RECORD"):
        rows = [[*row, ""] for row in csv.reader(record.read_text("utf-8", "replace").splitlines()) if row]
        name, _, version = record.parent.stem.rpartition("-")
        # Scripts and the install's own notes hold the environment's path.
        digest = key_of(
            [row[:2] for row in rows if row[1] and not re.match(r"\.\.|[^/]*\.dist-info/", row[0])]
        )
        package = Package(f"{site}/{name}", version, digest, not record.with_name("direct_url.json").exists())
        for path, recorded, *_ in [*rows, [str(record), ""]]:
            found[os.path.normpath(os.path.join(site, path))] = package, recorded.removeprefix("sha256=")
    return found


@cache
def _conda_files(prefix: Path) -> dict[str, tuple[Package, str]]:
    found: dict[str, tuple[Package, str]] = {}
    for record in prefix.glob("conda-meta/*.json"):
        about = json.loads(record.read_bytes())
        package = Package(
            f"{prefix}/{about.get('name', record.stem)}", about.get("version", ""), record.stem, True
        )
        found |= {f"{prefix}/{name}": (package, "") for name in about.get("files", [])}
    return found
