"""Reads graph breaks and recompiles from Dynamo's log. Its counters, and `explain`, miss some."""

import linecache
import logging
import re
from collections import Counter
from typing import Any

import torch

from .places import Frame, frames_in, location

_BREAK = re.compile(r"Graph break.* in user code at (.+):(\d+)$")
_RECOMPILE = re.compile(r"Recompiling function (\S+) in (.+):(\d+)\n.*\n\s*- (?:\d+/\d+: )?(.*)")
_LIMIT = re.compile(r"torch._dynamo hit config\.\w+.*\n\s*function: '(.+)' \((.+):(\d+)\)")
_SKIP = re.compile(
    r"Skipping (the function|the frame|frame because)|results in a skip|skip tracing the frame"
)
_VALUE = re.compile(r'"(\w+)\[[^"]*\]([a-z]+)[:\d]*"')
_LONGEST = 100


class Places:
    """Things that happen at places in the code, each counted once."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int, str], tuple[str, str]] = {}

    def add(self, frames: list[Frame], reason: str, quoted: bool = True) -> None:
        last = frames[-1]
        source = linecache.getline(last.path, last.line).split("  #")[0].strip()[:_LONGEST] * quoted
        name = last.name + f": {source.removesuffix(':')}" * bool(source) + f" ({reason})"
        self._found.setdefault((last.path, last.line, reason), (name, location(frames)))

    def named(self) -> dict[str, str]:
        """Gives the location of each, by a name that lasts when its line moves."""
        seen, named = Counter[str](), {}
        for _, (name, place) in sorted(self._found.items()):
            seen[name] += 1
            named[f"{name} ({seen[name]})" if seen[name] > 1 else name] = place
        return named


class DynamoLog(logging.Handler):
    """It takes the place of the handler that prints, and still prints the warnings."""

    def __init__(self, graphs: bool) -> None:
        super().__init__()
        self._records: list[logging.LogRecord] = []
        torch._logging.set_logs(graph_breaks=True, recompiles=True, graph_code=graphs)
        logger = logging.getLogger("torch._dynamo")
        for handler in logger.handlers:
            handler.setLevel(logging.WARNING)
        logger.addHandler(self)
        # In PyTorch 2.9 a break does not say that its frame is skipped. This logger does, just after it.
        logging.getLogger("torch._dynamo.symbolic_convert").setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self._records.append(record)  # It is formatted later, outside the time of the compile.

    def _messages(self, *artifacts: str) -> list[str]:
        return [record.getMessage() for record in self._records if record.name.endswith(artifacts)]

    def findings(self) -> dict[str, Any]:
        breaks, skips, recompiles = Places(), Places(), Places()
        stacks: dict[tuple[str, int], list[Frame]] = {}
        frames, reason = list[Frame](), ""
        for message in self._messages("__graph_breaks", "symbolic_convert"):
            if is_break := message.startswith("Graph break"):
                frames, reason = _break_in(message, stacks)
            if frames and is_break:
                breaks.add(frames, reason)
            if frames and (_SKIP.search if is_break else _SKIP.match)(message):
                skips.add(frames, reason)
        for found in filter(None, map(_LIMIT.match, self._messages("convert_frame"))):
            skips.add([Frame(found[2], int(found[3]), found[1])], "Recompiled too often", quoted=False)
        for found in filter(None, map(_RECOMPILE.match, self._messages("__recompiles"))):
            guard = found[4].split("  #")[0].strip()[:_LONGEST]
            recompiles.add(
                [Frame(found[2], int(found[3]), found[1])], f"Recompiled for {guard}", quoted=False
            )
        return {"breaks": breaks.named(), "skips": skips.named(), "recompiles": recompiles.named()}

    def values(self) -> tuple[set[str], set[str]]:
        """Gives the element types and the devices of all the tensors in the graphs."""
        found = {value for code in self._messages("__graph_code") for value in _VALUE.findall(code)}
        return {element for element, _ in found}, {device for _, device in found}


def _break_in(message: str, stacks: dict[tuple[str, int], list[Frame]]) -> tuple[list[Frame], str]:
    """A break in a callee comes again for each frame, and only the first time with its stack."""
    first, _, rest = message.partition("\n")
    frames = frames_in(re.split(r"User code traceback:|in the following user code:", message)[-1])
    if not (place := _BREAK.match(first)):
        return frames, "Dynamo cannot trace the function"
    path, line = place[1], int(place[2])
    if not frames or (frames[-1].path, frames[-1].line) != (path, line):
        frames = [*frames, Frame(path, line, "")]
    return stacks.setdefault((path, line), frames), reason_in(rest.partition("Reason: ")[2])


def reason_in(text: str) -> str:
    """Gives the heading of the first explanation, which says what Dynamo cannot trace."""
    heading = re.search(r"^(\S.*)\n(?:.*\n)??  Explanation: ", text, re.MULTILINE)
    reason = heading[1] if heading else text.strip().partition("\n")[0]
    return re.sub(r" at 0x[0-9a-f]+", "", reason).strip().rstrip(".")[:_LONGEST]
