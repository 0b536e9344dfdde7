"""A case's timed step, ready to be repeated on one device."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from regress_action.engine.metrics import by_name
from regress_action.engine.steps import Stepper
from regress_action.kinds.base import CaseFailedError, Observed
from regress_action.model import units
from regress_action.model.errors import UsageError
from regress_action.model.steps import Step
from regress_action.readers import Reading

_PAD = "REGRESS_PAD"


class TimedStep:
    def __init__(self, stepper: Stepper, step: Step, variables: Mapping[str, str]) -> None:
        self._stepper, self.step = stepper, step
        job = stepper.job
        timing = job.case.spec.timing
        self._prepare = job.command(timing.prepare) if timing.prepare else None
        self._variables = variables
        launch = job.launch(step, variables)
        if not set(timing.cpu_numbers) <= os.sched_getaffinity(0):
            allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))))
            raise UsageError(
                f"{job.case.place}: `cpus` is {timing.cpus}, but this job may use only {allowed}."
            )
        binding = []
        if timing.numa is not None:
            if not Path(f"/sys/devices/system/node/node{timing.numa}").exists():
                raise UsageError(f"{job.case.place}: this machine has no NUMA node {timing.numa}.")
            binding = [job.tool("numactl"), f"--membind={timing.numa}"]
            binding += [f"--physcpubind={timing.cpus}" if timing.cpus else f"--cpunodebind={timing.numa}"]
        self.launch = replace(launch, argv=[*binding, *launch.argv], cpus=timing.cpu_numbers)
        self._written = stepper.kind.written_files()
        self.observed = Observed()

    def match(self, other: "TimedStep") -> None:
        """Gives the two sides of a pair environments of one size, and one core to be started from."""
        bare = [
            replace(side.launch, environ={**side.launch.environ, _PAD: ""}, same_start=True)
            for side in (self, other)
        ]
        size = max(launch.stack_bytes for launch in bare)
        self.launch, other.launch = (
            replace(launch, environ={**launch.environ, _PAD: "_" * (size - launch.stack_bytes)})
            for launch in bare
        )

    def sample(self) -> dict[str, Reading]:
        stepper = self._stepper
        if self._prepare:
            stepper.launch("run", self._prepare, stepper.job.launch(self._prepare, self._variables))
        # A file that an earlier run left must not pass for this one's. It is marked, as it may be the user's.
        before = {path: path.stat() for path in self._written if path.is_file()}
        for path in before:
            os.utime(path, ns=(0, 0))
        try:
            output = stepper.launch("run", self.step, self.launch)
        finally:
            stale = [path for path in before if path.is_file() and not path.stat().st_mtime_ns]
            for path in stale:
                os.utime(path, ns=(before[path].st_atime_ns, before[path].st_mtime_ns))
        if stale:
            raise CaseFailedError(f"the command wrote no {stale[0].name}; the one there is from before")
        self.observed = stepper.kind.read_timed(output)
        readings = self.observed.readings
        has_timing = any(units.is_timing(reading.unit) and not reading.exact for reading in readings)
        own = [
            Reading("wall_s", output.wall_s, "s", "lower", gate=not has_timing),
            Reading("peak_rss_bytes", output.peak_rss_bytes, "B", "lower"),
        ]
        return by_name(
            [*readings, *(reading for reading in own if all(r.name != reading.name for r in readings))]
        )
