"""Installs the action from its own folder into the runner's cache, once, and becomes `regress action`.

It runs before any dependency is there, and on an old Python must get as far as saying so.
"""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, NoReturn  # noqa: UP035

ACTION = Path(__file__).resolve().parent.parent
CARRIED = ("src", "workflows", "native/include", "examples/starter")
DAYS_KEPT = 30
RUN = "import sys; sys.path.insert(0, sys.argv.pop(1)); from regress_action.__main__ import main; main()"


def stop(message: str) -> NoReturn:
    print(f"::error::{message}", flush=True)
    sys.exit(3)


def scopes() -> "list[Path]":
    """Where to look; the last is where to write. A pull request makes nothing that a base branch runs."""
    get = os.environ.get
    parent = get("RUNNER_TOOL_CACHE") or get("XDG_CACHE_HOME") or Path.home() / ".cache"
    root = Path(get("REGRESS_CACHE") or Path(parent) / "regress").absolute()
    event = get("GITHUB_EVENT_NAME", "").replace("pull_request_target", "")
    is_unmerged = event.startswith(("pull_request", "merge_group"))
    return [root / "action"] + [root / "pull-requests" / "action"] * is_unmerged


def ensure(sort: str, content: "list[bytes]", fill: "Callable[[Path], None]") -> Path:
    python = f"{os.path.realpath(sys.executable)} {sys.version} {platform.machine()}".encode()
    name = f"{sort}-{hashlib.sha256(bytes(1).join([python, *content])).hexdigest()[:16]}"
    for scope in scopes():
        with suppress(FileNotFoundError):
            os.utime(scope / name / ".complete")
            return scope / name
    scope.mkdir(parents=True, exist_ok=True)
    with (scope / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for marker in scope.glob("*/.complete"):
            if time.time() - marker.stat().st_mtime > DAYS_KEPT * 86400:
                marker.unlink()
                shutil.rmtree(marker.parent, ignore_errors=True)
        if not (scope / name / ".complete").exists():
            shutil.rmtree(scope / name, ignore_errors=True)
            fill(scope / name)
            (scope / name / ".complete").touch()
    return scope / name


def succeeds(*command: object, quiet: bool = False) -> bool:
    token = os.environ.get("REGRESS_TOKEN") or "\0"
    environ = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GITHUB_TOKEN", "GH_TOKEN") and token not in value
    }
    done = subprocess.run(list(map(str, command)), env=environ, capture_output=True, errors="replace")
    if done.returncode and not quiet:
        for line in (done.stdout + done.stderr).splitlines()[-30:]:
            print("|", line.replace("##[", "## ["))
    return done.returncode == 0


def install(folder: Path, requirements: Path) -> None:
    print("Installing the action's dependencies, once for this runner", flush=True)
    python = folder / "bin" / "python"
    # Debian packages ensurepip apart from Python, and a board may have only the system's pip.
    if succeeds(sys.executable, "-I", "-m", "venv", folder, quiet=True):
        pip: list[object] = [python, "-I", "-m", "pip"]
    elif succeeds(sys.executable, "-I", "-m", "pip", "--python", sys.executable, "-V", quiet=True):
        succeeds(sys.executable, "-I", "-m", "venv", "--clear", "--without-pip", folder)
        pip = [sys.executable, "-I", "-m", "pip", "--python", python]
    else:
        stop("This Python has neither venv nor pip. On Debian and Ubuntu, install python3-venv.")
    options = "--require-hashes", "--only-binary=:all:", "--no-deps", "--disable-pip-version-check"
    if not succeeds(*pip, "install", *options, "--no-input", "-r", requirements):
        stop("Could not install the action's dependencies. Check the network, or set PIP_INDEX_URL.")


def copy_code(folder: Path, files: "list[Path]") -> None:
    """The runner unpacks the action anew for each job; a lasting copy keeps its bytecode."""
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ACTION / file, folder / file)
    succeeds(sys.executable, "-I", "-m", "compileall", "-q", folder / "src")


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        stop(
            f"The action needs Python 3.10 or newer, not {platform.python_version()}. Set the input 'python'."
        )
    tunes = os.environ.get("REGRESS_INPUT_COMMAND", "").strip().lower() == "tune"
    requirements = ACTION / ("action/requirements-tune.txt" if tunes else "requirements.txt")
    found = (path for top in CARRIED for path in (ACTION / top).rglob("*"))
    files = sorted(path.relative_to(ACTION) for path in found if path.is_file() and path.suffix != ".pyc")
    content = [part for file in files for part in (bytes(file), (ACTION / file).read_bytes())]
    try:
        environment = ensure("env", [requirements.read_bytes()], lambda to: install(to, requirements))
        code = ensure("code", content, lambda to: copy_code(to, files))
    except OSError as error:
        stop(f"Cannot install into {scopes()[-1]}: {error.strerror}. REGRESS_CACHE moves the cache.")
    python = str(environment / "bin" / "python")
    os.execv(python, [python, "-I", "-c", RUN, str(code / "src"), "action"])


if __name__ == "__main__":
    main()
