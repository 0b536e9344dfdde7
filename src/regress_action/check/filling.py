"""Records an old commit for the history, as a baseline only where this job's tools cannot have changed it."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from regress_action.baselines.stored import FILLED, Baselines
from regress_action.check import recording
from regress_action.check.base import Base
from regress_action.check.borrowing import is_vouched_for, require_nothing_borrowed
from regress_action.check.change import Change
from regress_action.check.earlier import suite_before
from regress_action.check.examining import examined
from regress_action.check.machine import Machine
from regress_action.check.other_commits import run_what_builds
from regress_action.engine.checkout import Checkout
from regress_action.engine.repeating import try_again
from regress_action.engine.running import Ran
from regress_action.model.errors import RegressError, UnavailableError, UsageError
from regress_action.model.results import CaseKey
from regress_action.suite.model import Case, Suite


@dataclass(frozen=True)
class Gap:
    """The cases of one commit that the store lacks. They go by the names that they had there."""

    commit: str
    config: Path
    suite: Suite
    cases: Sequence[Case]
    has_others: bool
    """Some of the wanted cases are stored already."""


@dataclass(frozen=True)
class Filled:
    """What became of those cases. Each of the mappings gives the reason."""

    witnesses: Sequence[CaseKey] = ()
    history_only: dict[CaseKey, str] = field(default_factory=dict)
    left_out: dict[CaseKey, str] = field(default_factory=dict)
    failing: int = 0


def gap_at(
    tree: Checkout, commit: str, wanted: Collection[CaseKey] | None, baselines: Baselines, needs_device: bool
) -> Gap | str:
    """Gives the reason where there is nothing to run. `wanted` has today's keys; None is every case."""
    try:
        earlier = suite_before(tree, commit)
    except UsageError as error:
        return f"its suite is not valid: {error.message}"
    if not earlier or not (suite := tree.suite_at(commit, earlier.config)):
        return f"it has no {tree.config}"
    keys = suite.by_key if wanted is None else {earlier.renamed.get(key, key) for key in wanted}
    if not (cases := [case for case in suite.cases if case.key in keys]):
        return "it has none of these cases"
    targets = {case.target for case in cases}
    stored = baselines.of_suite(earlier.config).load(commit, targets, None, (FILLED, "results"))
    done = {key for key, one in stored.items() if not (needs_device and one.result.status == "skipped")}
    lacking = [case for case in cases if case.key not in done]
    return Gap(commit, earlier.config, suite, lacking, len(lacking) < len(cases))


def fill(tree: Checkout, gap: Gap, baselines: Baselines, asked_targets: Collection[str]) -> Filled:
    baselines = baselines.of_suite(gap.config)
    try:
        checkout = tree.at(gap.commit, gap.suite, config=gap.config)
    except UnavailableError as error:
        return Filled(left_out={case.key: error.message for case in gap.cases})
    with closing(checkout):
        try:
            runs, left_out = run_what_builds(checkout, gap.cases, "Recording", asked_targets=asked_targets)
        except UsageError as error:  # Some mistakes in a suite show only when it runs.
            return Filled(left_out={case.key: error.message for case in gap.cases})
        cases = [case for case in gap.cases if case.key not in left_out]
        runs, machine = try_again(runs, cases, None), Machine(Change(checkout, gap.commit))
        witnesses, history_only = [], {}
        for ran in (runs[case.key] for case in cases):
            try:
                if doubt := _doubt(ran, machine):
                    history_only[ran.case.key] = doubt
                else:
                    witnesses.append(ran)
            except UnavailableError as error:
                left_out[ran.case.key] = error.message
        if others := [runs[key] for key in history_only]:
            baselines.save(recording.results_of(checkout, others), FILLED)
        if witnesses:
            recording.keep_files(checkout, witnesses, baselines)
            results = recording.results_of(checkout, witnesses)
            baselines.save(recording.with_recent(results, _parent(checkout, witnesses, baselines)))
    failing = sum(ran.result.status == "failed" for ran in (*witnesses, *others))
    return Filled([ran.case.key for ran in witnesses], history_only, left_out, failing)


def _doubt(ran: Ran, machine: Machine) -> str:
    """Says why a run is no witness. Raises UnavailableError where it failed for no fault of its commit."""
    try:
        require_nothing_borrowed(ran)
    except UnavailableError as error:
        if ran.result.failure:
            raise
        return error.message
    if ran.result.failure and ran.result.failure.cause == "missing":
        return f"this job may lack a tool: {ran.result.failure.message}"
    run = examined(ran, ran, None, machine)
    if is_vouched_for(ran) or (run.is_clean and not run.packages):
        return ""
    taken = [*run.doubts, *run.packages]
    return (
        f"this job may have supplied {', '.join(taken[:3])}"
        if taken
        else f"it is not watched, as {run.unwatched}"
    )


def _parent(checkout: Checkout, runs: Sequence[Ran], baselines: Baselines) -> Base | None:
    with suppress(RegressError):
        for parent in checkout.git.parents(str(checkout.commit))[:1]:
            return Base.load(checkout, parent, baselines, {ran.case.target for ran in runs})
    return None
