"""Runs the steps of one stage, and turns one that fails into a failure with its command and log."""

import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from regress_action.engine.job import CaseJob, MissingError
from regress_action.engine.reads import Reads, now, reads_of
from regress_action.judge.signatures import distinct
from regress_action.judge.tallies import WHOLE, failing, progress, with_rows, with_run
from regress_action.kinds.base import NO_RESULT, CaseFailedError, Kind, MisconfiguredError
from regress_action.masking import masked, shortened
from regress_action.model.errors import UsageError
from regress_action.model.results import CaseResult, Failure, RowResult, Stage
from regress_action.model.steps import Output, Step, Trace
from regress_action.process import children
from regress_action.process.failures import MAX_MESSAGE, failure_of, require_space, shell_line
from regress_action.readers import Outcome
from regress_action.readers.errors import wrongness_in
from regress_action.toolchains.building import BuildError

TURNED_OFF = "watching is turned off"
NOT_NEEDED = "watching was not needed"
_ROWS_IN_AN_EXCERPT = 8


class StepFailedError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure
        self.outcomes: Sequence[Outcome] = ()
        """What it still reported of its rows."""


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
        uses_device = stage == "run" or (stage == "compile" and self.kind.compiles_on_device())
        if uses_device and self.kind.lacks_device(output):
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
            result = result.changed(tests=self._rows(error.outcomes)) if error.outcomes else result
        elif isinstance(error, MisconfiguredError) and not job.checkout.working_tree:
            raise UsageError(masked(f"{job.case.place}: {job.case.id}: {error}"))
        else:
            cause = "missing" if isinstance(error, MissingError) else "error"
            failure = Failure(stage=stage, message=str(error), errors=[str(error)]).changed(cause=cause)
        if result.device and result.device.kind != "cpu":
            job.workspace.devices.require_still(result.device, job.case.target_spec, job.folder)
        return failed(result, job, self.completed(failure))

    def with_outcomes(self, result: CaseResult, outcomes: Sequence[Outcome], status: int) -> CaseResult:
        if not outcomes:
            return result
        result = with_rows(result, self._rows(outcomes))
        if not result.failure or result.own_failure:
            return result
        failed_rows = (f"{row.name}: {row.failure.message}" for row in result.tests if row.failure)
        excerpt = "\n".join(itertools.islice(failed_rows, _ROWS_IN_AN_EXCERPT))
        return result.changed(failure=self.completed(result.failure.changed(excerpt=excerpt, status=status)))

    def _rows(self, outcomes: Sequence[Outcome]) -> list[RowResult]:
        def row(outcome: Outcome) -> RowResult:
            name, message = outcome.name, outcome.message.strip()
            if outcome.status != "failed":
                return RowResult(
                    name=name, status=outcome.status, skip_reason=shortened(message, MAX_MESSAGE)
                )
            lines = message.splitlines() or ["it failed"]
            failure = Failure(
                stage="run",
                message=shortened(lines[0], MAX_MESSAGE),
                errors=distinct(lines),
                wrongness=wrongness_in(message),
            )
            return RowResult(
                name=name, status="failed", failure=_expected(self.job, failure, f"{name}: {message}")
            )

        return list(map(row, outcomes))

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
            errors=distinct(masked(job.portable(error)) for error in failure.errors or ()),
            tests=[job.portable(name) for name in failure.tests],
            excerpt=masked(job.portable(failure.excerpt)),
            file=str(source.relative_to(root)) if is_ours else "",
            line=failure.line if is_ours else None,
        )


def failed(result: CaseResult, job: CaseJob, failure: Failure) -> CaseResult:
    return result.changed(
        status="failed", failure=_expected(job, failure, f"{failure.message}\n{failure.excerpt}")
    )


def _expected(job: CaseJob, failure: Failure, text: str) -> Failure:
    known = (masked(one.message) for one in job.case.expected_failures if one.stage in (None, failure.stage))
    held = [message for message in known if message in text and failure.cause != "toolchain"]
    return failure.changed(expected=bool(held), expected_as=held)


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
    both, gone = with_run(first.result, second.result), _troubles(first.result) - _troubles(second.result)
    if not gone:
        return replace(first, result=both)  # Only the first attempt shows what the step was looking for.
    third = attempt("")[0]
    if gone <= _troubles(third.result) or progress(third.result.own_failure) < progress(both.own_failure):
        return attempt(reason)[0]
    return replace(third, result=with_run(third.result, both))


def _troubles(result: CaseResult) -> set[tuple[str, str]]:
    return failing(result) | ({(WHOLE, "skipped")} if result.status == "skipped" else set())
