"""Folders as tar files, which keep the permissions and links that artifacts and assets lose."""

import shutil
import tarfile
import zlib
from pathlib import Path

from regress_action.cache.entries import COMPLETE
from regress_action.model.errors import RegressError

MAX_MEMBERS = 200_000
MAX_BYTES = 64 * 2**30
_HOLDS = "REGRESS.holds"


def pack(folder: Path, archive: Path) -> None:
    """It starts by saying how much it holds, so that too much is refused before anything is unpacked."""
    tops = [path for path in sorted(folder.iterdir()) if path.name != COMPLETE]
    sizes = [path.lstat().st_size for path in folder.rglob("*") if path.name != COMPLETE]
    # tarfile cannot read a header that no member follows.
    holds = {_HOLDS: f"{len(sizes)} {sum(sizes)}"} if tops else {}
    with tarfile.open(archive, "w:gz", compresslevel=3, pax_headers=holds) as tar:
        for path in tops:
            tar.add(path, path.name)


def unpack(archive: Path, folder: Path, origin: str) -> None:
    """Nothing is written outside the folder, nor through a link."""
    folder.mkdir(parents=True, exist_ok=True)
    top, size = folder.resolve(), 0
    room = min(MAX_BYTES, shutil.disk_usage(folder).free)

    def require_room(files: int, size: int) -> None:
        if files > MAX_MEMBERS or size > room:
            raise RegressError(
                f"{origin} holds more than {MAX_MEMBERS:,} files or {room >> 20:,} MiB, which is the "
                "limit or the free space.",
                "Keep less, or free some space.",
            )

    try:
        with tarfile.open(archive, "r:gz") as tar:
            said_files, said_size = map(int, tar.pax_headers.get(_HOLDS, "0 0").split())
            require_room(said_files, said_size)
            for count, member in enumerate(tar, 1):
                size += member.size
                require_room(count, size)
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
