"""Runs one process: timed, limited in time and output, and with nothing left behind."""

import array
import marshal
import os
import re
import select
import shutil
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from regress_action.masking import masked
from regress_action.model.errors import RegressError
from regress_action.model.steps import Output, Trace

HEAD_BYTES = 4 * 2**20
TAIL_BYTES = 2**20
_CHUNK = 2**16
_MOST_PATHS_KEPT = 2000
_ERROR_LINE = re.compile(rb"(?:error|Error|ERROR)\b ?[:\[][^\n]{0,2000}")

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# When this process ends, however it ends, the pipe closes and every launcher kills its child.
_lifeline, _lifeline_end = os.pipe()
Launcher = tuple[socket.socket, "subprocess.Popen[bytes]"]
_idle: dict[bool, list[Launcher]] = {False: [], True: []}
"""Launchers with nothing to do, by whether they watch."""
_nothing = os.open(os.devnull, os.O_RDONLY)


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    environ: Mapping[str, str]
    cwd: str = "/"
    timeout: float = 600.0
    stdin: str | None = None
    cpus: Sequence[int] = ()
    same_start: bool = False
    """Start it from the same core each time. It may still use all of its `cpus`."""
    watched: bool = False

    @cached_property
    def request(self) -> bytes:
        name = self.argv[0]
        program = (
            name if "/" in name else find_program(name, self.environ, self.cwd) or f"/nonexistent/{name}"
        )
        command = program, list(self.argv), dict(self.environ), self.cwd
        data = marshal.dumps((*command, self.timeout, list(self.cpus), self.same_start, self.watched))
        return len(data).to_bytes(4, "little") + data

    @property
    def stack_bytes(self) -> int:
        """What the arguments and environment take of the child's stack, which shifts its alignment."""
        texts = [*self.argv, *(f"{name}={value}" for name, value in self.environ.items())]
        return sum(len(os.fsencode(text)) + 1 + 8 for text in texts)


class Bytes(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


def find_program(name: str, environ: Mapping[str, str], cwd: str) -> str | None:
    folders = (os.path.join(cwd, folder) for folder in environ.get("PATH", os.defpath).split(os.pathsep))
    return shutil.which(name, path=os.pathsep.join(folders))


class _Capture:
    """Keeps the start, the first error and the end of a stream."""

    def __init__(self) -> None:
        self.head = bytearray()
        self.tail: deque[bytes] = deque()
        self.tail_size = self.dropped = 0
        self.error = b""

    def add(self, chunk: bytes) -> None:
        if len(self.head) < HEAD_BYTES:
            self.head += chunk
            return
        self.tail.append(chunk)
        self.tail_size += len(chunk)
        while self.tail_size > TAIL_BYTES:
            oldest = self.tail.popleft()
            self.tail_size -= len(oldest)
            if not self.error:
                self._look_for_error(oldest if self.dropped else bytes(self.head[-500:]) + oldest)
            self.dropped += len(oldest)

    def _look_for_error(self, chunk: bytes) -> None:
        window = chunk + self.tail[0][:2000]
        if (b"rror" in window or b"RROR" in window) and (found := _ERROR_LINE.search(window)):
            start = max(window.rfind(b"\n", 0, found.start()) + 1, found.start() - 500)
            self.error = window[start : found.end()] + b"\n[...]\n"

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() + self.error if self.dropped else b""
        return b"".join([self.head, gap, *self.tail]).decode("utf-8-sig", "replace")


def _start_launcher(watches: bool) -> Launcher:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [
                sys.executable,
                "-I",
                "-S",
                Path(__file__).with_name("launcher.py"),
                str(theirs.fileno()),
                str(_lifeline),
                *["watch"] * watches,
            ],
            pass_fds=(theirs.fileno(), _lifeline),
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return ours, process


def run(launch: Launch) -> Output:
    """Its output comes back with every secret masked."""
    return without_secrets(run_unmasked(launch))


def without_secrets(output: Output) -> Output:
    return replace(output, stdout=masked(output.stdout), stderr=masked(output.stderr))


def run_unmasked(launch: Launch) -> Output:
    """This is for readers, which must see numbers as they were printed. It runs unwatched where it must."""
    try:
        launcher = _idle[launch.watched].pop()
    except IndexError:
        launcher = _start_launcher(launch.watched)
    channel = launcher[0]
    stdin = os.open(os.path.join(launch.cwd, launch.stdin), os.O_RDONLY) if launch.stdin else os.dup(_nothing)
    (out, out_end), (err, err_end) = os.pipe(), os.pipe()
    captures = {out: _Capture(), err: _Capture()}
    try:
        try:
            files = array.array("i", (stdin, out_end, err_end))
            sent = channel.sendmsg([launch.request], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, files)])
            if sent < len(launch.request):
                channel.sendall(launch.request[sent:])
        finally:
            for file in (stdin, out_end, err_end):
                os.close(file)
        reply = _collect(channel, captures)
    except ConnectionError:
        reply = b""
    finally:
        os.close(out)
        os.close(err)
    if not reply:
        raise RegressError(f"Lost track of {launch.argv[0]}: its parent was killed.", "Run the job again.")
    answer = marshal.loads(reply)
    trace = Trace(*answer[4]) if answer[4:] and answer[4] else None
    if trace and len(trace.uses) > _MOST_PATHS_KEPT:
        channel.close()  # It has grown, and its size would count as the next child's.
        launcher[1].wait()
    else:
        _idle[launch.watched].append(launcher)
    if len(answer) == 1:
        return replace(
            run_unmasked(replace(launch, watched=False)),
            trace=Trace({}, [], f"watching is not possible here: {answer[0]}", 0),
        )
    status, wall, peak, timed_out, _ = answer
    stdout, stderr = captures.values()
    cut = bool(stdout.dropped or stderr.dropped)
    return Output(status, stdout.text(), stderr.text(), wall, peak, timed_out, cut, trace)


def run_for_bytes(argv: Sequence[str], environ: Mapping[str, str], cwd: Path, timeout: float) -> Bytes:
    """For git, whose output is data that must be whole and unmasked. Only its errors are for showing."""
    try:
        done = subprocess.run(
            argv, cwd=cwd, env=environ, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except FileNotFoundError:
        raise RegressError(f"{argv[0]} is not on PATH.", f"Install {argv[0]}.") from None
    except subprocess.TimeoutExpired:
        raise RegressError(f"{argv[0]} took over {timeout:g} s.", "Check the network.") from None
    return Bytes(done.returncode, done.stdout, masked(done.stderr.decode(errors="replace")))


def _collect(channel: socket.socket, captures: Mapping[int, _Capture]) -> bytes:
    """Reads until the launcher answers, then what is left: a stray holder of a pipe must not hang us."""
    poll = select.poll()
    for file in (channel.fileno(), *captures):
        poll.register(file, select.POLLIN)
    reply = None
    while events := poll.poll(None if reply is None else 0):
        for file, event in events:
            if file not in captures:
                reply = channel.recv(int.from_bytes(channel.recv(4), "little"), socket.MSG_WAITALL)
            elif event & select.POLLIN:
                captures[file].add(os.read(file, _CHUNK))
                continue
            poll.unregister(file)
    return reply or b""


def stop_all() -> None:
    """For the end of a command: no process can be started afterwards."""
    os.write(_lifeline_end, bytes(4096))


def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item], workers: int) -> list[Answer]:
    items = list(items)
    if workers <= 1 or len(items) <= 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(work, item) for item in items]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
