"""The action against a stand-in for GitHub that fails 30% of its requests. usage: faults.py [SEEDS]"""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from driving import scratch
from tabulate import tabulate
from targets import Targets
from workflow.faulty import trial

from regress_action.github.retry import MOST_SECONDS_WAITING


def main(seeds=200):
    # Most of a trial is waiting.
    with scratch() as folder, ThreadPoolExecutor(6) as pool:
        trials = list(pool.map(lambda seed: trial(folder / str(seed), seed), range(seeds)))
    faults = sum((one.faults for one in trials), Counter())
    print(tabulate(faults.most_common(), ["Fault", "Requests"], "github"), end="\n\n")
    targets = Targets()
    for problem in (
        "duplicate comment",
        "no comment",
        "lost baseline",
        "corrupt baseline",
        "false pass",
        "gave up",
    ):
        count = sum(problem in one.problems for one in trials)
        targets.at_most(f"Of {seeds} runs: {problem}", count, 0, "{}")
    targets.at_most("Longest step", max(one.longest_s for one in trials), MOST_SECONDS_WAITING, "{:.0f} s")
    targets.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
