"""From a process that failed to what went wrong: its first real error, or its signal and top frames."""

import itertools
import os
import re
import shutil
import signal
from collections.abc import Mapping

import click

from regress_action.masking import quoted
from regress_action.model.errors import RegressError
from regress_action.model.results import Failure, Stage
from regress_action.model.steps import Output, Step

MAX_MESSAGE = 500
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
_LITTLE_SPACE = 2**30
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

    A test may only print the words, so they count as the error itself, or where a disk is nearly full.
    """
    folders = filter(os.path.isdir, (folder, environ.get("out", ""), environ.get("TMPDIR", "/tmp")))
    is_tight = any(shutil.disk_usage(one).free < _LITTLE_SPACE for one in folders)
    said = f"{output.stderr[-4000:]}\n{output.stdout[-4000:]}" if is_tight else ""
    if found := _FULL_DISK.search(f"{failure.message}\n{said}"):
        raise RegressError(
            f"{label} ran out of disk space: {found[0].strip()[-MAX_MESSAGE:]}",
            "Free some space in TMPDIR, the cache or the working tree, and run the job again.",
        )


def failure_of(stage: Stage, output: Output, timeout: float, diagnosis: str | None = None) -> Failure:
    streams = map(click.unstyle, (output.stderr, output.stdout))
    errors, printed = (
        [line[:2000].rstrip() for line in text.splitlines() if line.strip()] for text in streams
    )
    lines = errors + printed
    failure = _first_error(stage, lines)
    if output.timed_out:
        message = f"timed out after {timeout:g} s"
        return Failure(stage=stage, message=message, cause="timeout", excerpt="\n".join(lines[-8:]))
    if number := _signal(output, lines):
        killed = number in (signal.SIGKILL, signal.SIGTERM)
        name = signal.Signals(number).name if number < signal.SIGRTMIN else f"signal {number}"
        message = f"{'killed by' if killed else 'crashed with'} {name} ({signal.strsignal(number)})"
        detail = diagnosis or (failure.message if failure and not killed else "")
        return Failure(
            stage=stage,
            message=f"{message}: {detail}"[:MAX_MESSAGE] if detail else message,
            cause="killed" if killed else "crash",
            frames=_frames(lines),
            excerpt=failure.excerpt if failure else "\n".join(lines[:8]),
        )
    if failure is None:
        last = (errors or printed or [""])[-1].strip()
        message = f"exit status {output.status}{': ' if last else ''}{last}"
        failure = Failure(stage=stage, message=message, excerpt="\n".join((errors or printed)[-8:]))
    cause = "missing" if output.status == 127 else "error"
    return failure.changed(message=(diagnosis or failure.message)[:MAX_MESSAGE], cause=cause)


def _first_error(stage: Stage, lines: list[str]) -> Failure | None:
    for index, line in enumerate(lines):
        if not _HINT.search(line) or ("warning: " in line and "error: " not in line):
            continue
        excerpt = "\n".join(text[:300] for text in lines[index : index + 6])
        if located := _LOCATED.match(line):
            number = int((located["line"] or located["in_brackets"])[:9])
            return Failure(
                stage=stage, message=located["message"], excerpt=excerpt, file=located["file"], line=number
            )
        if found := _ERROR.search(line):
            return Failure(
                stage=stage, message=found["message"] or found["from_here"] or line, excerpt=excerpt
            )
    return None


def _signal(output: Output, lines: list[str]) -> int:
    """Shells report a child's signal as 128 + N, and Python wrappers as 256 - N."""
    if output.status < 0:
        return -output.status
    for number in _EXITS_BY_SIGNAL:
        if output.status == 128 + number or (output.status == 256 - number and "Stack dump:" in lines):
            return number
    return 0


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
