"""One push and one pull request, while 30% of the requests to the stand-in for GitHub fail."""

import gzip
import json
import time
from collections import Counter
from dataclasses import dataclass

from standins.github import GitHub
from suites import BROKEN, change, counting
from workflow.acting import Runner


@dataclass
class Trial:
    problems: list
    faults: Counter
    longest_s: float


def trial(folder, seed):
    project = counting(folder / "project")
    with GitHub(private=bool(seed % 2)) as github:
        runner, pull = Runner(github, project, folder), github.repository.open_pull("0" * 40)
        if seed % 3 == 0:
            pull.comment("Looks good")
        github.faults.at_random(seed, 0.3)
        times = [time.monotonic()]
        pushed = runner.push(status=None)
        change(project, {"alpha.src": BROKEN})
        times.append(time.monotonic())
        checked = runner.pull_request(pull, status=None)
        times.append(time.monotonic())
    stored = [asset.content for asset in github.repository.assets if asset.name.endswith(".json.gz")]
    ours = [comment for comment in pull.comments if "regress-action" in comment.body]
    problems = {
        "duplicate comment": len(ours) > 1,
        "no comment": not ours,
        "lost baseline": not stored,
        "corrupt baseline": any(len(json.loads(gzip.decompress(one))["cases"]) != 2 for one in stored),
        "false pass": checked.status == 0 or any("1 broken" not in comment.body for comment in ours),
        "gave up": 3 in (pushed.status, checked.status),
    }
    faults = Counter(request.fault or "none" for request in github.requests)
    return Trial(
        [name for name, found in problems.items() if found],
        faults,
        max(times[1] - times[0], times[2] - times[1]),
    )
