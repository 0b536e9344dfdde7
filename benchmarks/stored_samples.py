"""How stored samples judge where the base is not clean, on recorded noise, in reports of 50 timings.

The baseline's 5 samples and the head's come from unrelated stretches of a recording.
usage: stored_samples.py [REPORTS_PER_SERIES]
"""

import sys
from dataclasses import replace

import numpy as np
import traces
from tabulate import tabulate
from targets import Targets

from regress_action.judge.evidence import BaseRun, Evidence, Need
from regress_action.judge.needs import needs, samples_wanted
from regress_action.judge.unpaired import MOST_RUNS
from regress_action.judge.weighing import judge
from regress_action.model.results import CaseResult, Metric

TIMINGS = 50


def result(samples, fingerprint):
    metric = Metric(
        name="t_us", unit="us", better="lower", value=np.median(samples), samples=samples, threshold=0.03
    )
    return CaseResult(id="a", status="passed", metrics=[metric], fingerprint=fingerprint)


def judged(trace, rng, factor):
    """The base runs the head's build, so pairs would show nothing."""
    first, second = rng.integers(len(trace) - MOST_RUNS, size=2)
    runs = (np.exp(trace[second : second + MOST_RUNS]) * factor).tolist()
    head, stored = result(runs[:1], "head"), result(np.exp(trace[first : first + 5]).tolist(), "base")
    evidence = Evidence(
        head,
        stored,
        timed=frozenset({"t_us"}),
        base=BaseRun(head, doubts=("build/bench",)),
        supplied=(Need.BASE, Need.KEPT_BASE, Need.PAIRS, Need.PAIRS),
    )
    count = 1
    if needs(evidence) is Need.SAMPLES:
        while (wanted := samples_wanted(evidence, head, count)) > count:
            head, count = result(runs[:wanted], "head"), wanted
    verdict = judge(replace(evidence, head=head))
    return verdict.verdict == "regressed", count, "For true pairs" in str(verdict.advice)


def main(reports=200):
    rng, rows = np.random.default_rng(0), []
    for name, trace in traces.series().items():
        alarms, runs, advised = np.array([judged(trace, rng, 1) for _ in range(reports * TIMINGS)]).T
        found = np.mean([judged(trace, rng, 3)[0] for _ in range(reports * 5)])
        rows.append(
            (name, alarms.reshape(reports, TIMINGS).any(axis=1).mean(), found, runs.mean(), advised.mean())
        )
    headers = [
        "Series",
        "Innocent reports that fail",
        "3× found",
        "Runs when innocent",
        "Says how to get pairs",
    ]
    print(tabulate(rows, headers, "github", floatfmt=("", ".1%", ".1%", ".0f", ".0%")), end="\n\n")
    targets = Targets()
    targets.at_most("Innocent reports that fail, worst series", max(row[1] for row in rows), 0.01, "{:.1%}")
    targets.at_least("A threefold slowdown found", np.mean([row[2] for row in rows]), 0.95, "{:.1%}")
    targets.at_least("Reports that say how to get true pairs", min(row[4] for row in rows), 1, "{:.0%}")
    targets.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
