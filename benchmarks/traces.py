"""Recorded timings of unchanged programs, replayed as pairs with a slowdown multiplied in."""

import os
import sys
from pathlib import Path

import numpy as np

from regress_action.judge.sequential import PairedTest

FOLDER = Path(os.environ.get("REGRESS_NOISE", Path(__file__).with_name("noise")))
MAX_PAIRS = 600


def series():
    """Log times by name. In each CSV file the first column is the clock, and each other one a program."""
    found = {}
    for file in sorted(FOLDER.glob("*.csv")):
        table = np.genfromtxt(file, delimiter=",", names=True)
        found |= {f"{file.stem}/{name}": np.log(table[name]) for name in table.dtype.names[1:]}
    return found or sys.exit(f"No traces in {FOLDER}. Set REGRESS_NOISE to a folder of CSV files.")


def differences(trace, rng, shift):
    start = rng.integers(len(trace) - 2 * MAX_PAIRS)
    first, second = trace[start : start + 2 * MAX_PAIRS].reshape(-1, 2).T
    return (second - first) * rng.choice([-1, 1], MAX_PAIRS) + shift


def replayed(pairs, threshold, odds):
    test = PairedTest(threshold, odds, MAX_PAIRS)
    for difference in pairs.tolist():
        test.add(difference)
        if test.decision:
            break
    return test
