"""Failing requests and killed jobs."""

import itertools
import os
import signal
import subprocess
import sys
import time
import traceback
from types import SimpleNamespace

import pytest
from standins.github import GitHub
from standins.github.faults import KINDS
from store import storing
from store.storing import api_of, commit, job, put, read

from regress_action import retrying
from regress_action.baselines import releases
from regress_action.github import release_api, retry
from regress_action.model.errors import RegressError

A = commit(0)
SERVERS = [{}, {"immutable": True}, {"shows_starters": False, "digests": False}, {"enterprise": True}]


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    waits = []
    for module in retrying, release_api:
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=waits.append, time=time.time))
    return waits


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 60), marks=pytest.mark.heavy)])
def test_nothing_is_lost_or_doubled_when_30_percent_of_requests_fail(seeds, waits, monkeypatch, capsys):
    monkeypatch.setattr(releases, "ASSETS_IN_A_RELEASE", 2)
    seen = set()
    for seed in seeds:
        with GitHub(asset_limit=2, **SERVERS[seed % 4]) as github:
            pull, token = github.repository.open_pull(A), github.token()
            pull.comment("<!-- mark -->\nquoted by a person")
            github.faults.at_random(seed, rate=0.3)
            github.faults.limit_seconds = 5
            for number in range(3):
                put(job(github, token, first_wait=0.25), A, b"%d" % number)
            assert read(job(github, token, first_wait=0.25), A) == [b"0", b"1", b"2"], seed
            api = api_of(github, token, first_wait=0.25)
            api.edit_comment(api.create_comment(1, "<!-- mark -->\nfirst").id, "second")
            api.create_issue("slow", "<!-- mark -->", "regress")

            assert [comment.body for comment in pull.comments[1:]] == ["second"], seed
            assert len(github.repository.issues) == 1 and len(github.repository.assets) == 3, seed
            assert not any(release.draft for release in github.repository.releases), seed
            assert max(waits) < 20 and token not in capsys.readouterr().err, seed
            seen |= {request.fault for request in github.requests}
    assert seen >= set(KINDS)


@pytest.mark.parametrize(
    "kind, limit_seconds, remedy, most_requests",
    [
        ("500", 0, "is up and reachable", retry.ATTEMPTS),
        ("403-limit", 60, "lifts in 1 min", 4),
        ("429-limit", 3000, "lifts in 50 min", 1),
    ],
)
def test_a_lasting_failure_is_an_error_after_a_bounded_wait(
    kind, limit_seconds, remedy, most_requests, waits
):
    with GitHub() as github:
        put(job(github), A, b"1")
        github.requests.clear()
        github.faults.at_random(0, rate=1, kinds=[kind])
        github.faults.limit_seconds = limit_seconds
        with pytest.raises(RegressError, match=remedy) as caught:
            job(github, token := github.token(), first_wait=0.25).entries(A)
        assert len(github.requests) == most_requests and sum(waits) <= 180
        assert token not in "".join(traceback.format_exception(caught.value))


def test_downloads_that_are_always_cut_are_not_called_damage(waits):
    with GitHub() as github:
        put(job(github), A, b"results")
        github.faults.once("cut", "download", times=100)
        with pytest.raises(RegressError, match="Could not download") as caught:
            read(job(github), A)
        assert "signed" not in str(caught.value)
        assert {request.token for request in github.requests if request.host == "files"} == {None}


def test_a_server_that_repeats_the_token_does_not_get_it_printed(waits, capsys):
    with GitHub() as github:
        token = github.token()
        github.faults.at_random(0, rate=1)
        github.faults.refusal = lambda _: (500, f"no luck for {token}", {})
        with pytest.raises(RegressError, match=r"no luck for \*\*\*"):
            job(github, token, first_wait=0.25).entries(A)
        assert "no luck for ***" in (said := capsys.readouterr().err) and token not in said


def test_a_redirect_to_another_host_is_explained_and_not_followed():
    with GitHub() as github:
        elsewhere = f"http://localhost:{github.ports['files']}/"
        github.faults.at_random(0, rate=1, kinds=["500"])
        github.faults.refusal = lambda _: (301, "Moved Permanently", {"Location": elsewhere})
        with pytest.raises(RegressError, match="redirect"):
            api_of(github).releases.is_public()
        assert [request.host for request in github.requests] == ["api"]


@pytest.mark.heavy
def test_a_job_killed_at_any_write_leaves_a_store_that_works():
    command, pipe = [sys.executable, storing.__file__], subprocess.PIPE
    kills = 0
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as jobs:
        for settings, damaged, moment in itertools.product(
            SERVERS[:3], [False, True], ["before", "during", "after"]
        ):
            for write in itertools.count(1):
                with GitHub(**settings) as github:
                    if damaged:
                        put(job(github), commit(1), b"older")
                        put(job(github), A, b"results")
                        github.repository.assets[-1].content = b"damaged"
                    with github.lock:  # so that no write comes before the job's id is known
                        jobs.stdin.write(f"{github.url} {github.token()} {A}\n")
                        pid = int(jobs.stdout.readline())
                        github.faults.at_write(write, lambda pid=pid: os.kill(pid, signal.SIGKILL), moment)
                    status = int(jobs.stdout.readline())
                    assert status in (0, -signal.SIGKILL)
                    github.faults.clear()
                    if damaged:
                        assert read(job(github), commit(1)) == [b"older"]
                    else:
                        assert read(job(github), A) in ([], [b"results"])
                    put(job(github), A, b"results")
                    assert read(job(github), A) == [b"results"]
                if status == 0:
                    break
                kills += 1
    assert kills == 45
