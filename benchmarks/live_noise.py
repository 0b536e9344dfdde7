"""False alarms on this machine: one C program built twice, beside a busy neighbour, at a 3% threshold.

asv and pyperf judge runs of the same two programs with their own comparison code and default sampling:
asv takes two interleaved rounds of 10, and pyperf 60 of one and then 60 of the other.
usage: live_noise.py [CHECKS]
"""

import json
import subprocess
import sys
from collections import Counter

import pyperf
from asv.commands.compare import _is_result_better
from asv_runner.statistics import compute_stats
from driving import regress, scratch
from pyperf._compare import is_significant_benchs
from suites import change
from support import Project, named
from tabulate import tabulate
from targets import Targets

THRESHOLD = 0.03
PROGRAM = r"""
#include <stdio.h>
#include <time.h>
static unsigned table[1 << 18];
static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}
int main(void) {
  double start = now();
  unsigned state = 1;
  for (int i = 0; i < 400000; i++) table[(state = state * 1664525 + 1013904223) >> 14] += state;
  printf("RESULT checksum=%u work_us=%.1f\n", table[state >> 14], now() - start);
}
"""
SUITE = """
    timing: {skip-identical: false}
    cases:
      work:
        compile: cc -O2 work.c -o "$out/work"
        run: ["${out}/work"]
        read: result-line
        metrics: {work_us: {threshold: 3%}}
"""
NEIGHBOUR = """
import random, time
while True:
    end = time.time() + random.uniform(0.05, 1)
    while time.time() < end:
        bytearray(2**24).count(1)
    time.sleep(random.uniform(0, 0.5))
"""


def sampled(program, count):
    return [float(subprocess.check_output([program]).rpartition(b"=")[2]) for _ in range(count)]


def asv_alarms(base, head):
    first, second, third, fourth = (sampled(program, 10) for program in (base, head, head, base))
    (before, old), (after, new) = compute_stats(first + fourth, 1), compute_stats(second + third, 1)
    return _is_result_better(before, after, (old, first + fourth), (new, second + third), 1 + THRESHOLD)


def pyperf_alarms(base, head):
    def benchmark(program):
        runs = [
            pyperf.Run(sampled(program, 3), metadata={"name": "work"}, collect_metadata=False)
            for _ in range(20)
        ]
        return pyperf.Benchmark(runs)

    before, after = benchmark(base), benchmark(head)
    return is_significant_benchs(before, after)[0] and after.mean() > before.mean() * (1 + THRESHOLD)


def main(checks=100):
    alarms, verdicts = Counter(), Counter()
    with scratch() as folder, subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as neighbour:
        try:
            project = Project(folder / "p")
            project.commit({"regress.yml": SUITE, "work.c": PROGRAM})
            change(project)
            programs = folder / "base", folder / "head"
            for program in programs:
                subprocess.run(["cc", "-O2", project.path / "work.c", "-o", program], check=True)
            for _ in range(checks):
                report = json.loads(regress(project, "check", "--format=json", status=None).stdout)
                row = named(report["cases"][0]["metrics"], "work_us")
                assert row["method"] == "paired"
                verdicts[row["verdict"]] += 1
                alarms["regress"] += report["verdict"] in ("broken", "regressed")
                alarms["asv"] += bool(asv_alarms(*programs))
                alarms["pyperf"] += bool(pyperf_alarms(*programs))
        finally:
            neighbour.kill()
    print(
        tabulate(alarms.items(), ["Tool", f"False alarms in {checks}"], "github"), dict(verdicts), sep="\n\n"
    )
    targets = Targets()
    targets.at_most("False alarms in 100 checks", alarms["regress"] * 100 / checks, 1, "{:g}")
    targets.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
