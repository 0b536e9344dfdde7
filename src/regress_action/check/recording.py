"""Results of the working tree: gathered as they come, and stored as a baseline."""

import time
from collections.abc import Sequence

from regress_action import progress
from regress_action.baselines.stored import Baselines, Stored
from regress_action.cache.entries import emptied
from regress_action.engine.execution import Execution
from regress_action.engine.revision import Revision
from regress_action.judge.hardware import same_hardware
from regress_action.judge.unpaired import RECENT_KEPT
from regress_action.model import units
from regress_action.model.errors import RegressError
from regress_action.model.results import CaseKey, CaseResult, Results
from regress_action.readers.naming import keys_for
from regress_action.toolchains.building import kept_entry
from regress_action.toolchains.preparing import Toolchain

_ANCESTORS_SEARCHED = 500


def note_result(revision: Revision, result: CaseResult) -> None:
    """One line for each case as it ends, so that a job that is killed leaves what it measured."""
    with (revision.workspace.records / "measured.jsonl").open("a", encoding="utf-8") as file:
        file.write(result.model_dump_json() + "\n")


def results_of(revision: Revision, executions: Sequence[Execution]) -> Results:
    _warn_of_unused_settings(executions)
    return Results(
        commit=revision.git.describe(revision.commit) if revision.commit else None,
        recorded_at=time.time(),
        environment=revision.workspace.environment,
        cases=[execution.result for execution in executions],
    )


def _warn_of_unused_settings(executions: Sequence[Execution]) -> None:
    """A misspelt name would leave a metric at its default threshold without a word."""
    unused: dict[str, None] = {}
    used = {"compile_s", "peak_rss_bytes", "wall_s", "size_bytes"}
    for execution in executions:
        spec = execution.case.spec
        if execution.passed and spec.metrics:
            used.update(*(keys_for(metric.name, spec.metrics) for metric in execution.result.metrics))
            unused |= dict.fromkeys(spec.metrics)
    for name in unused.keys() - used:
        progress.warn(f"`metrics` has settings for `{name}`, but no case that ran reports it.")


def previous_baseline(
    head: Revision, baselines: Baselines, targets: set[str], sort: str = "results"
) -> str | None:
    """The nearest commit before the head that has one."""
    git = head.git
    parents = git.parents(str(head.commit))
    if not parents or baselines.has(parents[0], targets, sort):
        return parents[0] if parents else None
    try:
        git.deepen([str(head.commit)], _ANCESTORS_SEARCHED)
    except RegressError as error:
        progress.warn(error.message)
    ancestors = git.first_parents(str(head.commit), f"--max-count={_ANCESTORS_SEARCHED}")[2:]
    return baselines.first_with(ancestors, targets, sort)


def roll_recent(recorded: Results, previous: dict[CaseKey, Stored]) -> None:
    """Each baseline carries the values before it, so that a check needs no other to know the spread."""
    for case in recorded.cases:
        stored = previous.get(case.key)
        if not stored or not same_hardware(
            (stored.environment, stored.result.device), (recorded.environment, case.device)
        ):
            continue
        before = {metric.name: metric for metric in stored.result.metrics}
        for metric in case.metrics:
            old = before.get(metric.name)
            if old and not metric.exact and (factor := units.factor(old.unit, metric.unit)):
                metric.recent = [value * factor for value in [*old.recent, old.value][-RECENT_KEPT:]]


def keep_files(revision: Revision, executions: Sequence[Execution], baselines: Baselines) -> None:
    """A kept case needs its runtime too, where that comes from the repository."""
    commit = str(revision.commit)
    kept = [
        execution for execution in executions if execution.case.spec.keep and not execution.result.failure
    ]
    runtimes = {one.case.spec.run_toolchain or one.case.spec.toolchain for one in kept if one.case.spec.run}
    for name, toolchain in revision.toolchains.items():
        spec = revision.suite.toolchains[name]
        if isinstance(toolchain, Toolchain) and spec.kept_paths:
            label, entry = kept_entry(revision, name)
            if spec.keep or name in runtimes:
                baselines.keep(commit, label, entry)
    for execution in kept:
        entry = emptied(execution.job.place / "kept")
        execution.compilation.save(entry)
        baselines.keep(commit, baselines.output_label(execution.case.key), entry)
