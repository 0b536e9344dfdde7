"""Prints figures beside their targets, and exits 1 where one is missed."""

import sys

from tabulate import tabulate


class Targets:
    def __init__(self):
        self._rows = []

    def at_most(self, measure, value, target, form="{:.2f}×"):
        self._rows.append((measure, form.format(value), f"at most {form.format(target)}", value <= target))

    def at_least(self, measure, value, target, form="{:.2f}×"):
        self._rows.append((measure, form.format(value), f"at least {form.format(target)}", value >= target))

    def finish(self):
        rows = [(*row, "met" if met else "MISSED") for *row, met in self._rows]
        print(tabulate(rows, ["Measure", "Measured", "Target", ""], "github", disable_numparse=True))
        sys.exit(0 if all(row[-1] for row in self._rows) else 1)
