"""What `regress tune` gains, beside random search, and how often it claims a gain that is not there.

python benchmarks/tuning.py [integer] [strides] [iree] [null] [--seed N] [--searches N]
"""

import argparse
import json
import multiprocessing
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "tune"
PARTS = ["integer", "strides", "iree", "null"]
TRIALS, IREE_TRIALS, NULL_TRIALS = 60, 12, 10
SPEEDUP_TARGET = 1.15
FALSE_CLAIMS_TARGET = 1 / 20
NULL_SOURCE = r"""
#include <stdio.h>
__attribute__((used)) static const int salt[] = {A, B};
int main(void) {
  unsigned state = 1;
  for (int i = 0; i < 3000000; i++) state = state * 1664525 + (state >> 7);
  printf("checksum %u\n", state);
}
"""
NULL_SUITE = """
cases:
  salt:
    flags: [-O2, -DA=0, -DB=0]
    compile: cc -w $flags salt.c -o "$out/salt"
    run: ["${out}/salt"]
    tune:
      flags: [["", -DA=1, -DA=2, -DA=3, -DA=4], ["", -DB=1, -DB=2, -DB=3, -DB=4]]
"""


def tune(folder, case, trials, seed, sampler="tpe"):
    """The answer, with the speedup of the best single trial and the seconds that it all took."""
    options = ["--trials", str(trials), "--seed", str(seed), "--sampler", sampler, "--format", "json"]
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "regress_action", "tune", case, *options],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"regress tune {case} failed:\n{done.stderr}")
    answer = json.loads(done.stdout)
    table = pandas.read_csv(folder / answer["data"] / "trials.csv")
    return answer | {"best_trial": table.speedup.max(), "seconds": time.monotonic() - started}


def show(title, answer):
    gain = "no gain held up"
    if answer["confirmed"]:
        low, high = answer["interval"]
        kept = " ".join(answer["added_flags"]) or f"{sum(map(len, answer['loops'].values()))} hints"
        gain = f"{answer['speedup']:.2f}× ({low:.2f} to {high:.2f}) with {kept}"
    facts = f"best trial {answer['best_trial']:.2f}×; {answer['trials']}; {answer['seconds']:.0f} s"
    print(f"{title}: {gain}; {facts}", flush=True)


def loops(folder, name, seed):
    shutil.copytree(EXAMPLES / name, folder)
    answers = {}
    for sampler in ("tpe", "random"):
        answers[sampler] = tune(folder, name, TRIALS, seed, sampler)
        show(f"{name}, {sampler}", answers[sampler])
    return answers["tpe"]["speedup"] >= SPEEDUP_TARGET


def iree(folder, seed):
    shutil.copytree(EXAMPLES / "iree", folder)
    answer = tune(folder, "i8-matmul", IREE_TRIALS, seed)
    show("i8-matmul", answer)
    return "--iree-opt-data-tiling" in answer["added_flags"]


def make_noise():
    chance = random.Random(0)
    while True:
        end = time.monotonic() + chance.expovariate(10)
        while time.monotonic() < end:
            bytes(2**24).count(1)
        time.sleep(chance.expovariate(10))


def null(folder, seed, searches):
    """Each option changes a constant that the program never reads. Bursts of other work hit every core."""
    folder.mkdir()
    (folder / "salt.c").write_text(NULL_SOURCE)
    (folder / "regress.yml").write_text(NULL_SUITE)
    with multiprocessing.Pool(initializer=make_noise):
        answers = [tune(folder, "salt", NULL_TRIALS, seed + index) for index in range(searches)]
    if any(answer["new_binaries"] < NULL_TRIALS for answer in answers):
        sys.exit("the options did not change the binary")
    claims = sum(answer["confirmed"] for answer in answers)
    lucky = sorted(answer["best_trial"] for answer in answers)
    print(
        f"null: a gain is claimed in {claims} of {searches} searches; "
        f"their best trials read {lucky[len(lucky) // 2]:.2f}× in the median and up to {lucky[-1]:.2f}×"
    )
    return claims <= FALSE_CLAIMS_TARGET * searches


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--searches", type=int, default=20, help="for `null`")
    options = parser.parse_args()
    parts = options.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    met = {}
    with tempfile.TemporaryDirectory() as scratch:
        if gains := [loops(Path(scratch, name), name, options.seed) for name in PARTS[:2] if name in parts]:
            met[f"an example gains {SPEEDUP_TARGET}×"] = any(gains)
        if "iree" in parts:
            met["data tiling is found"] = iree(Path(scratch, "iree"), options.seed)
        if "null" in parts:
            met["at most 1 false claim in 20"] = null(Path(scratch, "null"), options.seed, options.searches)
    for target, is_met in met.items():
        print(f"{target}: {'met' if is_met else 'MISSED'}")
    return 0 if all(met.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
