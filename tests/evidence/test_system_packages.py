"""A file of a system package is the machine's for as long as it holds what the package gave it."""

import hashlib
import os
import subprocess
import time

import pytest
from support import Project, need

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("watched")]

COMPILER = "#!/bin/sh\nhead -c 1000 /dev/zero\n"


@pytest.fixture
def compiler(job, tmp_path, monkeypatch):
    """dpkg installs it, with a database of its own. The change is older, and the checkout newer."""
    need("dpkg")
    job.commit({"regress.yml": 'cases: {m: {compile: mycc > "$out/o"}}'})
    job.branch({"main.c": ""})
    file = job.outside.path / "mycc"
    name = str(file).lstrip("/")
    files = {
        "DEBIAN/control": "Package: mycc\nVersion: 1\nArchitecture: all\nDescription: none\n",
        "DEBIAN/md5sums": f"{hashlib.md5(COMPILER.encode()).hexdigest()}  {name}\n",
        name: COMPILER,
    }
    package = Project(tmp_path / "package", files)
    monkeypatch.setenv("DPKG_ADMINDIR", str(Project(tmp_path / "dpkg", {"status": ""}).path))
    subprocess.run(["dpkg-deb", "--build", package.path], check=True)
    options = "--force-not-root", "--force-bad-path", f"--log={tmp_path}/log"
    subprocess.run(["dpkg", *options, "--install", f"{package.path}.deb"], check=True)
    time.sleep(0.02)
    job.git("switch", "-qc", "checked-out")
    time.sleep(0.02)
    return file


def test_a_hard_link_leaves_it_the_machines(job, compiler, tmp_path):
    os.link(compiler, tmp_path / "in-the-cache-of-perf")
    case = job.check(0)
    assert case["verdict"] == "unchanged" and "mycc" not in str(case["notes"])


def test_it_is_the_packages_no_more_once_the_job_has_written_over_it(job, compiler):
    job.install("mycc", "head -c 9000 /dev/zero")
    assert "mycc" in job.refusal()
