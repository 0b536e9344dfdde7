"""Reads what clang's optimisation record says of each loop. Starts no process."""

from __future__ import annotations

import json
import re

Place = tuple[str, int, int]

_PLACE = re.compile(r"^DebugLoc: +\{ File: (.*?),\s+Line: (\d+),\s+Column: (\d+) \}", re.M | re.S)
_AMOUNTS = {"UnrollCount": "unroll", "VectorizationFactor": "vectorize", "InterleaveCount": "interleave"}
_AMOUNT = re.compile(rf"^  - ({'|'.join(_AMOUNTS)}): +'?(?:vscale x )?(\d+)", re.M)
_WEIGHED = re.compile(r"^Name: +(?:Vectorized|Interleaved|\w+Beneficial\w*)$", re.M)
_GAVE_UP = re.compile(r"^Name: +MissedDetails$", re.M)


class Remarks:
    def __init__(self, text: str) -> None:
        # Where inlining made copies of a loop, the largest amount of any copy.
        self.applied: dict[Place, dict[str, int]] = {}
        # The vectoriser got as far as costs, so a hint can change its mind; or it gave up before that.
        self.weighed: set[Place] = set()
        self.gave_up: set[Place] = set()
        for remark in re.split(r"^--- !", text, flags=re.M):
            found = _PLACE.search(remark)
            if not found:
                continue
            place = (_scalar(found[1]), int(found[2]), int(found[3]))
            if _WEIGHED.search(remark):
                self.weighed.add(place)
            if _GAVE_UP.search(remark):
                self.gave_up.add(place)
            if remark.startswith("Passed"):
                for key, amount in _AMOUNT.findall(remark):
                    applied = self.applied.setdefault(place, {})
                    applied[_AMOUNTS[key]] = max(int(amount), applied.get(_AMOUNTS[key], 0))


def _scalar(text: str) -> str:
    if text.startswith("'"):
        return text[1:-1].replace("''", "'")
    if text.startswith('"'):
        try:
            return str(json.loads(text))
        except ValueError:  # YAML has escapes for control characters that JSON lacks.
            return text
    return text
