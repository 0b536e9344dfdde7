"""Says why a test in a JUnit file failed or was skipped, in words that stay the same from run to run."""

import re
from xml.etree.ElementTree import Element

from regress_action.masking import shortened
from regress_action.readers.errors import errors_in, failed_tests, is_relayed, last_words, lines_of

_MOST_ERRORS = 50
_LONGEST = 300
_SAYS_NOTHING = "", "failed", "failure", "error"
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# GoogleTest starts a message with a line that holds only its place.
_PLACE = re.compile(r"\S+:\d+|unknown file")
_ESCAPED_COLOUR = re.compile(r"(?:\[NON-XML-CHAR-0x1B\]|#x1B)\[[\d;]*[mK]")
_SKIPPED_MODULE = re.compile(r"""\(.*, \d+, ['"]Skipped: (.*)['"]\)""")
_MISMATCH = re.compile(r"(?m)^\s*(Mismatched elements.*|(?:Max|Greatest) absolute difference.*|\(shapes .*)")
_LIT_EXIT = re.compile(r"(?m)^Exit Code: (-?\d{1,10})$")
_LIT_RUN = re.compile(r"RUN: at line \d+")
_LIT_OWN = re.compile(r"[#+$] |\++ |--$|Command Output \(|(?:error|note): command (?:failed with|had no) ")
_FILECHECK_DUMP = re.compile(r"(?s)Input was:\n[#| ]*<<<<<<.*?(?:>>>>>>|\Z)")


def of_failure(fault: Element, test: Element) -> str:
    """Gives one error on each line."""
    errors = (shortened(_ADDRESS.sub("", error).strip(), _LONGEST) for error in _errors(fault, test))
    return "\n".join([*dict.fromkeys(filter(None, errors))][:_MOST_ERRORS]) or "failed, and printed nothing"


def of_skip(skip: Element) -> str:
    text = skip.text or ""
    module = _SKIPPED_MODULE.fullmatch(text)
    reason = shortened(module[1] if module else _headline(skip.get("message") or text), _LONGEST)
    return f"expected to fail: {reason}".removesuffix(": ") if skip.get("type") == "pytest.xfail" else reason


def _errors(fault: Element, test: Element) -> list[str]:
    message, text = _headline(fault.get("message", "")), fault.text or ""
    if message == "collection failure":
        raised = [line[1:].strip() for line in lines_of(text) if line.startswith("E ")]
        reasons = [error.message for error in errors_in(raised)] or raised[:1] or [last_words(lines_of(text))]
        return [f"did not run: {reasons[-1] or message}"]
    if message.lower() not in _SAYS_NOTHING:
        # Newer versions of ctest say how a test ended. How far one came before its timeout is chance.
        has_more = test.get("status") == "fail" and message != "Timeout"
        if is_relayed(message) and (
            printed := [line for line in _printed(test) if not line.startswith("---")]
        ):
            return _named_errors(printed) or [last_words(printed)]
        return [
            message,
            *_MISMATCH.findall(fault.get("message", "")),
            *(_named_errors(_printed(test)) if has_more else []),
        ]
    if exit_code := _LIT_EXIT.search(text):
        return _of_lit(int(exit_code[1]), text[exit_code.end() :])
    lines = _lines(text) or _printed(test)
    return _named_errors(lines) or [last_words(lines) or fault.get("type", "")]


def _of_lit(exit_code: int, log: str) -> list[str]:
    """Only the last RUN line failed. Those before it may have printed errors that the test expects."""
    if exit_code == 0:
        return ["passed, but is expected to fail"]
    lines = _lines(_FILECHECK_DUMP.sub("", log))
    start = max((place + 1 for place, line in enumerate(lines) if _LIT_RUN.search(line)), default=0)
    if start and lines[start - 1].startswith("# "):
        # lit's own shell echoes the command bare, and marks each line that it printed.
        printed = [line[4:] for line in lines[start:] if line.startswith("# | ")]
    else:
        printed = [line for line in lines[start:] if not _LIT_OWN.match(line)]
    errors = _named_errors(printed) or [last_words(printed)]
    if exit_code < 0 or 128 < exit_code < 160:
        return [f"was killed by signal {abs(exit_code) % 128}", *errors]
    return errors if any(errors) else [f"exited with status {exit_code}"]


def _named_errors(lines: list[str]) -> list[str]:
    """One test of ctest is often a program with many tests of its own."""
    return [error.message for error in errors_in(lines)] + [f"{name} failed" for name in failed_tests(lines)]


def _printed(test: Element) -> list[str]:
    return _lines("\n".join(test.findtext(stream, "") for stream in ("system-out", "system-err")))


def _lines(text: str) -> list[str]:
    return lines_of(_ESCAPED_COLOUR.sub("", text))


def _headline(message: str) -> str:
    first, *rest = [line.strip() for line in _lines(message)] or [""]
    if rest and _PLACE.fullmatch(first):
        return " ".join(rest[:5])
    return f"{first} {rest[0]}" if rest and first.endswith(":") else first
