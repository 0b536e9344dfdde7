"""From a process that failed to what went wrong: its first real error, or its signal and top frames."""

import itertools
import os
import re
import shutil
import signal
from collections.abc import Mapping

from regress_action.judge.signatures import distinct, of_tests
from regress_action.masking import quoted, shortened
from regress_action.model.errors import RegressError
from regress_action.model.results import Failure, Stage
from regress_action.model.steps import Output, Step
from regress_action.readers.errors import (
    errors_in,
    failed_tests,
    last_words,
    lines_of,
    wrongness_in,
)

MAX_MESSAGE = 500
_ERRORS_READ = 5000
_DIED = re.compile(r"CalledProcessError: .* died with <Signals\.\w+: (\d+)>")
_LITTLE_SPACE, _NO_SPACE = 2**30, 2**22
_FULL_DISK = re.compile(r"^.*(No space left on device|Disk quota exceeded).*", re.MULTILINE)
_FRAME = re.compile(
    r"\s*(?:#\d+\s+0x[0-9a-f]+ (?:in )?(?P<rest>.*)|\d+\s+(?P<module>\S+)\s+0x[0-9a-f]+ ?(.*))"
)
_SIGNAL_HANDLING = re.compile(
    r"PrintStackTrace|SignalHandler|__restore_rt|^libc\.so|^libpthread|^g?raise|^abort"
)
_EXITS_BY_SIGNAL = (signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE)
_EXITS_BY_SIGNAL += (signal.SIGSEGV, signal.SIGKILL, signal.SIGTERM)  # type: ignore[assignment]


def require_space(
    label: str, failure: Failure, output: Output, folder: str, environ: Mapping[str, str]
) -> None:
    """A full disk fails base and head alike, which would pass as `still-broken`, or be stored.

    A test may only print the words, so they count as the error itself, or where a disk is nearly full. A
    program that maps its file into memory prints none, and dies of SIGBUS.
    """
    folders = filter(os.path.isdir, (folder, environ.get("out", ""), environ.get("TMPDIR", "/tmp")))
    free, tightest = min(((shutil.disk_usage(one).free, one) for one in folders), default=(_LITTLE_SPACE, ""))
    is_tight = free < _LITTLE_SPACE
    said = f"{output.stderr[-4000:]}\n{output.stdout[-4000:]}" if is_tight else ""
    found = _FULL_DISK.search(f"{failure.message}\n{said}")
    if found or (failure.cause == "crash" and is_tight and (free < _NO_SPACE or "SIGBUS" in failure.message)):
        reason = found[0].strip() if found else f"{failure.message}, with {free >> 20} MiB free in {tightest}"
        raise RegressError(
            f"{label} ran out of disk space: {reason[-MAX_MESSAGE:]}",
            "Free some space in TMPDIR, the cache or the working tree, and run the job again.",
        )


def failure_of(stage: Stage, output: Output, timeout: float, diagnosis: str | None = None) -> Failure:
    complaints, printed = lines_of(output.stderr), lines_of(output.stdout)
    lines = complaints + printed
    failure = Failure(stage=stage, message="", excerpt=_excerpt((complaints or printed)[-8:]))
    if output.timed_out:
        message = f"timed out after {timeout:g} s"
        return failure.changed(
            message=message, errors=[message], cause="timeout", excerpt=_excerpt(lines[-8:])
        )
    errors = itertools.islice(errors_in(lines), _ERRORS_READ)
    first = next(errors, None)
    more, tests = [error.message for error in errors], failed_tests(printed + complaints)
    if number := _signal(output, lines):
        killed = number in (signal.SIGKILL, signal.SIGTERM)
        name = signal.Signals(number).name if number < signal.SIGRTMIN else f"signal {number}"
        message = f"{'killed by' if killed else 'crashed with'} {name} ({signal.strsignal(number)})"
        detail = diagnosis or (first.message if first and not killed else "")
        message, more = f"{message}: {detail}" if detail else message, more * (not killed)
        excerpt = first.excerpt if first else _excerpt(lines[:8])
        failure = failure.changed(
            cause="killed" if killed else "crash", frames=_frames(lines), excerpt=excerpt
        )
    else:
        last = last_words(complaints, printed)
        message = diagnosis or (
            first.message if first else f"exit status {output.status}{': ' * bool(last)}{last}"
        )
        failure = failure.changed(cause="missing" if output.status == 127 else "error")
        if first:
            failure = failure.changed(excerpt=first.excerpt, file=first.file, line=first.line)
    # A test runner's last line only sums up, in words that change with any test.
    is_summary = tests and not (first or diagnosis or number)
    return failure.changed(
        message=shortened(f"{of_tests(tests)}: {message}" if tests else message, MAX_MESSAGE),
        errors=[] if is_summary else distinct([message, *more]),
        tests=tests,
        wrongness={} if tests else wrongness_in("\n".join(lines)),
    )


def _excerpt(lines: list[str]) -> str:
    return "\n".join(shortened(line, 2000) for line in lines)


def _signal(output: Output, lines: list[str]) -> int:
    """Shells report a child's signal as 128 + N, and Python wrappers as 256 - N."""
    if output.status < 0:
        return -output.status
    for number in _EXITS_BY_SIGNAL:
        if output.status == 128 + number or (output.status == 256 - number and "Stack dump:" in lines):
            return number
    return next((int(died[1]) for died in map(_DIED.search, lines) if died), 0)


def _frames(lines: list[str]) -> list[str]:
    names = []
    frames = filter(None, (_FRAME.fullmatch(" ".join(line.split())) for line in lines))
    for frame in itertools.islice(frames, 13):
        if frame["module"]:
            names.append(re.sub(r" \+ \d+$", "", frame[3]) or frame["module"])
        else:
            symbol = re.sub(r"\s*(\(/.*|\s/\S+|\s\S+:\d+(:\d+)?)$", "", frame["rest"])
            module = re.search(r"([^/(]+)\+0x", frame["rest"])
            names.append(symbol or (module[1] if module else "?"))
    handling = [index for index, name in enumerate(names[:8]) if _SIGNAL_HANDLING.search(name)]
    return [name[:200] for name in names[handling[-1] + 1 if handling else 0 :][:5]]


def shell_line(step: Step, variables: Mapping[str, str]) -> str:
    """The step as one would type it, with each secret taken from its variable."""
    named = {name: value for name, value in variables.items() if step.script and name in step.variables_named}
    words = [f"{name}={quoted(value)}" for name, value in (named | dict(step.variables)).items()]
    line = " ".join([*words, *map(quoted, step.argv)]) + (f" < {quoted(step.stdin)}" if step.stdin else "")
    return f"(cd {quoted(step.cwd)} && {line})" if step.cwd else line
