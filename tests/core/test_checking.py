"""`regress check` on a laptop: the verdicts, and where the base comes from."""

import gzip
import json
from xml.etree import ElementTree

import pytest
from suites import BROKEN, COMPILER, COUNTING, change, counting, spills, verdicts
from support import Project, named

pytestmark = pytest.mark.usefixtures("watched")

LOGGED = COMPILER.replace("cat ", 'cat "$1" >> "$COMPILES"; cat ')


def test_a_change_that_breaks_one_case_and_worsens_another(tmp_path):
    project = counting(tmp_path / "p")
    change(project, {"alpha.src": BROKEN})
    project.write({"beta.src": spills(101), "notes.txt": "mine"})
    before = project.git("status", "--porcelain", "--branch"), project.git("worktree", "list")

    report = project.json("check", "--base", "main", "--junit", tmp_path / "junit.xml", status=1)

    assert verdicts(report) == {"alpha": "broken", "beta": "regressed"}
    failure = named(report["cases"], "alpha")["failure"]
    assert (failure["stage"], failure["message"]) == ("compile", "out of registers")
    row = named(named(report["cases"], "beta")["metrics"], "spills")
    assert (row["base"], row["head"], row["change"]) == (100, 101, pytest.approx(0.01))
    assert (project.git("status", "--porcelain", "--branch"), project.git("worktree", "list")) == before
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "2"


def test_a_failure_on_the_base_blocks_nothing_but_another_one_does(tmp_path):
    project = counting(tmp_path, {"alpha.src": "error: uses 512 bytes at 0x1f\n", "beta.src": BROKEN})
    change(project, {"alpha.src": "error: uses 768 bytes at 0x2e\n", "beta.src": spills(1)})
    assert verdicts(project.json("check")) == {"alpha": "still-broken", "beta": "fixed"}
    project.write({"alpha.src": "error: unknown flag\n"})
    assert verdicts(project.json("check", status=1))["alpha"] == "broken"


def test_new_removed_and_vanished(tmp_path):
    project = counting(tmp_path, {"alpha.src": "RESULT spills=1 size_kb=4\n"})
    project.replace("regress.yml", "beta", "gamma")
    change(project, {"alpha.src": spills(1), "gamma.src": BROKEN})
    report = project.json("check", status=1)
    assert verdicts(report) == {"alpha": "broken", "gamma": "broken", "beta": "removed"}
    assert named(named(report["cases"], "alpha")["metrics"], "size_kb")["head"] is None


def test_a_base_of_zero_has_no_change_but_a_verdict(tmp_path):
    project = counting(tmp_path, {"alpha.src": spills(0)})
    change(project, {"alpha.src": spills(3), "beta.src": spills(50)})
    report = project.json("check", status=1)
    assert verdicts(report) == {"alpha": "regressed", "beta": "improved"}
    assert named(named(report["cases"], "alpha")["metrics"], "spills")["change"] is None


def test_the_first_pull_request_has_no_suite_on_its_base(tmp_path):
    project = Project(tmp_path)
    project.commit({"README": "empty"})
    sources = {"alpha.src": spills(1), "beta.src": spills(1)}
    change(project, {"regress.yml": COUNTING, "compiler": COMPILER, **sources})
    assert verdicts(project.json("check")) == {"alpha": "new", "beta": "new"}


def test_only_the_exact_base_commits_baseline_is_used(tmp_path):
    log = tmp_path / "compiles"
    project, env = counting(tmp_path / "p", {"compiler": LOGGED}), {"COMPILES": str(log)}
    project.regress("record", "-k", "alpha", env=env)
    change(project, {"alpha.src": spills(99)})
    log.write_text("")
    assert verdicts(project.json("check", "-k", "alpha", env=env)) == {"alpha": "improved"}
    assert log.read_text() == spills(99)

    project.git("switch", "-q", "main")
    project.commit({"alpha.src": spills(200)})
    change(project, {"README.md": "words"}, branch="docs")
    assert verdicts(project.json("check", "-k", "alpha", env=env)) == {"alpha": "unchanged"}


def test_the_base_is_fetched_into_a_shallow_clone_and_uses_its_own_suite(tmp_path):
    origin = counting(tmp_path / "origin")
    base = origin.git("rev-parse", "HEAD")
    origin.git("switch", "-qc", "change")
    origin.git("mv", "alpha.src", "moved.src")
    origin.replace("regress.yml", "alpha.src", "moved.src")
    for count in (101, 102):
        origin.commit({"moved.src": spills(count)})
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", "--depth=1", "-b", "change", origin.path.as_uri(), ".")
    report = clone.json("check", "--base", "main", status=1)
    assert report["base"]["id"] == base and verdicts(report)["alpha"] == "regressed"


@pytest.mark.heavy
def test_a_baseline_from_another_machine_is_measured_here_before_it_fails_anyone(tmp_path):
    from regress_action.baselines.store import entry_name

    machine = '#!/bin/sh\necho "RESULT spills=$REGRESS_SPILLS"\n'  # No baseline records such a variable.
    project, store = counting(tmp_path / "p", {"compiler": machine}), tmp_path / "store"
    project.regress("record", "--store", store, env={"REGRESS_SPILLS": "1"})
    change(project, {"README.md": "words"})

    (file,) = store.rglob("*results*.json.gz")
    stored = json.loads(gzip.decompress(file.read_bytes()))
    stored["environment"]["cpu"]["model"] = "Another CPU"
    file.write_bytes(gzip.compress(json.dumps(stored).encode()))
    commit, label = file.name.split(".")[:2]
    file.rename(file.with_name(entry_name(commit, label, file, "json.gz")))
    report = project.json("check", "--store", store, env={"REGRESS_SPILLS": "2"})
    assert set(verdicts(report).values()) == {"unchanged"}
    assert any("Another CPU" in line for line in report["runners"])


def test_a_run_that_fails_once_is_flaky_not_broken(tmp_path):
    project = Project(tmp_path / "p")
    suite = "cases: {probe: {run: sh probe.sh, metrics: {'*': {gate: false}}, timing: {samples: 1}}}"
    project.commit({"regress.yml": suite, "probe.sh": "true"})
    change(project, {"probe.sh": f"test -e {tmp_path}/seen || {{ touch {tmp_path}/seen; exit 9; }}"})
    (case,) = project.json("check")["cases"]
    assert case["verdict"] == "inconclusive" and "9" in case["flaky"]["message"]


def test_accepting_holds_up_to_its_amount_and_loosening_is_pointed_out(tmp_path):
    project = counting(tmp_path)
    change(project, {"alpha.src": spills(110), "beta.src": BROKEN})
    lines = [line.strip() for line in project.regress("check", status=1).stdout.splitlines()]
    pasted = [line.replace("REASON", "bigger tiles") for line in lines if line.startswith("Regress-Accept")]
    assert pasted[0] == "Regress-Accept: alpha spills +10% bigger tiles"

    project.commit(message="Say why\n\n" + "\n".join(pasted))
    assert verdicts(project.json("check")) == {"alpha": "accepted", "beta": "accepted"}

    project.write({"alpha.src": spills(111)})
    project.replace("regress.yml", "better: lower", "better: lower, threshold: 2%")
    shown = project.regress("check", "--format", "markdown", status=1).stdout
    assert "more than the 10% that was accepted" in shown and "loosened from 0% to 2%" in shown


def test_compare_judges_two_saved_runs(tmp_path):
    project = counting(tmp_path / "p")
    (tmp_path / "base.json").write_text(project.regress("run", "--format", "json").stdout)
    project.write({"alpha.src": spills(120)})
    (tmp_path / "head.json").write_text(project.regress("run", "--format", "json").stdout)
    report = project.json("compare", tmp_path / "base.json", tmp_path / "head.json", status=1)
    assert verdicts(report) == {"alpha": "regressed", "beta": "unchanged"}


def test_a_pull_requests_own_base_comes_before_the_default_branch(tmp_path):
    project = counting(tmp_path)
    change(project, {"alpha.src": spills(200)}, branch="release")
    change(project, {"README.md": "Words\n"})
    assert project.json("check", env={"GITHUB_BASE_REF": "release"})["verdict"] == "unchanged"
    assert project.json("check", env={"GITHUB_BASE_REF": "elsewhere"}, status=1)["base_name"] == "main"


def test_a_named_folder_with_no_report_is_no_pass(tmp_path):
    project = counting(tmp_path)
    project.write({"cpu/report.json": project.regress("check", "--format=json").stdout})
    assert project.json("report", "cpu", "gpu", status=1)["missing"] == ["gpu holds no report"]


def test_record_gives_a_bisection_that_works(tmp_path):
    project = counting(tmp_path, {"other.yml": COUNTING})
    (tmp_path / "regress.yml").unlink()
    project.commit()
    project.regress("record", "-c", "other.yml")
    bad = project.commit({"alpha.src": spills(200)})
    _, *command = project.regress("record", "-c", "other.yml").stdout.splitlines()[-1].split()
    assert project.json(*command)["first_bad"] == bad
