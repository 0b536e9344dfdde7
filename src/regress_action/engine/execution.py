"""Runs this case, at this revision, with these flags: the one operation behind every command."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from regress_action.devices.base import Found
from regress_action.devices.leases import CPU
from regress_action.engine import metrics, provenance, tripwires
from regress_action.engine.compiling import Compilation
from regress_action.engine.fingerprints import fingerprint, surroundings, tool_parts
from regress_action.engine.job import CaseJob, MissingError
from regress_action.engine.revision import Revision
from regress_action.engine.steps import NoDeviceToRunError, StepFailedError, Stepper
from regress_action.engine.timed import TimedStep
from regress_action.engine.tools import words_of
from regress_action.kinds import KINDS
from regress_action.kinds.base import CaseFailedError, TensorFile
from regress_action.model.results import CaseResult, Failure, Metric, Stage
from regress_action.readers import Reading
from regress_action.suite.model import Case
from regress_action.suite.variables import output_variable
from regress_action.toolchains.building import BuildError

_COST_UNITS = {"compile_s": "s", "peak_rss_bytes": "B"}


class Execution:
    """Call `compile`, then `run` under a device's lease, as `scheduling` does. Failures go into `result`.

    Executions of one case at one revision that are in use together need different tags.
    """

    def __init__(self, revision: Revision, case: Case, tag: str = "") -> None:
        self.revision, self.case = revision, case
        self.job = CaseJob(revision, case, tag)
        self.reference: Sequence[TensorFile] | None = None
        """The outputs to expect, for `expect: base`."""
        self._reset()

    def _reset(self) -> None:
        self.kind = KINDS[self.case.spec.kind](self.job)
        self.stepper = Stepper(self.job, self.kind)
        self.compilation = Compilation(self.stepper)
        self.result = CaseResult(id=self.case.id, target=self.case.target, status="passed")
        self.outputs: Sequence[TensorFile] = ()
        self.timed: TimedStep | None = None
        self.samples: list[metrics.Sample] = []

    @property
    def passed(self) -> bool:
        return self.result.status == "passed"

    def devices(self) -> list[Found]:
        """Those that it can run on. Raises NoDeviceError."""
        target = self.case.target_spec if self.case.spec.run and self.kind.runs_on_device() else CPU
        return self.revision.workspace.devices.find(target, self.job.folder)

    def skip(self, reason: str) -> None:
        self.result.status, self.result.skip_reason = "skipped", reason

    def compile(self, cached: bool = True) -> None:
        """Starts afresh, so it can be called again."""
        self._reset()
        result = self.result
        with self._stage("compile"):
            if not self._take_needs():
                return
            try:
                self.compilation.obtain(cached)
            finally:
                result.surroundings = self.compilation.surroundings
            record = self.compilation.record
            if record.failure:
                raise StepFailedError(record.failure)
            result.toolchain, result.compile_key = record.toolchain, self.compilation.key
            result.facts, result.breakdowns = dict(record.facts), dict(record.breakdowns)
            costs = [Reading(name, value, _COST_UNITS[name], "lower") for name, value in record.costs.items()]
            if not self.compilation.is_fresh:
                result.cached_costs, costs = record.costs, []
                result.duration_s += record.costs.get("compile_s", 0)
            self._add(metrics.metrics_of(self.case, "compile", [metrics.by_name(record.readings + costs)]))

    def _take_needs(self) -> bool:
        for case in self.case.needs:
            needed = self.revision.executions[case.key]
            failure = needed.result.failure
            if failure and (failure.cause == "toolchain" or not failure.expected):
                message = f"needs {case.id}, which failed: {failure.message}"
                raise StepFailedError(failure.model_copy(update={"message": message}))
            if not needed.passed:
                self.skip(f"needs {case.id}, which did not run")
                return False
            needed.compilation.restore()
            self.job.needed |= {output_variable(name): needed.job.out for name in (case.name, case.id)}
        return True

    def run(self, device: Found, samples: int | None = None) -> None:
        """Runs it, checks its outputs, and takes samples: by default as many as its `timing` says."""
        spec, job, variables = self.case.spec, self.job, device.variables
        self.samples = []
        with self._stage("run"):
            self.compilation.restore()
            job.begin(running=True)
            if spec.run:
                self.result.device = device.device
                self._run(variables)
        if self.passed:
            with self._stage("check"):
                self._check(variables)
        if self.passed and self.timed:
            wanted = spec.timing.samples if samples is None else samples
            end = time.monotonic() + spec.timing.budget - self.samples[0]["wall_s"].value
            while len(self.samples) < wanted and time.monotonic() < end and self.sample():
                pass
            self.sum_up()

    def _run(self, variables: Mapping[str, str]) -> None:
        job, kind = self.job, self.kind
        steps, timed = kind.run_steps(), kind.timed_step()
        every = [*steps, *([timed] if timed else [])]
        if self.revision.head:
            provenance.check_tools(
                self.revision, job.toolchain, tool_parts(job, every, every_target=False), failed=False
            )
        quiet = self.case.spec.timing.model_dump(include={"cpus", "numa", "prepare"})
        # A command may start any part of its toolchain.
        reach = None if kind.knows_run_inputs() else (job.toolchain.identity, job.toolchain.packages)
        self.result.fingerprint = fingerprint(job, every, job.workspace.digests.of(job.out), quiet, reach)
        self.result.surroundings |= surroundings(job, every)
        outputs = [self.stepper.run("run", step, variables) for step in steps]
        if timed:
            self.timed = TimedStep(self.stepper, timed, variables)
            self.stepper.note([timed])
            if not steps:
                self.samples = [self.timed.sample()]
        observed = kind.read_run(outputs)
        self.outputs = observed.outputs
        self.result.facts |= observed.facts
        self.result.breakdowns |= observed.breakdowns
        self._add(metrics.metrics_of(self.case, "run", [metrics.by_name(observed.readings)]))
        if self.timed and steps:
            self.stepper.trail.pop()

    def _check(self, variables: Mapping[str, str]) -> None:
        spec = self.case.spec
        if spec.run and spec.run.reference == "base" and self.reference is None:
            self.result.notes.append("Its outputs were not compared: `expect: base` needs a base that runs.")
        elif spec.run and (spec.run.expect or spec.run.reference):
            from regress_action.engine import expecting

            expected = self.reference or expecting.expected_outputs(self.stepper, variables)
            self.job.inputs |= {file.path: self.job.folder / file.path for file in self.reference or ()}
            readings, problem = expecting.compare(self.stepper, self.outputs, expected)
            if problem:
                raise CaseFailedError(problem)
            self._add(metrics.metrics_of(self.case, "run", [metrics.by_name(readings)]))
        if spec.check:
            self.stepper.run("check", self.job.command(spec.check), variables)
        if self.timed and not self.samples:
            self.stepper.note([self.timed.step])
            self.sample()

    def sample(self) -> metrics.Sample | None:
        """One more timed run, after `run`. None where it fails."""
        assert self.timed
        try:
            self.samples.append(self.timed.sample())
        except (StepFailedError, CaseFailedError, NoDeviceToRunError):
            with self._stage("run"):
                raise
            return None
        return self.samples[-1]

    def sum_up(self) -> None:
        """Puts the samples so far into the result."""
        if self.timed:
            self.result.facts |= self.timed.observed.facts
        found = metrics.metrics_of(self.case, "run", self.samples)
        notes = [
            f"{name} is declared exact but varies between runs, so it is judged as noisy."
            for name in metrics.varying(self.case, found)
        ]
        if self.compilation.record.costs and any(metric.name == "size_bytes" for metric in found):
            notes.append("The run's own size_bytes hides the size of $out. Rename it to have both judged.")
        self.result.notes += [note for note in notes if note not in self.result.notes]
        self._add(found)

    def _add(self, found: list[Metric]) -> None:
        if not self.revision.head:
            metrics.require_directions(self.case, found)
        self.result.metrics = list({metric.name: metric for metric in self.result.metrics + found}.values())

    @contextmanager
    def _stage(self, stage: Stage) -> Iterator[None]:
        start = time.monotonic()
        try:
            try:
                yield
            finally:
                tripwires.check(self.revision, self.job.place)
        except NoDeviceToRunError as error:
            self.skip(str(error))
        except BuildError as error:
            if self.revision.head:
                raise
            failure = self.stepper.completed(error.failure.model_copy())
            failure.message = f"the toolchain `{self.job.toolchain_name}` does not build: {failure.message}"
            self._fail(failure)
        except StepFailedError as error:
            self._fail(error.failure)
        except CaseFailedError as error:
            failure = Failure(stage=stage, message=str(error))
            failure.cause = "missing" if isinstance(error, MissingError) else "error"
            self._fail(self.stepper.completed(failure))
        finally:
            self.result.duration_s += time.monotonic() - start

    def _fail(self, failure: Failure) -> None:
        job, steps = self.job, [taken.step for taken in self.stepper.trail]
        if self.result.device and self.result.device.kind != "cpu":
            job.workspace.devices.require_still(self.result.device, self.case.target_spec, job.folder)
        if self.revision.head and failure.cause != "toolchain":
            words = [word for step in steps for word in words_of(step, job.environ)]
            provenance.check_failure(self.revision, failure, [*words, failure.message.partition(": ")[2]])
            provenance.check_tools(self.revision, job.toolchain, tool_parts(job, steps), failed=True)
        failure.expected = failure.cause != "toolchain" and any(
            known.message in f"{failure.message}\n{failure.excerpt}" and known.stage in (None, failure.stage)
            for known in self.case.expected_failures
        )
        self.result.status, self.result.failure = "failed", failure
