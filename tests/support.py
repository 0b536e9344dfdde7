"""Drives the product as a user does: files, git and the `regress` command."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
REGRESS = [sys.executable, "-m", "regress_action"]
TOOL_CACHE = Path(os.environ.get("REGRESS_TEST_CACHE", Path.home() / ".cache" / "regress-tests"))


def need(*tools):
    """Skips where a tool is missing, except in CI."""
    _do_without([tool for tool in tools if not shutil.which(tool)])


def need_python(version, *packages):
    """As `need`, for a toolchain's Python and for packages that not every index has."""
    _do_without(_not_installable(version, packages))


@cache
def _not_installable(version, packages):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    is_own = sys.version.startswith(f"{version}.")
    if not (is_own or shutil.which(f"python{version}") or any(pyenv.glob(f"{version}.*"))):
        return [f"python{version}"]
    listing = [sys.executable, "-m", "pip", "index", "versions", f"--python-version={version}"]
    return [
        f"{name}=={release}"
        for name, release in (package.split("==") for package in packages)
        if release not in subprocess.run([*listing, name], capture_output=True, text=True).stdout
    ]


def _do_without(missing):
    if missing and os.environ.get("CI"):
        pytest.fail(f"CI must have {missing}")
    if missing:
        pytest.skip(f"needs {missing}")


def share_toolchains():
    """Lets this test's cache use the pip toolchains and downloads that other tests fetched."""
    cache = Path(os.environ["REGRESS_CACHE"])
    cache.mkdir(parents=True, exist_ok=True)
    for area in ("pip", "downloads"):
        (TOOL_CACHE / area).mkdir(parents=True, exist_ok=True)
        if not (cache / area).exists():
            (cache / area).symlink_to(TOOL_CACHE / area)


class Project:
    """A folder with a suite, which becomes a repository at its first commit."""

    def __init__(self, path, files=None):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.write(files or {})

    @classmethod
    def from_example(cls, path, name):
        shutil.copytree(ROOT / "examples" / name, path, dirs_exist_ok=True)
        return cls(path)

    def write(self, files):
        for name, text in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(textwrap.dedent(text).lstrip("\n"))
            if text.lstrip().startswith("#!"):
                file.chmod(0o755)

    def replace(self, name, old, new):
        file = self.path / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files=None, message="change"):
        self.write(files or {})
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def regress(self, *arguments, status=0, env=None):
        """Runs the command, and checks its exit status unless that is None."""
        done = subprocess.run(
            [*REGRESS, *map(str, arguments)],
            cwd=self.path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
        )
        assert "Traceback (most recent call last):\n  File" not in done.stderr, done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, verb, *arguments, **options):
        return json.loads(self.regress(verb, "--format", "json", *arguments, **options).stdout)


def values(case):
    return {metric["name"]: metric["value"] for metric in case["metrics"]}


def named(items, name):
    """The one case with this id, or metric with this name."""
    (item,) = [item for item in items if item.get("id", item.get("name")) == name]
    return item
