import os
import tempfile
import time

import pytest
from support import Project


class Job(Project):
    """A repository, and the runner around it: a folder of tools on PATH, and a cache that can be lost."""

    def __init__(self, top, monkeypatch):
        super().__init__(top / "repository")
        self.outside, self._monkeypatch = Project(top / "outside"), monkeypatch
        monkeypatch.setenv("PATH", f"{self.outside.path}:{os.environ['PATH']}")
        monkeypatch.setenv("OUTSIDE", str(self.outside.path))

    def install(self, name, script):
        self.outside.write({name: f"#!/bin/sh\n{script}\n"})
        time.sleep(0.02)  # File times move in ticks, and what comes next must be later.

    def record(self, files=None):
        self.commit(files)
        return self.json("record", status=None)

    def branch(self, files=None):
        self.git("switch", "-qC", "change")
        return self.commit(files)

    def on_a_new_runner(self):
        self._monkeypatch.setenv("REGRESS_CACHE", tempfile.mkdtemp(dir=self.path.parent))

    def check(self, status, *arguments):
        """Gives the one case of the report."""
        (case,) = self.json("check", "--base=main", *arguments, status=status)["cases"]
        return case

    def refusal(self):
        return self.regress("check", "--base=main", status=3).stderr


@pytest.fixture
def job(tmp_path, monkeypatch):
    job = Job(tmp_path, monkeypatch)
    job.on_a_new_runner()
    return job
