"""Tells the machine's files from those that a change can have put there."""

import math
import os
from dataclasses import dataclass
from functools import cached_property

from regress_action.check.change import Change
from regress_action.engine.outside import linked_at, put_there_at, real_path
from regress_action.toolchains.packages import Package
from regress_action.toolchains.system_packages import install_of

_CONTAINER_MARKERS = "/.dockerenv", "/run/.containerenv"


@dataclass(frozen=True)
class Machine:
    change: Change

    def owns(self, path: str) -> bool:
        """It is older than the change, or the system's or the image's and older than this checkout."""
        since, checked_out_at = put_there_at(path), self.change.tree.git.checked_out_at
        if since < self.change.began_at or (since < checked_out_at and self._is_in_image(path, since)):
            return True
        return bool(system_package_of(path)) and arrived_at(path) < max(checked_out_at, self.change.began_at)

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


def arrived_at(path: str) -> float:
    """Like `put_there_at`, but a file that is as its package had it dates from that package's install."""
    install = install_of(real_path(path))
    return max(install.at, linked_at(path)) if install else put_there_at(path)


def system_package_of(path: str) -> Package | None:
    install = install_of(real_path(path))
    return Package(install.package, "", "", True) if install else None
