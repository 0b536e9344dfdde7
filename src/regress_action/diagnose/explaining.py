"""From a failure to the flags and the part of the model that it needs, and a reproducer."""

import os
import re
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from regress_action import progress
from regress_action.cache.digests import files_under
from regress_action.cache.entries import emptied, key_of
from regress_action.diagnose import reducing
from regress_action.diagnose.reproducer import Reproducer
from regress_action.engine.execution import Execution
from regress_action.engine.provenance import ABSENCE
from regress_action.engine.scheduling import measure
from regress_action.engine.tools import variables_in
from regress_action.judge.cases import growth
from regress_action.judge.signatures import same_failure
from regress_action.kinds.base import CaseFailedError
from regress_action.model.bisections import Answer
from regress_action.model.steps import Step
from regress_action.model.verdicts import CaseVerdict, Explanation
from regress_action.process import children
from regress_action.process.failures import failure_of
from regress_action.search import flags as flag_search


def explain(failed: Execution, folder: Path, seconds: float, *, thorough: bool) -> Explanation:
    """`thorough` also runs the `reduce` hook, and tries the reproducer."""
    return _Search(failed, time.monotonic() + seconds).explain(folder, thorough)


def reproducer_folder(execution: Execution) -> Path:
    name = re.sub(r"[^\w.-]+", "_", execution.case.label, flags=re.ASCII)[:80]
    return execution.job.workspace.records / f"repro-{name}-{key_of(execution.case.key)[:4]}"


class _Search:
    def __init__(self, failed: Execution, deadline: float) -> None:
        assert failed.result.failure
        self.failed, self.failure, self.deadline = failed, failed.result.failure, deadline
        self.bare, options = failed.kind.without_options()
        self.groups = flag_search.grouped([*options, *failed.job.flags])
        self.runs = {tuple(range(len(self.groups))): failed}
        self.found = Explanation(compiles=1, toolchain=failed.job.toolchain.description)
        # A time-out is told from a cure only by a machine that has nothing else to do.
        self.workers = 1 if self.failure.cause in ("timeout", "killed") else failed.job.workspace.jobs

    def explain(self, folder: Path, thorough: bool) -> Explanation:
        found, groups = self.found, self.groups
        progress.say(f"Explaining {self.failed.case.label}")
        blame = flag_search.blame(len(groups), self._ask_all)
        if (blame.culprits or blame.sets) and not self._comes_back():
            blame = flag_search.Blame(tuple(range(len(groups))), complete=True)
            found.notes.append("It is flaky: with all its flags it did not fail in the same way again.")
            groups = []
        found.culprit_flags = [" ".join(groups[index]) for index in blame.culprits]
        found.culprit_sets = [[" ".join(groups[index]) for index in subset] for subset in blame.sets]
        found.minimal_flags = [word for index in blame.minimal for word in self.groups[index]]
        found.flags_searched = blame.complete and bool(groups)
        if not blame.complete or not self._find_parts():
            found.notes.append("The time for explaining ran out; `regress explain` goes on to the end.")
        smallest = self.runs[blame.minimal]
        found.command = _as_typed(smallest)
        reproducer = Reproducer(smallest, folder)
        reproducer.write()
        found.reproducer = str(reproducer.script)
        found.notes += reproducer.notes
        if thorough and smallest.case.spec.reduce:
            found.notes.append(
                reducing.reduce(smallest, reproducer, max(self.deadline - time.monotonic(), 1))
            )
        elif thorough:
            found.compiles += 1
            again = reducing.replayed(reproducer.script, smallest.job.workspace.environ)
            if again is None:
                found.notes.append("`repro.sh` ends with status 0: look for the error in what it prints.")
            elif ABSENCE.search(again.message) and not ABSENCE.search(self.failure.message):
                found.notes.append(f"`repro.sh` lacks a file; list it in `sources`. It says: {again.message}")
            for made in ("out", "scratch"):
                emptied(folder / made).rmdir()
        return found

    def _comes_back(self) -> bool:
        """Otherwise every flag would seem to cure it."""
        every = tuple(range(len(self.groups)))
        try:
            return self._ask_all([every]) == ["bad"]
        except flag_search.OutOfTimeError:
            return True
        finally:
            self.runs[every] = self.failed

    def _ask_all(self, subsets: Sequence[flag_search.Subset]) -> list[Answer]:
        def compiled(subset: flag_search.Subset) -> Execution:
            self._spend()
            flags = [word.replace("${", "$${") for index in subset for word in self.groups[index]]
            case = self.bare.with_flags(flags).changed(expect_failure=[])
            execution = self.runs[subset] = Execution(self.failed.revision, case, f"explain {subset}")
            execution.reference = self.failed.reference
            execution.compile()
            return execution

        executions = children.in_parallel(compiled, subsets, self.workers)
        self.found.compiles += len(executions)
        return list(map(self._answer, executions))

    def _answer(self, execution: Execution) -> Answer:
        if self.failure.stage != "compile":
            self._spend()
            measure(execution, samples=1)
        if same_failure(execution.result.failure, self.failure):
            return "bad"
        emptied(execution.job.place)
        return "good" if execution.passed else "unknown"

    def _spend(self) -> None:
        """A try that would end after the deadline is not begun."""
        if time.monotonic() + self.failed.result.duration_s > self.deadline:
            raise flag_search.OutOfTimeError

    def _find_parts(self) -> bool:
        job, kind = self.failed.job, self.failed.kind
        if self.failure.stage != "compile" or not self.failed.stepper.trail:
            return True
        folder = emptied(job.place / "parts")

        def fails_alone(step: Step) -> bool:
            self._spend()
            output = children.run(job.launch(step))
            failure = failure_of("compile", output, job.case.spec.timeout, kind.diagnose(output))
            failure.message = job.portable(failure.message)
            return bool(output.status) and same_failure(failure, self.failure)

        try:
            splitting = kind.split_steps(folder)
            for step in splitting:
                fails_alone(step)
            parts = kind.part_steps(folder)
            answers = children.in_parallel(fails_alone, parts.values(), self.workers)
        except flag_search.OutOfTimeError:
            return False
        self.found.compiles += len(splitting) + len(parts)
        self.found.parts = [name for name, fails in zip(parts, answers, strict=True) if fails]
        self.found.part_count = len(parts)
        if splitting and not self.found.parts:
            self.found.notes.append(
                "No executable fails alone." if parts else "It fails before any executable is formed."
            )
        return True


def _as_typed(execution: Execution) -> str:
    """The steps up to the failure, for a bug report: tools by their names, and no path of this machine."""
    job, lines = execution.job, []
    for taken in execution.stepper.trail:
        step = taken.step
        if step.script and execution.case.spec.kind == "command":
            named = [
                name
                for name in taken.variables
                if re.search(rf"\$\{{?{name}\b", step.script) and name not in ("out", *job.needed)
            ]
            lines += ["out=."] * ("out=." not in lines and "out" in variables_in(step.script))
            lines += [f"{name}={shlex.quote(job.portable(taken.variables[name]))}" for name in named]
            lines += [f"set -- {shlex.join(job.flags)}"] * ("$@" in step.script) + [step.script.strip()]
        else:
            words = [job.portable(word) for word in step.argv]
            words = [re.sub(r"\$(out|scratch)/", "" if at else "./", word) for at, word in enumerate(words)]
            words = ["." if word in ("$out", "$scratch") else word for word in words]
            words = [os.path.basename(word) if word.startswith("/") else word for word in words]
            words = [word for word in words if not word.startswith("--iree-scheduling-dump-statistics")]
            lines.append(shlex.join(words) + (f" < {os.path.basename(step.stdin)}" if step.stdin else ""))
    return "\n".join(lines)


def show_growth(verdict: CaseVerdict, base: Execution, head: Execution) -> None:
    """Where the kind can size each executable, names those that grew instead of the files."""
    sizes = list(map(_executable_sizes, (base, head)))
    for row in verdict.metrics:
        if row.name == "size_bytes" and row.verdict in ("regressed", "accepted"):
            row.grew = growth(*sizes) or row.grew
        elif row.name.endswith(("dispatch_count", "executable_count")) and row.verdict == "regressed":
            new = [name for name in sizes[1] if name not in sizes[0]]
            row.note = row.note or (f"new executables: {', '.join(new[:8])}" if new else "")


def _executable_sizes(execution: Execution) -> dict[str, float]:
    again = Execution(execution.revision, execution.case, "sizes")
    job = again.job
    job.needed = execution.job.needed
    folder = emptied(job.place / "sizes")
    job.begin(running=False)
    try:
        for step in again.kind.size_steps(folder):
            children.run(job.launch(step))
    except CaseFailedError:
        return {}
    return {file.stem.removeprefix("module_"): file.stat().st_size for file in files_under(folder)}
