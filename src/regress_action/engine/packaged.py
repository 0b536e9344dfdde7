"""Whether a file came with a package from an index, and so was not built here."""

import csv
import json
import os
from functools import cache
from pathlib import Path


def is_packaged(file: Path) -> bool:
    prefix = next((folder for folder in file.parents if _has_packages(folder)), None)
    return prefix is not None and os.path.normpath(file) in _files_of(prefix)


@cache
def _has_packages(prefix: Path) -> bool:
    return (prefix / "conda-meta").is_dir() or any(prefix.glob("lib/python*/*-packages"))


@cache
def _files_of(prefix: Path) -> set[str]:
    names = []
    for record in prefix.glob("lib/python*/*-packages/*.dist-info/RECORD"):
        if not record.with_name("direct_url.json").exists():
            rows = csv.reader(record.read_text("utf-8").splitlines())
            names += [f"{record.parent.parent}/{row[0]}" for row in rows if row]
    for record in prefix.glob("conda-meta/*.json"):
        names += [f"{prefix}/{name}" for name in json.loads(record.read_bytes()).get("files", [])]
    return set(map(os.path.normpath, names))
