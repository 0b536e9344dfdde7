"""What one command shares between its revisions: the cache, the devices, and a place to work."""

import fcntl
import itertools
import os
import platform
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from regress_action.cache.digests import Digests
from regress_action.cache.entries import Cache, default_root, emptied
from regress_action.devices.leases import CPU, Devices
from regress_action.engine.tools import Tools
from regress_action.model.results import Environment
from regress_action.process import children

UNMERGED = "REGRESS_UNMERGED"
"""Set by the action where the event's name does not show that the code is a pull request's."""
_TOKEN_VARIABLES = ("REGRESS_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
_SHORTEST_TOKEN = 8


def token_in(environ: Mapping[str, str]) -> str:
    return next((environ[name].strip() for name in _TOKEN_VARIABLES if environ.get(name, "").strip()), "")


def without_token(environ: Mapping[str, str]) -> dict[str, str]:
    """Also drops the token under any other name."""
    tokens = {environ.get(name, "").strip() for name in _TOKEN_VARIABLES} - {""}
    return {
        name: value
        for name, value in environ.items()
        if name not in _TOKEN_VARIABLES
        and not any(token in value if len(token) >= _SHORTEST_TOKEN else token == value for token in tokens)
    }


def runs_unmerged_code(environ: Mapping[str, str]) -> bool:
    events = "pull_request", "merge_group", "issue_comment"
    return UNMERGED in environ or environ.get("GITHUB_EVENT_NAME", "").startswith(events)


class Workspace:
    def __init__(self, environ: Mapping[str, str], jobs: int | None = None) -> None:
        children.get_ready()
        self.token = token_in(environ)
        self.environ = without_token(environ)
        self.download_environ = environ
        """With the token, which a user may have listed for a host. Never for a child process."""
        self.jobs = jobs or len(os.sched_getaffinity(0))
        self.cache = Cache(default_root(environ), trusted=not runs_unmerged_code(environ))
        self.digests = Digests(self.cache)
        self.tools = Tools()
        self.devices = Devices(self.environ)
        self.work = self._lease_work_folder()
        self.records = self.cache.folder("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
        """Logs, results and reproducers, which outlast the command."""

    def _lease_work_folder(self) -> Path:
        """Numbered, not random, so that paths in outputs repeat and the outputs can be cached."""
        (self.cache.root / "work").mkdir(exist_ok=True)
        for number in itertools.count():
            self._lock = (self.cache.root / "work" / f"{number:03}.lock").open("a")
            with suppress(BlockingIOError):
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return emptied(self.cache.root / "work" / f"{number:03}")
            self._lock.close()
        raise AssertionError("unreachable")

    @cached_property
    def cpu_features(self) -> str:
        from regress_action.devices import cpu

        return cpu.features(self.devices.host())

    @cached_property
    def environment(self) -> Environment:
        compiler = children.run(children.Launch(["cc", "--version"], self.environ))
        return Environment(
            host=platform.node(),
            system=f"{platform.system()} {platform.release()} {platform.machine()}",
            cpu=self.devices.find(CPU)[0].device,
            cores=len(os.sched_getaffinity(0)),
            system_compiler="" if compiler.status else compiler.stdout.partition("\n")[0],
        )

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        from regress_action.cache.pruning import prune_if_due

        if error_type is None:
            shutil.rmtree(self.work, ignore_errors=True)
        self._lock.close()
        self.cache.in_use.close()
        if error_type is None:
            prune_if_due(self.cache.root, self.environ)
