import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the workflow that runs it, nor another test's cache or locks."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "RUNNER_", "REGRESS_")) and name != "REGRESS_TEST_CACHE":
            monkeypatch.delenv(name)
    private = tmp_path_factory.mktemp("private")
    monkeypatch.setenv("REGRESS_CACHE", str(private / "cache"))
    monkeypatch.setenv("REGRESS_LOCKS", str(private / "locks"))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")


@pytest.fixture(params=["watched", pytest.param("unwatched", marks=pytest.mark.heavy)])
def watched(request, monkeypatch, isolated_environment):
    """Runs a test with watching on and off, and says which."""
    monkeypatch.setenv("REGRESS_WATCH", "1" if request.param == "watched" else "0")
    return request.param == "watched"
