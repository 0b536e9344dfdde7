"""What one command shares between its checkouts: the cache, the devices, and a place to work."""

import os
import platform
import shutil
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from regress_action import locks
from regress_action.cache.entries import Cache, default_root
from regress_action.cache.pruning import prune_if_due
from regress_action.devices import cpu
from regress_action.devices.leases import CPU, Devices
from regress_action.disk import emptied
from regress_action.engine.environment import (
    runs_unmerged_code,
    settings_in,
    token_in,
    without_token,
)
from regress_action.model.keys import key_of
from regress_action.model.results import Environment
from regress_action.process import children
from regress_action.suite.values import SWITCHES


class Workspace:
    def __init__(self, environ: Mapping[str, str], jobs: int | None = None) -> None:
        self.started_at = time.time_ns()
        self.token = token_in(environ)
        self.environ = without_token(environ)
        self.download_environ = environ
        """This has the token, which a user may have listed for a host. It is never for a child process."""
        self.jobs = jobs or len(os.sched_getaffinity(0))
        self.watches = (SWITCHES | {"0": False}).get(environ.get("REGRESS_WATCH", "").strip().lower(), True)
        self.cache = Cache(default_root(environ), trusted=not runs_unmerged_code(environ))
        self.devices = Devices(self.environ)
        # It is numbered, not random, so that paths in outputs repeat and the outputs can be cached.
        number, self._lock = locks.first_free(lambda number: self.cache.root / "work" / f"{number:03}.lock")
        self.work = emptied(self.cache.root / "work" / f"{number:03}")

    @cached_property
    def cpu_features(self) -> str:
        return cpu.features(self.devices.host())

    @cached_property
    def system_compiler(self) -> str:
        compiler = children.run(children.Launch(["cc", "--version"], self.environ))
        return "" if compiler.status else compiler.stdout.partition("\n")[0]

    def environment(self, working_tree: Path) -> Environment:
        def portable(value: str) -> str:
            return value.replace(str(working_tree), ".").replace(os.path.expanduser("~"), "~")

        return Environment(
            host=platform.node(),
            system=f"{platform.system()} {platform.release()} {platform.machine()}",
            cpu=self.devices.find(CPU)[0].device,
            cores=len(os.sched_getaffinity(0)),
            system_compiler=self.system_compiler,
            variables={
                name: key_of(portable(value))[:8] for name, value in settings_in(self.environ).items()
            },
        )

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            shutil.rmtree(self.work, ignore_errors=True)
        self._lock.close()
        self.cache.in_use.close()
        if error_type is None:
            prune_if_due(self.cache.root, self.environ)
