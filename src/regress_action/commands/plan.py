"""`regress plan`"""

import json
from typing import Any

from regress_action import progress
from regress_action.baselines.opening import open_baselines
from regress_action.check.recording import previous_baseline
from regress_action.commands.base import Options, Outcome
from regress_action.commands.selecting import selection_of
from regress_action.engine.checkout import Checkout
from regress_action.engine.workspace import Workspace
from regress_action.kinds import KINDS
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import CaseKey
from regress_action.report.text import table
from regress_action.suite import loader
from regress_action.suite.sharding import Shard, balanced

_MAX_JOBS = 256


def main(options: Options, shards: int | None) -> Outcome:
    suite = loader.load(options.config, KINDS)
    cases = suite.select(selection_of(options))
    # The bisect and tune workflows take the first job's runner, and a name may be part of another case's.
    named = {case.target for case in cases if not {case.id, case.name}.isdisjoint(options.patterns)}
    targets = sorted(suite.targets, key=lambda target: target not in named)
    by_target = {target: [case for case in cases if case.target == target] for target in targets}
    durations = _durations(options, {case.target for case in cases})
    plans = {
        target: balanced(own, shards or suite.targets[target].shards, durations)
        for target, own in by_target.items()
        if own
    }
    fleet = {target: len(plan) for target, plan in plans.items()}
    if sum(fleet.values()) > _MAX_JOBS:
        raise UsageError(
            f"The plan has {sum(fleet.values())} jobs, and GitHub allows {_MAX_JOBS}.", "Use fewer shards."
        )
    jobs: list[dict[str, Any]] = []
    rows = []
    for target, plan in plans.items():
        spec, own = suite.targets[target], by_target[target]
        for number, positions in enumerate(plan, 1):
            jobs.append(
                {
                    "id": str(len(jobs) + 1),
                    "name": f"{target} {number}/{len(plan)}",
                    "target": target,
                    "shard": str(Shard(number, len(plan), positions, len(own), fleet)),
                    "runs-on": spec.runs_on or ["ubuntu-latest"],
                    "compile-on": spec.compile_on or "",
                }
            )
            seconds = sum(durations.get(own[position].key, 0) for position in positions)
            rows.append(
                [jobs[-1]["name"], ", ".join(jobs[-1]["runs-on"]), str(len(positions)), f"{seconds:.1f} s"]
            )
    matrix, compiling = json.dumps({"include": jobs}), [job for job in jobs if job["compile-on"]]
    headers = ["Job", "Runs on", "Cases", "Recorded time"]
    return Outcome(
        lambda: table(rows, headers),
        lambda: table(rows, headers, markdown=True),
        lambda: matrix,
        outputs={"matrix": matrix, "compile-matrix": json.dumps({"include": compiling}) if compiling else ""},
    )


def _durations(options: Options, targets: set[str]) -> dict[CaseKey, float]:
    try:
        with Workspace(options.environ) as workspace:
            head = Checkout.of_working_tree(workspace, options.config)
            baselines, commit = open_baselines(head, options.store, workspace.work), str(head.commit)
            latest = commit if baselines.has(commit, targets) else previous_baseline(head, baselines, targets)
            stored = baselines.load(latest, targets, None) if latest else {}
    except RegressError as error:
        progress.warn(f"The shards are not balanced by recorded times. {error.message}")
        return {}
    return {key: found.result.duration_s for key, found in stored.items()}
