"""Finds the errors in what a tool printed, and the tests that it says have failed."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regress_action.masking import shortened
from regress_action.model.text import unstyled
from regress_action.readers.parsing import as_float

_LONGEST_LINE = 8000
_HINT = re.compile(
    r"rror|RROR|ssert|nknown command|ndefined ref|what\(\)|panicked|not found|atal|ATAL|xception"
)
_LOCATED = re.compile(
    r"(?P<file>[^\s:(][^:(]*?)(?::(?P<line>\d+)(?::\d+)?|\((?P<in_brackets>\d+)\))\s?: "
    r"(?:fatal |catastrophic )?error: (?P<message>.+)"
)
_ERROR = re.compile(
    r"(?:^|[\s\]])(?:fatal error|error|fatal)(?:\[\w+\])?\s*: (?P<message>.+)"
    r"|(?P<from_here>Assertion\b.*failed.*|Unknown command line argument '[^']*'|undefined reference to .+"
    r"|what\(\):.+|panicked at .+|\S+: command not found)"
    r"|^(?:[\w.]+(?:Error|Exception)(?::|$)|\[?ERROR\b)",
    re.IGNORECASE,
)
# A wrapper says only that its child has failed. The reason is in what the child printed.
_RELAYED = re.compile(
    r"CalledProcessError|returned (?:non-zero|\d+) exit status|\*\*\* .*Error \d+$|^ninja: build stopped"
    r"|\b(?:failed|exited) with (?:exit |return |error )?(?:code|status):? -?\d+\W*(?:\(use -v.*)?$"
    r"|^\w+(?:Error|Exception): (?:the )?(?:compil\w+|build|command|run) failed\W*$",
    re.IGNORECASE,
)
_TRACEBACK = "Traceback (most recent call last):"
_CHAINED = "During handling of the above exception", "The above exception was the direct cause"
_FAILED_TEST = re.compile(
    r"(?:FAILED|ERROR) (?P<pytest>\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$"
    r"|\s*\d+ - (?P<ctest>.+) \((?:Failed|Timeout|Not Run|SEGFAULT|ILLEGAL|Exception|Subprocess \w+)\).*"
    r"|(?:FAIL|XPASS|UNRESOLVED|TIMEOUT): (?P<lit>.+ :: .+) \(\d+ of \d+\)$"
    r"|(?:FAIL|ERROR): \w+ \((?P<unittest>[\w.]+)\)"
    r"|\[  FAILED  \] (?P<googletest>[\w/]+\.[\w/]+)"
    r"|\s*--- FAIL: (?P<go>\S+)"
    r"|test (?P<cargo>\S+) \.\.\. FAILED$"
)


_CTEST_ENDING = re.compile(r"(?m)^\s*\d+ - (.+) \((Timeout|SEGFAULT|ILLEGAL|Exception|Subprocess \w+)\)")
# numpy and PyTorch word a wrong result alike.
_LARGEST_ERROR = re.compile(r"(?:Max|Greatest) absolute difference[^:\n]*: (\d[\d.e+-]*|inf|nan)")
_WRONG_ELEMENTS = re.compile(r"Mismatched elements: (\d+) / ([1-9]\d*)")
_ANY_ERROR, _FEW_ELEMENTS = 1e300, 0.01


class Error(NamedTuple):
    message: str
    excerpt: str
    file: str = ""
    line: int | None = None


def lines_of(text: str) -> list[str]:
    return [shortened(line.rstrip(), _LONGEST_LINE) for line in unstyled(text).splitlines() if line.strip()]


def errors_in(lines: Sequence[str]) -> Iterator[Error]:
    """They come in order, without those by which a wrapper only passes a failure on."""
    for index, line in _own_lines(lines):
        if not _HINT.search(line) or ("warning: " in line and "error: " not in line):
            continue
        located = _LOCATED.match(line)
        if not (found := located or _ERROR.search(line)):
            continue
        excerpt = "\n".join(shortened(text, 300) for text in lines[index : index + 6])
        if located:
            number = int((located["line"] or located["in_brackets"])[:9])
            yield Error(located["message"], excerpt, located["file"], number)
        else:
            yield Error(found["message"] or found["from_here"] or line, excerpt)


def last_words(*streams: Sequence[str]) -> str:
    """Gives the last line of the first stream that has one. A wrapper's is the last resort."""
    own = ([line for _, line in _own_lines(lines)] for lines in streams)
    return next((lines[-1].strip() for lines in (*own, *streams) if lines), "")


def is_relayed(line: str) -> bool:
    return bool(_RELAYED.search(line))


def _own_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Leaves out a traceback's frames, whose source code may hold any word, and what a wrapper relays."""
    in_traceback = False
    for index, line in enumerate(lines):
        in_traceback = line == _TRACEBACK or (in_traceback and line.startswith(" "))
        if not (in_traceback or line.startswith(_CHAINED) or is_relayed(line)):
            yield index, line


def wrongness(name: object, error: float, share: float) -> dict[str, float]:
    """Gives `Failure.wrongness`. JSON has no NaN, and how many of a few elements are wrong is chance."""
    return {
        f"{name} error": error if error < _ANY_ERROR else _ANY_ERROR,
        f"{name} share": max(share, _FEW_ELEMENTS),
    }


def wrongness_in(text: str) -> dict[str, float]:
    error, elements = _LARGEST_ERROR.search(text), _WRONG_ELEMENTS.search(text)
    size = as_float(error[1].rstrip(".")) if error else None
    return (
        wrongness("asserted", size, int(elements[1][:15]) / int(elements[2][:15]))
        if elements and size is not None
        else {}
    )


def ctest_endings(text: str) -> dict[str, str]:
    """Gives the tests that crashed or timed out, which ctest's XML does not tell from those that failed."""
    return dict(_CTEST_ENDING.findall(text))


def failed_tests(lines: Sequence[str]) -> list[str]:
    """Knows the summaries of pytest, ctest, lit, unittest, GoogleTest, Go and cargo."""
    matches = filter(None, map(_FAILED_TEST.match, lines))
    return list(dict.fromkeys(match[str(match.lastgroup)] for match in matches))
