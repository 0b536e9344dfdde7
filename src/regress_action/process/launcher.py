"""Starts and times one child at a time for `children.py`.

A child's peak memory starts from its parent's, so this process stays small: it imports little, and the
children's output never passes through it. One that watches grows, and so
never starts a timed run. usage: launcher.py SOCKET_FD LIFELINE_FD [watch]
"""

import _socket
import _thread
import ctypes
import marshal
import os
import signal
import sys
import time

_SET_CHILD_SUBREAPER = 36
_spawning = _thread.allocate_lock()
_group = 0
_timed_out = False


def _kill(pid: int) -> None:
    try:  # noqa: SIM105 (contextlib would add to every child's peak memory)
        os.kill(pid, signal.SIGKILL)
    except OSError:
        pass


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _end_descendants() -> None:
    """Those that left the group, as a daemon does, become our children when their parents die."""
    if _group:
        _kill(-_group)
    give_up = time.monotonic() + 3
    try:
        while time.monotonic() < give_up:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in _children():
                    _kill(pid)
                time.sleep(0.001)
    except ChildProcessError:
        pass


def _on_timeout(*_: object) -> None:
    global _timed_out
    _timed_out = True
    _kill(-_group)
    _kill(_group)


def _outlive_nothing(lifeline: int) -> None:
    os.read(lifeline, 1)
    _spawning.acquire()
    _end_descendants()
    os._exit(0)


def _go_to_first_cpu() -> None:
    """Linux starts a child on an idle core beside its parent's, and wakes the parent where the child ended.

    So runs in a row take turns between cores, which can differ in speed, unless the parent goes back.
    """
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
    except OSError:  # A sandbox may forbid it, which only costs more pairs.
        return
    os.sched_setaffinity(0, allowed)


def _run(request: tuple, files: list[int]) -> tuple:  # type: ignore[type-arg]
    """Gives the status, the time, the peak memory, whether it timed out, and what watching saw."""
    global _group, _timed_out
    program, argv, environ, cwd, timeout, cpus, same_start, watched = request
    watch = None
    actions = [(os.POSIX_SPAWN_DUP2, file, number) for number, file in enumerate(files)]
    allowed = os.sched_getaffinity(0) if cpus else None
    try:
        os.chdir(cwd)
        if cpus:
            os.sched_setaffinity(0, cpus)
        if same_start:
            _go_to_first_cpu()
        with _spawning:
            start = time.perf_counter()
            if watched:
                watch = sys.modules["watcher"].spawn(program, argv, environ, files)
            defaults = signal.SIGPIPE, signal.SIGXFSZ
            _group = (
                watch.child
                if watch
                else os.posix_spawn(
                    program, argv, environ, file_actions=actions, setpgroup=0, setsigdef=defaults
                )
            )
        _timed_out = False
        signal.setitimer(signal.ITIMER_REAL, min(timeout, 1e8))
        trace = watch and watch.serve()
        _, status, usage = os.wait4(_group, 0)
        wall = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
        _end_descendants()
        with _spawning:
            _group = 0
        return os.waitstatus_to_exitcode(status), wall, usage.ru_maxrss * 1024, _timed_out, trace
    except NotImplementedError as error:
        return (str(error),)
    except OSError as error:
        os.write(files[2], os.fsencode(f"error: cannot start {argv[0]}: {error.strerror}\n"))
        return 127 if isinstance(error, FileNotFoundError) else 126, 0.0, 0, False, None
    finally:
        if allowed:
            os.sched_setaffinity(0, allowed)


def _serve(channel_fd: int, lifeline: int) -> None:
    for file in (channel_fd, lifeline):
        os.set_inheritable(file, False)
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGALRM, _on_timeout)
    _thread.start_new_thread(_outlive_nothing, (lifeline,))
    channel = _socket.socket(fileno=channel_fd)
    while True:
        header, extras, _, _ = channel.recvmsg(4, _socket.CMSG_SPACE(12), _socket.MSG_CMSG_CLOEXEC)
        if not header:
            return
        files = list(memoryview(extras[0][2]).cast("i"))
        request = marshal.loads(channel.recv(int.from_bytes(header, "little"), _socket.MSG_WAITALL))
        reply = marshal.dumps(_run(request, files))
        channel.sendall(len(reply).to_bytes(4, "little") + reply)
        for file in files:
            os.close(file)


if __name__ == "__main__":
    if sys.argv[3:]:
        sys.path.append(os.path.dirname(__file__))
        __import__("watcher")
    try:
        _serve(int(sys.argv[1]), int(sys.argv[2]))
    finally:
        _end_descendants()  # Its answer may find that regress has gone.
