"""When two failures are the same failure, and what is new in one that is not."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from regress_action.masking import shortened
from regress_action.model.results import Failure

MOST_ERRORS = 500
_LONGEST_AS_PRINTED, _LONGEST_COMPARED = 300, 2000
_FRAMES_COMPARED = 3
_FAR_MORE_WRONG = {"error": 10, "share": 3}
_VARIES, _MOST_VARYING = "<varies>", 2
_INCIDENTAL = re.compile(
    r"(?P<kept>\b(?:status|output|code|error|signal) \d{1,4}\b)"
    r"|(?<![\w<>/])[\w.$@+~-]{0,255}(?:/[\w.$@+~=-]+)+/?"  # paths
    r"|\b0x[0-9a-f]+"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<![a-z\d])(?:(?=[a-f]{0,7}\d)(?=\d*[a-f])[0-9a-f]{6,}|[a-f]{8,}[0-9a-f]*"  # random names
    r"|tmp[._-]?\w{6,}|(?<=_)\d{4,}|gw\d+)(?![a-z\d])"
    r"|(?<![A-Za-z\d])(?:[\d?]+x)+\d*"  # shapes, also inside a function's name
    r"|(?<![\w.])-?\d+(?:,\d+)*(?:\.\d+)?(?:e[-+]?\d+)?(?: ?[kmg]i?b\b)?",
    re.IGNORECASE,
)
_PARAMETERS = re.compile(r"(?<=::)(~?\w+)\((?:[^()]|\([^()]*\))*\)(?: const\b)?")
_CUT = re.compile(r"(?<!\S)\S* … \S*")
_REPEATS = re.compile(r"(?<!\S)(\S+ )\1+")
_BRACKETED = re.compile(r"\([^()]*\)|<[^<>]*>")
_MISMATCH = re.compile(r"output \d+ (differs|has the wrong \w+|has cosine)")

Signature = tuple[str, ...]


@lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    """Gives it less paths, addresses, sizes, line numbers, random names and parameter lists."""
    masked = _INCIDENTAL.sub(lambda found: found["kept"] or "#", _PARAMETERS.sub(r"\1()", _CUT.sub("", text)))
    return _REPEATS.sub(r"\1", " ".join(masked.split()))


def _function(frame: str) -> str:
    count = 1
    while count:
        frame, count = _BRACKETED.subn("", frame)
    return _plain(re.sub(r"[(<].*|\s+const\b|\s*\[clone .*", "", frame)).rpartition(" ")[2]


def _frames(failure: Failure) -> list[str]:
    return list(map(_function, failure.frames[:_FRAMES_COMPARED]))


def distinct(errors: Iterable[str]) -> list[str]:
    """Gives them as `Failure.errors` holds them. A long one is made plain first, so that it is cut alike."""
    found: dict[str, str] = {}
    for error in errors:
        kept = error if len(error) <= _LONGEST_AS_PRINTED else shortened(_plain(error), _LONGEST_COMPARED)
        if found.setdefault(_plain(kept), kept) and len(found) >= MOST_ERRORS:
            break
    return list(found.values())


def signature(failure: Failure) -> Signature:
    """The stage and first error, or signal and top frames."""
    return failure.stage, _plain(failure.message), *_frames(failure)


def same_failure(first: Failure | None, second: Failure | None) -> bool:
    """Whether both show one fault, whatever else each shows."""
    if first is None or second is None:
        return False
    return signature(first) == signature(second) or not (news(first, second) or news(second, first))


def same_mismatch(first: Failure | None, second: Failure | None) -> bool:
    """Whether an output of each is wrong in the same way, whichever output it is and whatever it holds."""
    ways = [one and one.stage == "check" and _MISMATCH.match(one.message) for one in (first, second)]
    return bool(ways[0] and ways[1] and ways[0][1] == ways[1][1])


def news(base: Failure, head: Failure) -> str:
    """Says what the head's failure holds that the base's does not. It is empty where that is nothing."""
    if base.errors is None or head.errors is None:
        return "" if signature(base) == signature(head) else head.message
    if (base.stage, base.cause, _frames(base)) != (head.stage, head.cause, _frames(head)):
        return head.message
    known = set(base.tests)
    if tests := [name for name in head.tests if name not in known]:
        return of_tests(tests)
    errors = [error for error in head.errors if not any(text in error for text in head.expected_as)]
    if head.expected and errors == head.errors:
        errors = errors[1:]  # The suite names it by the lines that follow it.
    # Past the limit, an error that seems new may only have moved up.
    for error in _unknown(errors[: 1 if len(base.errors) >= MOST_ERRORS else None], base.errors):
        return head.message if error == head.errors[0] and not head.tests else error
    for name, amount in head.wrongness.items():
        if amount > _FAR_MORE_WRONG[name.rpartition(" ")[2]] * base.wrongness.get(name, amount):
            return f"the result is far more wrong than the base's: {head.message}"
    return ""


def of_tests(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return f"{', '.join(shortened(name, 120) for name in names[:3])}{more} failed"


def _unknown(errors: Sequence[str], known: Sequence[str]) -> list[str]:
    exactly = set(map(_plain, known))
    return [
        error
        for error in errors
        if _plain(error) not in exactly
        and not any(_VARIES in error + other and _differences(error, other) == [] for other in known)
    ]


def _differences(first: str, second: str) -> list[int] | None:
    """Gives the places of the words that differ, or None where their number does."""
    words, others = _plain(first).split(), _plain(second).split()
    if len(words) != len(others):
        return None
    pairs = enumerate(zip(words, others, strict=True))
    return [place for place, pair in pairs if pair[0] != pair[1] and _VARIES not in pair]


def steadied(first: Failure, again: Failure) -> Failure:
    """Gives what two runs of one program have in common. A word or an error that did not recur is chance."""
    if (first.stage, first.cause) != (again.stage, again.cause) or not (first.errors or first.tests):
        return again
    others = again.errors or []
    gone, came = _unknown(first.errors or [], others), _unknown(others, first.errors or [])
    varied = {old: _with_varying(old, new) for old, new in zip(gone, came, strict=False)}
    errors = [
        kept for error in first.errors or [] if (kept := varied.get(error, "" if error in gone else error))
    ]
    recurring = set(again.tests)
    tests = [name for name in first.tests if name in recurring]
    return first.changed(errors=errors, tests=tests) if errors or tests else again


def _with_varying(error: str, other: str) -> str:
    words, places = _plain(error).split(), _differences(error, other)
    if places is None or len(places) > min(_MOST_VARYING, len(words) // 2):
        return ""
    return " ".join(_VARIES if place in places else word for place, word in enumerate(words))


def may_be_flaky(failure: Failure | None) -> bool:
    """Only a compiler's own diagnostic is taken to be the same each time."""
    if failure is None or failure.expected or failure.cause in ("toolchain", "missing"):
        return False
    return failure.cause != "error" or failure.stage != "compile"
