"""When two failures are the same failure."""

import re

from regress_action.model.results import Failure

_FRAMES_COMPARED = 3
_INCIDENTAL = re.compile(
    r"(?P<kept>\b(?:status|output|code|error|signal) \d{1,4}\b)"
    r"|(?<![\w<>/])[\w.$@+~-]*(?:/[\w.$@+~=-]+)+/?"  # paths
    r"|\b0x[0-9a-f]+"
    r"|(?<![A-Za-z\d])(?:[\d?]+x)+\d*"  # shapes, also inside a function's name
    r"|(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?(?: ?[kmg]i?b\b)?",
    re.IGNORECASE,
)

Signature = tuple[str, ...]


def signature(failure: Failure) -> Signature:
    """The stage and first error, or signal and top frames, less paths, addresses, sizes and line numbers."""
    texts = [failure.message, *failure.frames[:_FRAMES_COMPARED]]
    plain = (" ".join(_INCIDENTAL.sub(lambda m: m["kept"] or "#", text).split()) for text in texts)
    return failure.stage, *plain


def same_failure(first: Failure | None, second: Failure | None) -> bool:
    return first is not None and second is not None and signature(first) == signature(second)


def may_be_flaky(failure: Failure | None) -> bool:
    if failure is None or failure.expected or failure.cause in ("toolchain", "missing"):
        return False
    return failure.cause in ("timeout", "killed") or failure.stage == "run"
