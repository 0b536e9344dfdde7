"""A compiled case's run: once for its outputs and inputs, and then as often as its timing needs."""

import copy
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from regress_action import masking
from regress_action.cache.digests import ABSENT
from regress_action.devices.base import Found
from regress_action.devices.leases import CPU
from regress_action.engine import metrics
from regress_action.engine.checkout import Checkout
from regress_action.engine.compile_cache import named_inputs
from regress_action.engine.compiling import Compiled, Needed, Stages
from regress_action.engine.job import CaseJob
from regress_action.engine.metrics import Sample
from regress_action.engine.outside import Input, outside_inputs, recorded
from regress_action.engine.reads import PLUMBING, Reads
from regress_action.engine.steps import ENDINGS, TURNED_OFF, Steps, Taken, confirmed
from regress_action.engine.timed import TimedStep
from regress_action.kinds.base import Kind, Observed, TensorFile
from regress_action.model.keys import key_of
from regress_action.model.results import CaseResult, Metric, Stage
from regress_action.model.steps import Trace
from regress_action.suite.model import Case


@dataclass(frozen=True)
class Ran:
    """A case as far as it got. One that has no run, or did not compile, holds only its compile."""

    compiled: Compiled
    job: CaseJob
    kind: Kind
    result: CaseResult
    trail: tuple[Taken, ...]
    reference: Sequence[TensorFile] | None = None
    """The outputs that it had to give, for `expect: base`."""
    reads: Reads = field(default_factory=Reads)
    outside: Mapping[str, Input] = field(default_factory=dict)
    outputs: Sequence[TensorFile] = ()
    timed: TimedStep | None = None
    samples: tuple[Sample, ...] = ()
    printed: str = ""
    """The standard output of its last sample."""

    @classmethod
    def of(cls, compiled: Compiled, reference: Sequence[TensorFile] | None = None) -> "Ran":
        return cls(compiled, compiled.job, compiled.kind, compiled.result, compiled.trail, reference)

    @property
    def case(self) -> Case:
        return self.job.case

    @property
    def checkout(self) -> Checkout:
        return self.job.checkout

    @property
    def passed(self) -> bool:
        return self.result.status == "passed"

    @property
    def timed_metrics(self) -> list[Metric]:
        sampled = self.samples[0] if self.samples else {}
        return [metric for metric in self.result.metrics if metric.name in sampled and not metric.exact]

    @property
    def stages(self) -> Stages:
        """A compile that was supplied has read nothing here."""
        compiled = self.compiled
        stages = {
            f"{need.case.id}/{name}": stage
            for need in compiled.order.needs
            for name, stage in need.stages.items()
        }
        stages |= {
            **compiled.toolchain_stage,
            "compile": (compiled.reads or Reads(), compiled.outside),
            "run": (self.reads, self.outside),
        }
        return {name: stage for name, stage in stages.items() if stage[0].states}

    @property
    def states(self) -> dict[str, str]:
        return {name: state for reads, _ in self.stages.values() for name, state in reads.states.items()}

    @property
    def unwatched(self) -> str:
        return next((reads.unwatched for reads, _ in self.stages.values() if reads.unwatched), "")

    @property
    def as_need(self) -> Needed:
        return Needed(
            self.case, self.result, self.job.out, self.compiled.made.union(self.reads.left), self.stages
        )

    def with_result(self, **fields: object) -> "Ran":
        return replace(self, result=self.result.changed(**fields))

    def with_case(self, case: Case) -> "Ran":
        """Gives a compile other settings for its run."""
        return replace(self, job=replace(self.job, case=case))

    def devices(self) -> list[Found]:
        """Gives those that it can run on, or raises NoDeviceError."""
        target = self.case.target_spec if self.case.spec.run and self.kind.runs_on_device() else CPU
        return self.job.workspace.devices.find(target, self.job.folder)


def run(ready: Ran, device: Found, samples: int | None, unwatched: str = "") -> Ran:
    """Runs and checks it on a leased device. By default it takes as many samples as `timing` says."""
    start, timing = time.monotonic(), ready.case.spec.timing
    ran = confirmed(
        lambda reason: _attempt(ready, device, reason),
        unwatched if ready.job.workspace.watches else TURNED_OFF,
    )
    ran = sampled(ran, timing.samples if samples is None else samples)
    return ran.with_result(duration_s=ready.compiled.result.duration_s + time.monotonic() - start)


def sampled(ran: Ran, count: int) -> Ran:
    """Adds samples until it has that many, or they have taken the case's budget."""
    if not (ran.passed and ran.timed):
        return ran
    sampler = Sampler(ran, ran.timed, list(ran.samples))
    end = (
        time.monotonic() + ran.case.spec.timing.budget - sum(sample["wall_s"].value for sample in ran.samples)
    )
    while (
        not sampler.samples or (len(sampler.samples) < count and time.monotonic() < end)
    ) and sampler.take():
        pass
    return sampler.finished()


class Sampler:
    """Repeats a case's timed step, unwatched, until it is finished or a run fails."""

    def __init__(self, ran: Ran, timed: TimedStep, samples: list[Sample]) -> None:
        self._ran, self._timed, self.samples = ran, timed, samples
        self._steps, self._facts = Steps(ran.job, ran.kind), ran.result.facts

    def take(self) -> Sample | None:
        try:
            sample, facts = self._timed.sample(self._steps)
        except ENDINGS as error:
            self._ran = replace(self._ran, result=self._steps.ended(self._ran.result, "run", error))
            return None
        self.samples.append(sample)
        self._facts = self._facts | facts
        return sample

    def finished(self) -> Ran:
        ran, last = self._ran, self._steps.last
        result = metrics.added(ran.result.changed(facts=self._facts), ran.job, "run", self.samples)
        notes = [
            f"{metric.name} is declared exact but varies between runs, so it is judged as noisy."
            for metric in result.metrics
            if metric.stage == "run"
            and not metric.exact
            and ran.case.spec.settings_for(metric.name).get("exact")
        ]
        if ran.compiled.record.costs and any("size_bytes" in sample for sample in self.samples[:1]):
            notes.append("The run's own size_bytes hides the size of $out. Rename it to have both judged.")
        result = result.changed(notes=list(dict.fromkeys(result.notes + notes)))
        return replace(
            ran, result=result, samples=tuple(self.samples), printed=last[1].stdout if last else ran.printed
        )


def _attempt(ready: Ran, device: Found, unwatched: str) -> tuple[Ran, list[Trace]]:
    compiled, spec, variables = ready.compiled, ready.case.spec, device.variables
    flags = (
        list(map(masking.unmasked, compiled.record.flags)) if compiled.reads is None else compiled.job.flags
    )
    job = replace(ready.job, compiled_with=flags)
    kind = copy.copy(compiled.kind)
    kind.job = job
    steps, result = Steps(job, kind, unwatched), compiled.result
    stage: Stage = "run"
    observed, timed, first = Observed(), None, None
    try:
        if spec.run:
            result = result.changed(device=device.device)
            once, timed_step = kind.run_steps(), kind.timed_step()
            outputs = [steps.run("run", step, variables) for step in once]
            timed = TimedStep.of(job, kind, timed_step, variables) if timed_step else None
            first = _first_sample(timed, steps) if timed and not once else None
            observed = metrics.without_secrets(kind.read_run(outputs))
            result = result.changed(
                facts=result.facts | observed.facts, breakdowns=result.breakdowns | observed.breakdowns
            )
            result = metrics.added(result, job, "run", [metrics.by_name(observed.readings)])
        stage = "check"
        result = _checked(result, steps, observed.outputs, ready.reference, variables)
        stage = "run"
        first = _first_sample(timed, steps) if timed and not first else first
    except ENDINGS as error:
        result = steps.ended(result, stage, error)
    reads = steps.reads()
    outside = outside_inputs(job.checkout, reads, compiled.made)
    result = result.changed(inputs=result.inputs | {"run": recorded(job.checkout, outside, reads.unwatched)})
    ran = Ran(compiled, job, kind, result, (*compiled.trail, *steps.trail), ready.reference, reads, outside)
    if ran.passed:
        ran = replace(ran, outputs=_own_copies(job, observed.outputs), timed=timed)
        ran = ran.with_result(fingerprint=_fingerprint(steps, reads))
    if ran.passed and first and not any(trace.calls for trace in steps.traces):
        ran = replace(ran.with_result(facts=result.facts | first[1]), samples=(first[0],), printed=first[2])
    return ran, steps.traces


def _first_sample(timed: TimedStep, steps: Steps) -> tuple[Sample, dict[str, str], str]:
    """Also gives its facts, and what it printed. Where it is watched, it is no sample."""
    steps.note(*(timed.prepare[:1] if timed.prepare else ()), timed.step)
    sample, facts = timed.sample(steps)
    return sample, facts, steps.last[1].stdout if steps.last else ""


def _checked(
    result: CaseResult,
    steps: Steps,
    outputs: Sequence[TensorFile],
    reference: Sequence[TensorFile] | None,
    variables: Mapping[str, str],
) -> CaseResult:
    job, spec = steps.job, steps.job.case.spec
    if spec.run and (spec.run.expect or spec.run.reference):
        from regress_action.engine import expecting  # Other cases do without numpy, which is slow to import.

        if spec.run.reference == "base":
            result = result.changed(output_samples=expecting.samples_of(outputs))
        if spec.run.reference == "base" and reference is None:
            result = result.changed(
                notes=["Its outputs were not compared: `expect: base` needs a base that runs."]
            )
        else:
            readings = expecting.compare(
                steps, outputs, reference or expecting.expected_outputs(steps, variables)
            )
            result = metrics.added(result, job, "run", [metrics.by_name(readings)])
    if spec.check:
        steps.run("check", job.command(spec.check), variables)
    return result


def _own_copies(job: CaseJob, outputs: Sequence[TensorFile]) -> list[TensorFile]:
    """The other side may write to the same path, and would then be compared with itself."""
    return [
        replace(file, path=shutil.copyfile(file.path, f"{job.scratch}/own_{index}{Path(file.path).suffix}"))
        if Path(file.path).is_file() and not Path(file.path).is_relative_to(job.place)
        else file
        for index, file in enumerate(outputs)
    ]


def _fingerprint(steps: Steps, reads: Reads) -> str:
    """Two runs with the same one have the same inputs. No path of this machine or secret goes into it."""
    job, checkout, spec = steps.job, steps.job.checkout, steps.job.case.spec
    named = {name for taken in steps.trail for name in taken.step.variables_named} | job.variables.keys()
    return key_of(
        [masking.masked(job.portable(repr(taken.step))) for taken in steps.trail],
        {
            name: masking.masked(job.portable(job.environ.get(name, "")))
            for name in named - {"regress_include"}
        },
        {name: digest for name, digest in (checkout.environment.variables or {}).items() if name != "PATH"},
        spec.model_dump(
            include={"kind": True, "env": True, "read": True, "timing": {"cpus", "numa", "prepare"}}
        ),
        [named_inputs(job), job.workspace.cache.digests.of(job.out), checkout.job_definition],
        {
            name: state
            for name, state in reads.states.items()
            if name[0] == "." and state != ABSENT and not name.endswith("/pyvenv.cfg")
        },
        sorted(
            state for name, state in reads.files.items() if name[0] != "." and not PLUMBING.fullmatch(name)
        ),
        reads.unwatched
        and [
            checkout.contents,
            job.workspace.cache.digests.of(checkout.root / checkout.config),
            job.toolchain.identity,
            job.toolchain.packages_digest,
        ],
    )
