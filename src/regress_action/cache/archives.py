"""Folders as tar files, which keep the permissions and links that artifacts and assets lose."""

import shutil
import tarfile
import zlib
from pathlib import Path

from regress_action.cache.entries import COMPLETE
from regress_action.model.errors import RegressError

MAX_MEMBERS = 200_000
MAX_BYTES = 64 * 2**30


def pack(folder: Path, archive: Path) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for path in sorted(folder.iterdir()):
            if path.name != COMPLETE:
                tar.add(path, path.name)


def unpack(archive: Path, folder: Path, origin: str) -> None:
    """Nothing is written outside the folder, nor through a link."""
    folder.mkdir(parents=True, exist_ok=True)
    top, size = folder.resolve(), 0
    room = min(MAX_BYTES, shutil.disk_usage(folder).free)
    try:
        with tarfile.open(archive, "r:gz") as tar:
            for count, member in enumerate(tar, 1):
                size += member.size
                if count > MAX_MEMBERS or size > room:
                    raise RegressError(
                        f"{origin} holds more than {MAX_MEMBERS:,} files or {room >> 20:,} MiB, which is the "
                        "limit or the free space.",
                        "Keep less, or free some space.",
                    )
                _extract(tar, member, top)
    except (tarfile.TarError, EOFError, zlib.error, ValueError, KeyError) as error:
        raise RegressError(
            f"{origin} is not an archive that regress wrote: {error}.", "Make it again."
        ) from None


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, top: Path) -> None:
    # By hand: tarfile's filters are missing from Debian 12's Python, and refuse links to system files.
    path = top / member.name
    if not path.resolve().is_relative_to(top) or path.is_symlink():
        raise ValueError(f"{member.name} leads out of it")
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.isdir():
        path.mkdir(exist_ok=True)
    elif member.issym():
        path.symlink_to(member.linkname)
    elif (member.isfile() or member.islnk()) and (content := tar.extractfile(member)):
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(member.mode & 0o755 | 0o600)
    else:
        raise ValueError(f"{member.name} is not a file")
