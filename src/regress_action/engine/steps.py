"""Runs a case's steps, and turns one that fails into a failure with its command and log."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from regress_action.engine.job import CaseJob
from regress_action.engine.tools import shell_line
from regress_action.kinds.base import NO_RESULT, CaseFailedError, Kind
from regress_action.model.results import Failure, Stage
from regress_action.model.steps import Output, Step
from regress_action.process import children
from regress_action.process.failures import failure_of, require_space


class StepFailedError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class NoDeviceToRunError(Exception):
    """The step itself said that it found no device."""


@dataclass(frozen=True)
class Taken:
    """A step as it was run, for a reproducer."""

    step: Step
    variables: Mapping[str, str]
    toolchain: str | None


@dataclass
class Stepper:
    job: CaseJob
    kind: Kind
    trail: list[Taken] = field(default_factory=list)
    inputs: dict[str, Path] = field(default_factory=dict)
    """Of all the steps in the trail."""
    last: tuple[Step, Output] | None = None

    def note(self, steps: Sequence[Step]) -> None:
        self.trail += [Taken(step, self.job.variables, self.job.toolchain_name) for step in steps]
        self.inputs |= self.job.inputs

    def run(self, stage: Stage, step: Step, variables: Mapping[str, str] | None = None) -> Output:
        self.note([step])
        return self.launch(stage, step, self.job.launch(step, variables))

    def launch(self, stage: Stage, step: Step, launch: children.Launch) -> Output:
        output = children.run(launch)
        self.last = step, output
        if not output.status and not output.timed_out:
            if step.result and not os.path.isfile(step.result):
                raise CaseFailedError(NO_RESULT)
            return output
        if stage == "run" and self.kind.lacks_device(output):
            lines = (output.stderr.strip() or output.stdout.strip()).splitlines()
            reason = self.kind.diagnose(output) or (lines[-1] if lines else "the run found no device")
            raise NoDeviceToRunError(reason[:200])
        failure = failure_of(stage, output, launch.timeout, self.kind.diagnose(output))
        if not any(known.message in output.text for known in self.job.case.expected_failures):
            require_space(self.job.case.label, failure, output, launch.cwd, launch.environ)
        raise StepFailedError(self.completed(failure))

    def completed(self, failure: Failure) -> Failure:
        """With the last step's command and log, and paths as the user knows them."""
        job = self.job
        if self.last:
            step, output = self.last
            failure.command = shell_line(step, job.variables)
            name = re.sub(r"[^\w.-]+", "_", job.case.label, flags=re.ASCII)[:80]
            log = job.workspace.records / f"{name}-{job.place.name[:6]}-{failure.stage}.log"
            log.write_text(f"$ {failure.command}\n{output.text}", "utf-8", "replace")
            failure.log = str(log)
        source = Path(os.path.realpath(job.folder / failure.file))
        if failure.file and os.path.isfile(source) and source.is_relative_to(job.revision.root):
            failure.file = str(source.relative_to(job.revision.root))
        else:
            failure.file, failure.line = "", None
        failure.message, failure.excerpt = job.portable(failure.message), job.portable(failure.excerpt)
        return failure
