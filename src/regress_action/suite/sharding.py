"""Splits a target's cases between jobs.

`regress plan` writes its choice into each shard's name, so the jobs agree whatever is recorded meanwhile.
"""

import base64
import json
import re
import statistics
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from regress_action.model.errors import UsageError
from regress_action.model.results import CaseKey
from regress_action.suite.model import Case

_MAX_PLAN_BYTES = 2**20


@dataclass(frozen=True)
class Shard:
    number: int = 1
    count: int = 1
    positions: Sequence[int] | None = None
    """Of its cases among the selected ones; None takes them in turn."""
    total: int = 0
    fleet: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Shard":
        error = UsageError(
            f"`{text[:80]}` is not a shard.", "Write it like 1/4, or take it from `regress plan`."
        )
        found = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})(?::([\w=-]+))?\s*", text, re.ASCII)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise error
        if not found[3]:
            return cls(int(found[1]), int(found[2]))
        try:
            plan = zlib.decompressobj().decompress(base64.urlsafe_b64decode(found[3]), _MAX_PLAN_BYTES)
            marks, fleet = json.loads(plan)
            counts = {target: int(count) for target, count in fleet.items()}
            positions = [index for index, mark in enumerate(marks) if mark == "1"]
            return cls(int(found[1]), int(found[2]), positions, len(marks), counts)
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, zlib.error):
            raise error from None

    def __str__(self) -> str:
        mine = set(self.positions or ())
        marks = "".join("1" if index in mine else "0" for index in range(self.total))
        plan = base64.urlsafe_b64encode(zlib.compress(json.dumps([marks, self.fleet]).encode())).decode()
        return f"{self.number}/{self.count}" + ("" if self.positions is None else f":{plan}")

    def take(self, cases: Sequence[Case]) -> list[Case]:
        if self.positions is None:
            return list(cases[self.number - 1 :: self.count])
        if len(cases) != self.total:
            raise UsageError(
                f"The shard was planned for {self.total} cases, but {len(cases)} are selected.",
                "Give this job its `target` from the matrix, and the same `config` and `cases` as the plan.",
            )
        return [cases[position] for position in self.positions]


def balanced(cases: Sequence[Case], count: int, durations: Mapping[CaseKey, float]) -> list[list[int]]:
    """Longest first, each to the job with the least so far. A case never recorded counts as a typical one."""
    known = [durations[case.key] for case in cases if case.key in durations]
    typical = statistics.median(known or [1])
    seconds = [max(durations.get(case.key, typical), 1e-3) for case in cases]
    shards: list[list[int]] = [[] for _ in range(min(count, len(cases)))]
    loads = [0.0] * len(shards)
    for position in sorted(range(len(cases)), key=lambda index: -seconds[index]):
        lightest = loads.index(min(loads))
        shards[lightest].append(position)
        loads[lightest] += seconds[position]
    return [sorted(shard) for shard in shards]
