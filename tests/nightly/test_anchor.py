"""`regress record --anchor`, and the issues that the action's `nightly` keeps about creep."""

import json
import os
from pathlib import Path

import pytest
from nightly.creeping import PROBE, case, costs, started, suite
from standins.github import GitHub
from support import Project, named
from workflow.acting import Runner

pytestmark = pytest.mark.heavy


@pytest.fixture
def github():
    with GitHub() as github:
        yield github


def ratios(results):
    return {
        case["id"]: (round(one["change"], 3), one["verdict"])
        for case in results["cases"]
        for one in case["anchored"]
    }


def nights(github, project, folder):
    runner = Runner(github, project, folder)

    def night(**inputs):
        run = runner.step("schedule", **inputs)
        titles = [issue.title for issue in github.repository.issues if issue.open]
        return titles, ratios(json.loads(Path(run.outputs["results"]).read_text()))

    return night


def test_each_case_is_timed_against_a_release_or_told_why_not(tmp_path):
    names = "crept", "accepted", "same", "edited", "mended", "unbuilt"
    project = started(tmp_path / "project", *names)
    cases = [case(name, ", toolchain: own" * (name == "unbuilt")) for name in names]
    head = "toolchains: {own: {build: sh build, path: [bin]}}\n"
    project.commit({"regress.yml": suite(*cases, head=head), "build": "exit 1", "mended.cost": "x"})
    project.git("tag", "v1")
    project.commit(costs(accepted=1200), "Slower\n\nRegress-Accept: accepted p50_us +20% exact")
    cases[3:4] = case("edited", ", env: {SIZE: big}"), case("added")
    files = {"regress.yml": suite(*cases, head=head), "build": "mkdir -p bin; touch bin/tool"}
    project.commit(files | costs(crept=1080, accepted=1240, edited=2000, added=1, mended=1))

    results = project.json("record", "--anchor", "v1")
    assert ratios(results) == {
        "crept": (0.08, "regressed"),
        "accepted": (0.24, "accepted"),
        "same": (0, "unchanged"),
    }
    assert named(results["cases"], "crept")["anchored"][0]["name"] == "v1"
    reasons = {"edited": "in `env`", "added": "no such case", "mended": "fails at", "unbuilt": "not build"}
    for name, words in reasons.items():
        assert words in named(results["cases"], name)["notes"][-1]
    assert "an age such as" in project.regress("record", "--anchor", "4 fortnights", status=2).stderr


def test_a_tool_that_the_job_built_from_the_head_clears_nothing(tmp_path):
    project = Project(tmp_path / "project")
    project.commit({"regress.yml": suite("  a: {run: [tool], read: result-line}\n"), "source": "1"})
    project.commit({"source": "2"})
    tools = Project(tmp_path / "tools", {"tool": "#!/bin/sh\necho RESULT p50_us=2\n"})
    done = project.regress("record", "--anchor", "HEAD~", env={"PATH": f"{tools.path}:{os.environ['PATH']}"})
    assert "nothing was timed" in done.stdout and "what may be the head's" in done.stdout


def test_a_shallow_clone_fetches_the_anchor_and_goes_no_further_back_than_the_suite(tmp_path):
    origin = Project(tmp_path / "origin")
    origin.commit()
    origin.commit({"regress.yml": "cases: 3"})
    first = origin.commit({"regress.yml": suite(case("a")), "probe": PROBE} | costs(a=1000))
    origin.commit(costs(a=1040))
    origin.commit(costs(a=1080))
    origin.git("clone", "-q", "--depth=1", origin.path.as_uri(), str(tmp_path / "clone"))
    said = Project(tmp_path / "clone").regress("record", "--anchor", "4W").stdout
    assert f"Against the anchor {first[:7]} (2 commits back): 1 crept." in said


def test_creep_has_one_issue_until_it_is_cured_wherever_the_anchor_moves(github, tmp_path):
    project = started(tmp_path / "project", "a")
    night = nights(github, project, tmp_path)
    commits = [project.commit(costs(a=cost), f"Cost {cost}") for cost in (1045, 1055, 1060)]
    assert night() == (["a: p50_us crept"], {"a": (0.06, "regressed")})
    (issue,) = github.repository.issues
    assert f"crossed its threshold at `{commits[1][:10]} Cost 1055`" in issue.body
    (step,) = [line for line in issue.body.splitlines() if "a proved step" in line]
    assert commits[0][:10] in step and "+4.5%" in step

    project.commit(costs(a=1070))
    assert night(anchor="HEAD~") == (["a: p50_us crept"], {"a": (0.009, "unchanged")})
    project.commit(costs(a=1500))
    assert night()[0] == ["a: p50_us crept", "a: p50_us regressed"]
    project.commit(costs(a=1010))
    assert night() == ([], {"a": (0.01, "unchanged")})
    # What a night has closed as cured accepts nothing.
    project.commit(costs(a=1058))
    assert night()[0] == ["a: p50_us crept"] and len(github.repository.issues) == 3


def test_each_change_accepts_once_until_it_is_reverted(github, tmp_path):
    project = started(tmp_path / "project", "a")
    night, line = nights(github, project, tmp_path), "Regress-Accept: a p50_us +10% exact"
    night()
    pull = github.repository.open_pull("1" * 40)
    pull.body, pull.open = line, False
    pull.merge_sha = project.commit(costs(a=1100), f"Squashed\n\n{line} sums")
    project.git("switch", "-qc", "more")
    project.commit(costs(a=1210), f"More\n\n{line}")
    project.commit(None, f"Tidy\n\n{line}")
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "-m", f"Merge\n\n{line}", "more")
    assert night() == ([], {"a": (0.21, "accepted")})

    project.commit(None, f"Revert\n\nThis reverts commit {project.git('rev-parse', 'HEAD')}.")
    assert night() == (["a: p50_us crept"], {"a": (0.21, "regressed")})
    assert "only 10.0% was accepted" in github.repository.issues[0].body


def test_the_commits_of_a_rebased_pull_request_are_one_change_against_the_anchor(github, tmp_path):
    project = started(tmp_path / "project", "a")
    pull, line = github.repository.open_pull("1" * 40), "Exact\n\nRegress-Accept: a p50_us +10% exact"
    pull.open, pull.commits = False, {project.commit(costs(a=1100), line): line for _ in range(2)}
    project.commit(costs(a=1200))
    assert nights(github, project, tmp_path)() == (["a: p50_us crept"], {"a": (0.2, "regressed")})


def test_a_shard_remembers_its_lines_after_another_has_finished(github, tmp_path):
    project = started(tmp_path / "project", "a", "b")
    night = nights(github, project, tmp_path)
    pull = github.repository.open_pull("1" * 40)
    pull.body, pull.open = "Regress-Accept: a p50_us +20% exact\nRegress-Accept: b p50_us +20% exact", False
    pull.merge_sha = project.commit(costs(a=1200, b=1200))
    night()
    pull.merge_sha = None
    project.commit()
    assert [night(shard=shard)[0] for shard in ("1/2", "2/2")] == [[], []]


def test_a_night_that_times_nothing_warns(github, tmp_path):
    project = started(tmp_path / "project", "a")
    runner, warning = Runner(github, project, tmp_path), "::warning title=Creep is unwatched::"
    project.commit(costs(a=1010))
    assert warning not in runner.step("schedule").log
    project.commit({"regress.yml": suite(case("a", ", env: {SIZE: big}"))})
    assert f"{warning}Nothing was timed against the anchor, as its definition" in runner.step("schedule").log


def test_a_night_on_which_a_case_fails_forgets_no_accept_line(github, tmp_path):
    project = started(tmp_path / "project", "a")
    night = nights(github, project, tmp_path)
    pull = github.repository.open_pull("1" * 40)
    pull.body, pull.open = "Regress-Accept: a p50_us +20% exact", False
    pull.merge_sha = project.commit(costs(a=1200))
    night()
    pull.merge_sha = None
    project.commit(costs(a="no number"))
    assert night()[1] == {}
    project.commit(costs(a=1200))
    assert night() == ([], {"a": (0.2, "accepted")})


def test_what_was_accepted_or_has_had_an_issue_raises_no_other(github, tmp_path):
    project = started(tmp_path / "project", "a", "b")
    night = nights(github, project, tmp_path)
    assert night() == ([], {})
    pull = github.repository.open_pull("1" * 40)
    pull.body, pull.open = "Regress-Accept: a p50_us +20% exact", False
    pull.merge_sha = project.commit(costs(a=1200, b=1300))
    assert night() == (["b: p50_us regressed"], {"a": (0.2, "accepted"), "b": (0.3, "regressed")})

    # The description is now too far back to be asked about.
    pull.merge_sha, github.repository.issues[0].open = None, False
    project.commit(costs(a=1240, b=1340))
    assert night() == ([], {"a": (0.24, "accepted"), "b": (0.34, "accepted")})
    project.commit(costs(a=1280, b=1380))
    assert night()[0] == ["b: p50_us crept, and 1 more"]
    (lines,) = [part for part in github.repository.issues[1].body.split("```") if "Regress-Accept" in part]
    # The earlier 20% still counts, so the line asks only for the rest.
    assert "Regress-Accept: a p50_us +8% REASON" in lines
    project.commit(None, f"Live with it\n{lines.replace('REASON', 'worth it')}")
    assert night()[0] == []


def test_an_issue_follows_its_case_and_accepts_nothing_once_a_fix_has_closed_it(github, tmp_path):
    project = started(tmp_path / "project", "a")
    night = nights(github, project, tmp_path)
    project.commit(costs(a=1300))
    assert night()[0] == ["a: p50_us crept"]
    project.git("mv", "regress.yml", "perf.yml")
    project.commit({"perf.yml": suite(case("a").replace("a:", "z:", 1))})
    assert night(config="perf.yml") == (["a: p50_us crept"], {"z": (0.3, "regressed")})

    project.commit(costs(a=1040), "Fixes #1")
    github.repository.issues[0].open = False
    assert night(config="perf.yml") == ([], {"z": (0.04, "unchanged")})
    project.commit(costs(a=1080))
    assert night(config="perf.yml")[0] == ["z: p50_us crept"]


def test_an_anchor_on_another_branch_gives_way_to_its_merge_base(tmp_path):
    project = started(tmp_path / "project", "a")
    project.git("switch", "-qc", "release")
    project.commit(costs(a=900))
    project.git("switch", "-q", "main")
    project.commit(costs(a=1020))
    assert (
        "(merge base with release): 1 unchanged." in project.regress("record", "--anchor", "release").stdout
    )
