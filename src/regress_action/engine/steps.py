"""Runs the steps of one stage, and turns one that fails into a failure with its command and log."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from regress_action.engine.job import CaseJob, MissingError
from regress_action.engine.reads import Reads, now, reads_of
from regress_action.kinds.base import NO_RESULT, CaseFailedError, Kind
from regress_action.masking import masked
from regress_action.model.results import CaseResult, Failure, Stage
from regress_action.model.steps import Output, Step, Trace
from regress_action.process import children
from regress_action.process.failures import failure_of, require_space, shell_line
from regress_action.toolchains.building import BuildError

TURNED_OFF = "watching is turned off"
NOT_NEEDED = "watching was not needed"


class StepFailedError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class NoDeviceToRunError(Exception):
    """The step itself said that it found no device."""


ENDINGS = StepFailedError, NoDeviceToRunError, CaseFailedError, BuildError
"""Each of these ends a case, and not the command."""


@dataclass(frozen=True)
class Taken:
    """A step as it was run, for a reproducer."""

    step: Step
    job: CaseJob


@dataclass
class Steps:
    job: CaseJob
    kind: Kind
    unwatched: str = NOT_NEEDED
    """Why they are not watched. It is empty where they are."""
    trail: list[Taken] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    last: tuple[Step, Output] | None = None
    started_at: int = field(default_factory=now)

    def note(self, *steps: Step) -> None:
        self.trail += [Taken(step, self.job) for step in steps]

    def run(self, stage: Stage, step: Step, variables: Mapping[str, str] | None = None) -> Output:
        launch = self.job.launch(step, variables)
        self.note(step)
        return self.launch(stage, step, launch)

    def launch(self, stage: Stage, step: Step, launch: children.Launch) -> Output:
        if not self.last:
            self.started_at = now()  # Until here, regress itself was still making the inputs.
        output = children.run_unmasked(launch if self.unwatched else replace(launch, watched=True))
        self.last = step, output
        self.traces += filter(None, [output.trace])
        if not output.status and not output.timed_out:
            if step.result and not os.path.isfile(step.result):
                raise CaseFailedError(NO_RESULT)
            return output
        output = children.without_secrets(output)
        if stage == "run" and self.kind.lacks_device(output):
            lines = (output.stderr.strip() or output.stdout.strip()).splitlines()
            reason = self.kind.diagnose(output) or (lines[-1] if lines else "the run found no device")
            raise NoDeviceToRunError(reason[:200])
        failure = failure_of(stage, output, launch.timeout, self.kind.diagnose(output))
        if not any(masked(known.message) in output.text for known in self.job.case.expected_failures):
            require_space(self.job.case.label, failure, output, launch.cwd, launch.environ)
        raise StepFailedError(failure)

    def reads(self) -> Reads:
        steps = [taken.step for taken in self.trail]
        return reads_of(self.job, steps, self.traces, self.unwatched, self.started_at)

    def ended(self, result: CaseResult, stage: Stage, error: Exception) -> CaseResult:
        """Gives the result as one of `ENDINGS` leaves it."""
        job = self.job
        if isinstance(error, NoDeviceToRunError):
            return result.changed(status="skipped", skip_reason=str(error))
        if isinstance(error, BuildError):
            if job.checkout.working_tree:
                raise error
            message = f"the toolchain `{job.toolchain_name}` does not build: {error.failure.message}"
            failure = error.failure.changed(message=message)
        elif isinstance(error, StepFailedError):
            failure = error.failure
        else:
            cause = "missing" if isinstance(error, MissingError) else "error"
            failure = Failure(stage=stage, message=str(error)).changed(cause=cause)
        if result.device and result.device.kind != "cpu":
            job.workspace.devices.require_still(result.device, job.case.target_spec, job.folder)
        return failed(result, job, self.completed(failure))

    def completed(self, failure: Failure) -> Failure:
        """Adds the last step's command and log, and gives paths as the user knows them."""
        job, root = self.job, self.job.checkout.root
        if self.last:
            step, output = self.last
            command, name = (
                shell_line(step, job.variables),
                re.sub(r"[^\w.-]+", "_", job.case.label, flags=re.ASCII)[:80],
            )
            log = job.workspace.cache.logs / f"{name}-{job.place.name[:6]}-{failure.stage}.log"
            log.write_text(f"$ {command}\n{masked(output.text)}", "utf-8", "replace")
            failure = failure.changed(command=command, log=str(log))
        source = Path(os.path.realpath(job.folder / failure.file))
        is_ours = failure.file and os.path.isfile(source) and source.is_relative_to(root)
        return failure.changed(
            message=masked(job.portable(failure.message)),
            excerpt=masked(job.portable(failure.excerpt)),
            file=str(source.relative_to(root)) if is_ours else "",
            line=failure.line if is_ours else None,
        )


def failed(result: CaseResult, job: CaseJob, failure: Failure) -> CaseResult:
    is_expected = failure.cause != "toolchain" and any(
        masked(known.message) in f"{failure.message}\n{failure.excerpt}"
        and known.stage in (None, failure.stage)
        for known in job.case.expected_failures
    )
    return result.changed(status="failed", failure=failure.changed(expected=is_expected))


class _Attempt(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def result(self) -> CaseResult: ...


Attempt = TypeVar("Attempt", bound=_Attempt)


def confirmed(attempt: Callable[[str], tuple[Attempt, Sequence[Trace]]], unwatched: str) -> Attempt:
    """Watching can disturb a program, so a failure is believed only after it also comes unwatched."""
    first, traces = attempt(unwatched)
    if first.result.status == "passed" or not any(trace.calls for trace in traces):
        return first
    gap = next((trace.gap for trace in traces if trace.gap), "")
    reason = gap or "it fails while it is watched"
    second = attempt(reason)[0]
    if gap:
        return second
    if second.result.status != "passed":
        # Only the first attempt shows what the step was looking for.
        shown = {name: getattr(first, name) for name in ("reads", "outside")}
        return replace(
            second, **shown, result=second.result.changed(inputs=second.result.inputs | first.result.inputs)
        )
    third = attempt("")[0]
    if third.result.status == "passed":
        return replace(third, result=third.result.changed(flaky=first.result.failure))
    return attempt(reason)[0]
