"""Tells the machine's files from those that a change can have put there."""

import math
import os
import re
from dataclasses import dataclass
from functools import cache, cached_property

from regress_action.check.change import Change
from regress_action.engine.outside import put_there_at, real_path
from regress_action.process import children
from regress_action.toolchains.packages import Package

_CONTAINER_MARKERS = "/.dockerenv", "/run/.containerenv"


@dataclass(frozen=True)
class Machine:
    change: Change

    def owns(self, path: str) -> bool:
        """It is older than the change, or the system's or the image's and older than this checkout."""
        since = put_there_at(path)
        if since < self.change.began_at:
            return True
        return since < self.change.tree.git.checked_out_at and (
            self._is_in_image(path, since) or bool(system_package_of(path))
        )

    def _is_in_image(self, path: str, since: float) -> bool:
        """A hosted runner is new for each job. In a container, what is mounted is not the image."""
        if self.change.tree.job_environ.get("RUNNER_ENVIRONMENT") == "github-hosted":
            return True
        return (
            since < self._container_made_at
            and os.stat(os.path.dirname(real_path(path))).st_dev == os.stat("/").st_dev
        )

    @cached_property
    def _container_made_at(self) -> float:
        return max(
            (os.stat(marker).st_ctime for marker in _CONTAINER_MARKERS if os.path.exists(marker)),
            default=-math.inf,
        )


@cache
def system_package_of(path: str) -> Package | None:
    """Gives None also for a file that has changed since the package put it there."""
    real = real_path(path)
    if not real.startswith(("/usr/", "/opt/", "/lib", "/bin/", "/sbin/", "/etc/")):
        return None
    if name := _debian_files().get(real) or _debian_files().get(real.removeprefix("/usr")):
        # dpkg writes a package's list just after its files.
        is_intact = os.stat(real).st_ctime <= os.stat(f"/var/lib/dpkg/info/{name}.list").st_ctime + 60
        return Package(name.partition(":")[0], "", "", True) if is_intact else None
    argv = ["rpm", "--query", "--queryformat", "%{NAME} %{INSTALLTIME}", "--file", real]
    found = re.fullmatch(r"(\S+) (\d+)", children.run(children.Launch(argv, {"PATH": os.defpath})).stdout)
    return (
        Package(found[1], "", "", True) if found and os.stat(real).st_ctime <= int(found[2]) + 600 else None
    )


@cache
def _debian_files() -> dict[str, str]:
    found: dict[str, str] = {}
    folder = "/var/lib/dpkg/info"
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if name.endswith(".list"):
            with open(f"{folder}/{name}", errors="surrogateescape") as file:
                found |= dict.fromkeys(file.read().splitlines(), name.removesuffix(".list"))
    return found
