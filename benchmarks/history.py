"""How well `regress history` places steps, finds creep and ignores noise, and what a large page costs.

python benchmarks/history.py [--seeds N] [--trace FILE.csv ...] [--html FILE]

A trace holds timings of unchanged programs: a header, a column of times, then a column for each program.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

from regress_action import history
from regress_action.history.changes import Point, find_changes
from regress_action.results import CaseResult, Commit, Metric, Results

COMMITS = 1000
METRICS = 200


def normal(random):
    return 1 + 0.02 * random.standard_normal(COMMITS)


def with_outliers(random):
    return normal(random) * np.where(random.random(COMMITS) < 0.05, random.uniform(1.1, 2, COMMITS), 1)


def wandering(random):
    """Each commit keeps 0.7 of the noise of the one before."""
    weights = 0.7 ** np.arange(40)
    shocks = random.standard_normal(COMMITS + len(weights) - 1)
    return 1 + 0.02 * np.convolve(shocks, weights / np.linalg.norm(weights), "valid")


def replayed(path, back_to_back):
    """Each commit is 10 consecutive runs of one program, right after the last commit's or at any time."""
    programs = np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:].T

    def noise(random):
        runs = programs[random.integers(len(programs))]
        if back_to_back:
            starts = random.integers(len(runs) - 10 * COMMITS) + 10 * np.arange(COMMITS)
        else:
            starts = random.integers(len(runs) - 10, size=COMMITS)
        return runs[starts[:, None] + np.arange(10)]

    return noise


def changes(samples, slowdown, kind):
    samples = (samples.T * slowdown).T.reshape(COMMITS, -1)
    pairs = zip(np.median(samples, axis=1).tolist(), samples.min(axis=1).tolist(), strict=True)
    points = [Point(commit, value, best, 0) for commit, (value, best) in enumerate(pairs)]
    return [change for change in find_changes(points, False, 0.05, "lower") if change.kind == kind]


def accuracy(noise, seeds):
    counts = np.zeros(7)
    commits = np.arange(COMMITS)
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        samples, planted = noise(random), random.integers(20, COMMITS - 20)
        small, large = (changes(samples, np.where(commits < planted, 1, by), "step") for by in (1.05, 1.25))
        counts += [
            any(abs(step.commit - planted) <= 20 for step in small),
            any(abs(step.commit - planted) <= 2 for step in small),
            any(step.first <= planted <= step.last for step in small),
            any(abs(step.commit - planted) <= 2 for step in large),
            bool(changes(samples, 1 + 0.1 * commits / COMMITS, "creep")),
            bool(changes(samples, 1, "step")),
            bool(changes(samples, 1, "creep")),
        ]
    return [f"{count / seeds:.1%}" for count in counts]


def stored_results():
    random = np.random.default_rng(0)
    values = np.array([with_outliers(random) for _ in range(METRICS)])
    for row in values[::4]:
        row[random.integers(20, COMMITS - 20) :] *= 1.05
    for index, column in enumerate(values.T.tolist()):
        metrics = [
            Metric(name=f"phase{number % 4}_ms", unit="ms", better="lower", value=value, samples=[value] * 10)
            for number, value in enumerate(column)
        ]
        cases = [
            CaseResult(id=f"case{start // 4:02}", status="passed", metrics=metrics[start : start + 4])
            for start in range(0, METRICS, 4)
        ]
        commit = Commit(
            id=random.bytes(20).hex(), time=1_700_000_000 + 1800 * index, subject=f"Change {index}"
        )
        yield Results(commit=commit, cases=cases).model_dump_json()


def cost(html):
    stored = list(stored_results())
    start = time.perf_counter()
    for text in stored:
        Results.model_validate_json(text)
    parsed = time.perf_counter()
    page = history.as_html(history.build(map(Results.model_validate_json, stored)), "Benchmark")
    parsing, building = parsed - start, time.perf_counter() - parsed
    print(
        f"\n{COMMITS:,} commits × {METRICS} metrics, from JSON to a page of {len(page) / 1e6:.1f} MB: "
        f"{building:.1f} s, {building / parsing:.1f} times as long as parsing the JSON alone."
    )
    if html:
        html.write_text(page, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--trace", type=Path, nargs="*", default=[])
    parser.add_argument("--html", type=Path, help="keep the large page")
    options = parser.parse_args()
    noises = {"2%": normal, "2%, and 5% outliers": with_outliers, "2%, wandering": wandering}
    for path in options.trace:
        noises[f"{path.stem}, scattered"] = replayed(path, back_to_back=False)
        noises[f"{path.stem}, back to back"] = replayed(path, back_to_back=True)
    rows = [[name, *accuracy(noise, options.seeds)] for name, noise in noises.items()]
    headers = ["Noise", "5% step found", "Within 2 commits", "In the range given", "25% step within 2"]
    headers += ["10% creep found", "Any false step", "Any false creep"]
    print(tabulate(rows, headers, tablefmt="github"))
    cost(options.html)


if __name__ == "__main__":
    main()
