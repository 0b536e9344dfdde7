"""What RKNN's compiler says of a model in its verbose log, the only source without a board."""

import re
from collections import Counter
from itertools import pairwise

from regress_action.kinds.base import CaseFailedError, Observed
from regress_action.readers import Reading

# Columns between the cycles and the name differ by chip, and a layer that the compiler adds has no name.
_LAYER = re.compile(
    r"^D RKNN: \[[\d:.]+\] (?P<id>\d+) +(?P<type>\S+) +\S+ +(?P<place>[A-Z]PU) .*?"
    r" \d+/\d+/(?P<cycles>\d+) [ \d.%/]*(?P<name>.*)",
    re.MULTILINE,
)
_TOTAL = re.compile(r"Total (Internal|Weight) Memory Size: ([\d.e+]+) ?([KMG]?)B")
_BYTES = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}
_ENDS = ("InputOperator", "OutputOperator")


def figures_in(log: str) -> Observed:
    """Of several graphs, as for `dynamic_input`: the layers of all, and the memory of the largest."""
    cycles: Counter[str] = Counter()
    off_npu: Counter[str] = Counter()
    numbers = [-1]
    for layer in _LAYER.finditer(log):
        numbers.append(int(layer["id"]))
        name = layer["name"].strip() or f"{layer['type']} (added by the compiler)"
        cycles[name] += int(layer["cycles"])
        off_npu[name] += layer["place"] != "NPU" and layer["type"] not in _ENDS
    memory: dict[str, int] = {}
    for sort, amount, prefix in _TOTAL.findall(log):
        name = f"{sort.lower()}_bytes"
        memory[name] = max(memory.get(name, 0), round(float(amount) * _BYTES[prefix]))
    has_gap = any(after not in (0, before + 1) for before, after in pairwise(numbers))
    if not cycles or has_gap or len(memory) < 2:
        raise CaseFailedError("RKNN's log lacks a whole table of layers and memory; use rknn-toolkit2 2.5")
    parts = {"estimated_cycles": +cycles, "cpu_layer_count": +off_npu}
    readings = [Reading(name, size, "B", "lower", exact=True) for name, size in sorted(memory.items())]
    readings += [Reading(name, shares.total(), "", "lower", exact=True) for name, shares in parts.items()]
    return Observed(readings, breakdowns={name: dict(shares) for name, shares in parts.items()})
