"""A check that is run again for a new accept line reuses its measurements, and any other measures again."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest
from standins.github import GitHub
from suites import change, spills, verdicts
from support import Project
from workflow.acting import Runner

pytestmark = pytest.mark.heavy

PROBE = """
    #!/bin/sh
    echo "$1" >> "$PLACE/runs"
    if [ "$1" = alpha ]; then mkdir -p made && echo > made/file; else ls > /dev/null; fi
    cat "$PLACE/data" "$1.src"
    if [ -n "$LITTER" ]; then echo > "$(printf 'made/caf\\351')"; fi
"""
SUITE = """
    metrics:
      spills: {exact: true, better: lower}
    toolchains:
      tools: {build: 'mkdir -p bin; cp "$PLACE/tool" bin', path: [bin]}
    targets:
      host: {device: acme, detect: 'cat "$PLACE/device"'}
    cases:
      alpha: {run: [./probe, alpha], toolchain: tools, read: result-line, timing: {mode: none}}
      beta: {run: [./probe, beta], read: result-line, timing: {mode: none}}
"""
OUTSIDE = {"data": "Weights 1.\n", "tool": "Version 1.\n", "device": '{"identity": "a", "driver": "1"}\n'}
ALPHA, BETA = (f"Regress-Accept: {case} spills +20% bigger tiles\r\n" for case in ("alpha", "beta"))


class Failed:
    """A pull request whose first check found both cases regressed."""

    def __init__(self, github, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.environ = {"PLACE": str(folder), "REGRESS_CACHE": str(self.cache), "RUNNER_NAME": "one"}
        Project(folder, OUTSIDE)
        files = {
            ".gitignore": "made\nbin\n",
            "regress.yml": SUITE,
            "probe": PROBE,
            "alpha.src": spills(100),
            "beta.src": spills(100),
        }
        self.project = Project(folder / "project")
        self.project.commit(files)
        self.runner, self.pull = Runner(github, self.project, folder), github.repository.open_pull("0" * 40)
        self.runner.environ = self.environ
        self.runner.push()
        change(self.project, {"alpha.src": spills(110), "beta.src": spills(110)})
        self.first, _ = self.attempt(1, "", status=1)
        (self.file,) = self.cache.glob("pull-requests/checks/*/measured.json")
        self.kept = self.file.read_bytes()

    def attempt(self, number, body, status=0, environ=None, **inputs):
        """Gives the step, and the cases that ran in it."""
        (self.folder / "runs").write_text("")
        self.project.git("clean", "-ffdxq")  # As actions/checkout does.
        self.pull.body = body
        self.runner.environ = self.environ | {"GITHUB_RUN_ATTEMPT": str(number)} | (environ or {})
        run = self.runner.pull_request(
            self.pull, status=status, run=7, args="-j1 --explain-budget 0", **inputs
        )
        ran = set((self.folder / "runs").read_text().split())
        assert ("reused what this runner" in run.summary) == (len(ran) < len(run.report["cases"]))
        return run, ran


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """It is made at first use, where a test's isolated environment is in force."""
    with GitHub() as github:
        yield cache(lambda: Failed(github, tmp_path_factory.mktemp("reusing")))


@pytest.fixture
def failed(shared):
    once = shared()
    for folder in once.cache.glob("pull-requests/checks/*"):
        shutil.rmtree(folder)
    once.file.parent.mkdir()
    once.file.write_bytes(once.kept)
    Project(once.folder, OUTSIDE)
    once.pull.comments.clear()
    once.runner.environ = once.environ
    return once


def cases_in(run):
    return json.loads(Path(run.outputs["results"]).read_text())["cases"]


def test_what_the_lines_do_not_settle_is_measured_again_and_a_removed_line_no_longer_counts(failed):
    run, ran = failed.attempt(2, ALPHA + BETA.replace("20%", "5%"), status=1)
    assert ran == {"beta"} and verdicts(run.report) == {"alpha": "accepted", "beta": "regressed"}
    run, ran = failed.attempt(3, BETA, status=1)
    assert ran == {"alpha"} and verdicts(run.report) == {"alpha": "regressed", "beta": "accepted"}


@pytest.mark.parametrize(
    "number, options",
    [
        (2, {"environ": {"RUNNER_NAME": "two"}}),
        (2, {"environ": {"THREADS": "2"}}),
        (2, {"cases": "alpha"}),
        (3, {}),  # The second was on another runner.
    ],
    ids=["runner", "variable", "selection", "attempt between"],
)
def test_another_job_measures_again(failed, number, options):
    assert "alpha" in failed.attempt(number, ALPHA + BETA, **options)[1]


@pytest.mark.parametrize(
    "file, named", [("data", "/data"), ("tool", "the toolchain tools"), ("device", "the device of host")]
)
def test_what_has_changed_since_is_no_silent_pass(failed, file, named):
    (failed.folder / file).write_text(OUTSIDE[file].replace("1", "2"))
    run, ran = failed.attempt(2, ALPHA + BETA)
    assert ran == {"alpha", "beta"} and f"{named} is not as it was" in run.log


def test_measurements_that_cannot_be_kept_still_give_their_verdict(failed):
    failed.attempt(1, "", status=1, environ={"LITTER": "1"})


def test_a_damaged_file_is_measured_again(failed):
    failed.file.write_bytes(failed.kept[:100])
    assert failed.attempt(2, ALPHA + BETA)[1] == {"alpha", "beta"}


def test_what_was_not_watched_is_not_reused(failed):
    unwatched = {"REGRESS_WATCH": "0"}
    failed.attempt(1, "", status=1, environ=unwatched)
    assert failed.attempt(2, ALPHA + BETA, environ=unwatched)[1] == {"alpha", "beta"}


@pytest.mark.parametrize("branch", ["main", "change"])
def test_other_commits_measure_again(failed, branch):
    git = failed.project.git
    git("switch", "-q", branch)
    failed.project.commit({"README.md": "Later.\n"})
    try:
        if branch == "main":
            failed.runner.push()
        assert failed.attempt(2, ALPHA + BETA)[1] == {"alpha", "beta"}
    finally:
        git("switch", "-qC", branch, f"{branch}^")
        git("switch", "-q", "change")


def test_a_baseline_that_was_recorded_again_measures_again(failed):
    releases = failed.runner.github.repository.releases
    before = [list(release.assets) for release in releases]
    failed.project.git("switch", "-q", "main")
    failed.runner.step("workflow_dispatch")
    try:
        assert failed.attempt(2, ALPHA + BETA)[1] == {"alpha", "beta"}
    finally:
        for release, assets in zip(releases, before, strict=True):
            release.assets = assets


# It is last, to show also that the tests above measured again for their own reasons.
def test_a_new_line_reuses_once(failed):
    run, ran = failed.attempt(2, ALPHA + BETA)
    assert not ran and verdicts(run.report) == {"alpha": "accepted", "beta": "accepted"}
    assert "2 of 2 cases reused" in failed.pull.comments[0].body and cases_in(run) == cases_in(failed.first)
    assert failed.attempt(3, f"Other words.\n{ALPHA}{BETA}")[1] == {"alpha", "beta"}
