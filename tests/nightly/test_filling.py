"""`regress record A..B`"""

import csv
import os

import pytest
from suites import BROKEN, COMPILER, COUNTING, change, spills
from support import Project

pytestmark = pytest.mark.heavy

BUILT = "toolchains: {own: {build: sh build, path: [bin]}}\n" + COUNTING.replace("\n    ", "\n").replace(
    "  beta:\n", "  beta:\n    toolchain: own\n"
)


def outcomes(listed):
    return [commit["outcome"] for commit in listed["commits"]]


def history(project, *options):
    rows = csv.DictReader(project.regress("history", "--format", "csv", *options).stdout.splitlines())
    return [(row["subject"], row["case"], row["value"]) for row in rows if row["metric"] in ("spills", "")]


def test_a_range_is_filled_past_what_cannot_run_and_resumes(tmp_path):
    project = Project(tmp_path)
    start = project.commit()
    project.commit(None, "no suite")
    project.commit({"regress.yml": "cases: {alpha: {compil: x}}"}, "invalid")
    sources = {"alpha.src": spills(1), "beta.src": spills(1), "build": "exit 1"}
    project.commit({"regress.yml": BUILT, "compiler": COMPILER, **sources}, "unbuilt")
    change(project, {"alpha.src": BROKEN, "build": "mkdir -p bin; touch bin/tool"}, "side")
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "-m", "merge", "change")
    project.commit({"alpha.src": spills(3)}, "last")

    assert outcomes(project.json("record", "HEAD~..", "-k", "alpha")) == ["recorded"]
    listed = project.json("record", f"{start}..main")
    assert outcomes(listed) == ["left out", "left out", "recorded", "recorded", "recorded"]
    for commit, words in zip(
        listed["commits"], ("no regress.yml", "not valid", "left out: beta", "1 failing"), strict=False
    ):
        assert words in commit["note"]
    assert history(project) == [
        ("unbuilt", "alpha", "1.0"),
        ("merge", "alpha", ""),
        ("last", "alpha", "3.0"),
        ("merge", "beta", "1.0"),
        ("last", "beta", "1.0"),
    ]
    done = project.regress("record", "HEAD~2..HEAD")
    assert done.stdout.count("already stored") == 2 and "Recording" not in done.stderr
    assert (
        "Measuring the base"
        not in project.regress(
            "check", "--base", "HEAD~2", "-k", "alpha", "--explain-budget=0", status=1
        ).stderr
    )
    for given, status, words in (
        ("main", 2, "not a range"),
        ("main..main~2", 2, "older end first"),
        (f"{start}..main~3", 3, "No commit"),
    ):
        assert words in project.regress("record", given, status=status).stderr


def test_a_case_that_is_left_out_does_not_run_where_only_old_commits_have_it(tmp_path):
    project = Project(tmp_path)
    project.commit()
    project.commit({"regress.yml": "cases: {a: {compile: 'true'}, big: {compile: 'false'}}"})
    project.commit({"regress.yml": "cases: {a: {compile: 'true'}}"})
    assert "failing" not in project.regress("record", "HEAD~2..HEAD~", "-k", "!big").stdout


def test_what_ran_with_the_jobs_own_tool_is_history_but_no_baseline(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    project.commit()
    suite = "metrics: {spills: {exact: true, better: lower}}\ncases: {a: {compile: tool, read: result-line}}"
    project.commit({"regress.yml": suite, "source": "1"}, "base")
    project.commit({"source": "9"}, "head")
    tools = Project(tmp_path / "tools", {"tool": '#!/bin/sh\necho RESULT spills=9 | tee "$out/a"\n'})
    monkeypatch.setenv("PATH", f"{tools.path}:{os.environ['PATH']}")

    said = project.regress("record", "HEAD~2..HEAD~").stdout
    assert "history only" in said and f"may have supplied {tools.path}/tool" in said
    assert history(project) == [("base", "a", "9.0")]
    assert outcomes(project.json("record", "HEAD~2..HEAD~")) == ["already stored"]
    assert "has no baseline" in project.regress("check", "--base", "HEAD~", status=3).stderr
