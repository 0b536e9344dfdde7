"""The trials: ask the space, build, check, time against the untuned build, record, tell the space."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from regress_action import progress
from regress_action.disk import remove
from regress_action.engine.compiling import compile_case
from regress_action.engine.job import CaseJob
from regress_action.engine.steps import StepFailedError, Steps
from regress_action.judge.sequential import GROSS_RATIO
from regress_action.kinds.command.loops import PASSES
from regress_action.model.errors import RegressError, UsageError
from regress_action.tuning import data, loops, variants
from regress_action.tuning.bench import Bench, Build, Gain
from regress_action.tuning.journal import Journal
from regress_action.tuning.spaces import SampledSpace, Space
from regress_action.tuning.trials import Configuration, Trial
from regress_action.tuning.tuner import Command, OutsideTuner

_OUTCOME = {"status", "message", "runtime", "untuned_runtime", "speedup"}
_MOST_PAIRS = 15


@dataclass(frozen=True)
class Budget:
    """Both count the trials of an interrupted search."""

    trials: int | None
    seconds: float | None

    def share_spent(self, trials: list[Trial]) -> float:
        by_count = 0.0 if self.trials is None else (len(trials) - 1) / self.trials
        by_time = 0.0 if self.seconds is None else sum(trial.seconds for trial in trials) / self.seconds
        return min(1.0, max(by_count, by_time))


def space_of(bench: Bench, out: Path, sampler: str, seed: int) -> Space:
    if spec := variants.tuner_of(bench.case):

        def run(key: str, command: Command, variables: Mapping[str, str]) -> None:
            job = CaseJob(bench.checkout, variants.with_more(bench.case, [], variables), "tuner")
            steps = Steps(job, bench.untuned.ran.kind)
            try:
                steps.run("compile", job.command(command))
            except StepFailedError as error:
                failure = steps.completed(error.failure)
                raise RegressError(
                    f"The tuner's `{key}` failed: {failure.message}", f"Its log: {failure.log}"
                ) from None

        def generate(variables: Mapping[str, str]) -> None:
            # An earlier winner's flags would read a proposal, and there is none yet.
            own = [flag for flag in bench.case.spec.flags if flag.flag not in spec.flags]
            case = variants.with_more(bench.case.changed(flags=own), spec.generate_flags, variables)
            if failure := compile_case(
                replace(bench.order, case=case, tag="tuner", cached=False)
            ).result.failure:
                message = f"The build with {' '.join(spec.generate_flags)} failed: {failure.message}"
                raise RegressError(message, "Use the compiler that goes with this tuner.")

        return OutsideTuner(spec, out.absolute() / "tuner", run, generate)
    return SampledSpace(bench.tune.flags, _loop_space(bench), sampler, seed)


def _loop_space(bench: Bench) -> dict[tuple[str, str], list[int]]:
    wanted = bench.tune.loops
    if not wanted:
        return {}
    found = loops.read_loops(bench.loop_data)
    values = {name: getattr(wanted, name) for name in PASSES}
    space = loops.tunables(found, wanted.functions, wanted.files, wanted.passes, values)
    if space:
        progress.say(f"Tuning {len({loop for loop, _ in space})} of {len(found)} loops")
        return space
    if not found:
        cause = "its build gave the clang wrapper no loop"
        remedy = "Compile every file anew each time, with $CC, $CXX, cc or c++."
    elif not any(loop.optimized for loop in found):
        cause, remedy = "its loops are compiled at -O0, where hints do nothing", "Add -O2 or -O3 to `flags`."
    else:
        functions = dict.fromkeys(f"{loop.function} ({loop.file})" for loop in found if not loop.system)
        cause = f"`tune.loops` leaves none of its {len(found)} loops to tune"
        remedy = f"There are loops in: {', '.join(list(functions)[:20])}."
    raise UsageError(f"{bench.case.place}: {cause}.", remedy)


def search(bench: Bench, space: Space, journal: Journal, budget: Budget) -> None:
    trials, out = journal.trials, journal.path.parent

    def record(trial: Trial) -> None:
        folder = data.folder_of(out, trial.number)
        remove(folder)
        if bench.loop_data.exists():
            shutil.copytree(bench.loop_data, folder)
        journal.add(trial)

    if trials:
        progress.say(f"Resuming after trial {len(trials) - 1}")
        if trials[0].binary != bench.untuned.binary:
            progress.warn(
                "The untuned build is not the one of the earlier trials. If it has changed, add --restart."
            )
    else:
        record(_untuned_trial(bench))
    for trial in trials:
        space.tell(trial)
    with progress.bar(f"Tuning {bench.case.label}", 1) as advance:
        shown = 0.0
        while (spent := budget.share_spent(trials)) < 1:
            advance(spent - shown)
            shown, start = spent, time.monotonic()
            configuration = space.ask()
            if configuration is None:
                progress.say("Nothing is left to try")
                break
            trial = _attempt(bench, configuration, trials)
            trial.seconds = time.monotonic() - start
            record(trial)
            progress.say(f"Trial {trial.number}: {_summary(trial)}")
            space.tell(trial)
    space.finish()


def _untuned_trial(bench: Bench) -> Trial:
    value = bench.metric.value
    return Trial(
        number=0,
        configuration=Configuration(),
        status="passed",
        binary=bench.untuned.binary,
        runtime=value,
        untuned_runtime=value,
        speedup=1.0,
    )


def _attempt(bench: Bench, configuration: Configuration, earlier: list[Trial]) -> Trial:
    build = bench.build(configuration, "trial", record=True)
    trial = Trial(number=len(earlier), configuration=configuration, status="passed", binary=build.binary)
    if twin := next((other for other in earlier if build.binary and other.binary == build.binary), None):
        return trial.model_copy(update=twin.model_dump(include=_OUTCOME) | {"same_as": twin.number})
    gain = bench.verify(build) and _timed(bench, build, max(other.speedup or 0 for other in earlier))
    trial.status, trial.message = build.outcome
    if gain:
        trial.runtime, trial.untuned_runtime, trial.speedup = gain.value, gain.other_value, gain.speedup
    elif build.passed:
        trial.status, trial.message = "failed", f"run: did not give {bench.metric.name} again"
    return trial


def _timed(bench: Bench, build: Build, best: float) -> Gain | None:
    # Where runs are short, a trial may as well be timed for half as long as it took to build.
    cheap = bench.pairs_in(build.ran.compiled.record.costs.get("compile_s", 0) / 2)
    pairs = max(bench.case.spec.timing.samples, min(cheap, _MOST_PAIRS))
    gain = bench.estimate(build, bench.untuned, pairs)
    if gain and best < gain.speedup and gain.low < best * GROSS_RATIO:
        # The search goes on from the best trial, which one lucky measurement must not decide.
        return bench.estimate(build, bench.untuned, 2 * pairs)
    return gain


def _summary(trial: Trial) -> str:
    if trial.same_as is not None:
        return f"the same binary as trial {trial.same_as}"
    return f"{trial.speedup:.3f}×" if trial.speedup else f"{trial.status}, at {trial.message}"
