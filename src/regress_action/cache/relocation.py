"""Files that name the folder they were made in, and making them work in another."""

import mmap
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from regress_action.process import children


def mentions(file: Path, paths: Iterable[str]) -> bool:
    if file.is_symlink():
        return any(path in os.readlink(file) for path in paths)
    if not file.is_file() or not file.stat().st_size:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(os.fsencode(path)) >= 0 for path in paths)


def relocate(
    files: Iterable[Path], old: str, new: str, used: Sequence[str], environ: Mapping[str, str]
) -> bool:
    """False where a program may still reach for one of the paths in `used` at its old place."""
    if old == new:
        return True
    before, after = os.fsencode(old), os.fsencode(new)
    for file in files:
        if not mentions(file, [old]):
            continue
        if file.is_symlink():
            target = os.readlink(file).replace(old, new)
            file.unlink()
            file.symlink_to(target)
            continue
        content = file.read_bytes()
        if len(before) == len(after) or b"\0" not in content:
            stat = file.stat()
            file.unlink()
            file.write_bytes(re.sub(re.escape(before) + rb"(?![\w.-])", lambda _: after, content))
            file.chmod(stat.st_mode)
        elif os.access(file, os.X_OK) or ".so" in file.name:
            # LD_LIBRARY_PATH overrules a RUNPATH. Nothing overrules any other mention.
            listing = children.run(children.Launch(["readelf", "-d", str(file)], environ)).stdout
            overruled = "".join(re.findall(r"\(RUNPATH\).*", listing))
            if any(content.count(os.fsencode(path)) > overruled.count(path) for path in used):
                return False
    return True
