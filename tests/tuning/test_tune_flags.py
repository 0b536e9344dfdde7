"""Searching flags: trials, the winner, the data and resuming."""

import json
import os
import subprocess
import sys
import time

import pandas
import pytest
from support import REGRESS, Project, named, share_toolchains
from tuning.tunable import journal, toy

TUNE = "toy", "--out", "data"
WIDE = [["", "-fast"], ["", "-quick", "-slow"], ["", "-pad1", "-pad2", "-pad3"]]


def test_the_winner_is_pruned_and_no_bad_trial_wins(tmp_path):
    project = toy(tmp_path, [["-fast -pad", "-wrong", "-broken", "-crash"], ["-pad2", "-pad2 -idle"]])
    answer = project.json("tune", *TUNE)
    assert (answer["confirmed"], answer["flags"]) == (True, ["-base", "-fast", "-pad"])
    assert answer["speedup"] == pytest.approx(2) and answer["interval"] == pytest.approx([2, 2])
    assert answer["trials"] == {"passed": 2, "wrong": 2, "failed": 4}
    assert (answer["dropped_choices"], answer["new_binaries"], answer["applied"]) == (1, 3, False)
    assert "-fast" not in (tmp_path / "regress.yml").read_text().partition("tune:")[0]
    assert json.loads((tmp_path / "data/result.json").read_text()) == answer

    table = pandas.read_csv(tmp_path / "data/trials.csv")
    assert list(table.trial) == list(range(9))
    assert table.speedup.isna().equals(table.status != "passed")
    assert list(table[table.status == "passed"].runtime) == [1000, 500, 500]
    assert table.same_as.count() == 3
    assert table[table.status == "wrong"].message.str.contains("answer 42.*answer 41").all()
    assert table.message.str.contains("cannot do -broken").sum() == 2
    for number, flags in enumerate(table["flags"]):
        configuration = json.loads((tmp_path / f"data/trials/{number:04}/configuration.json").read_text())
        assert configuration["flags"] == json.loads(flags)
    assert "2.00" in (tmp_path / "data/progress.html").read_text().rpartition("Plotly.newPlot")[2]


@pytest.mark.heavy
def test_a_hang_is_recorded_and_a_lucky_trial_is_no_gain(tmp_path):
    project = toy(tmp_path, [["-hang", "-lucky", "-slow"]], "timeout: 2s")
    answer = project.json("tune", *TUNE)
    assert answer["trials"] == {"timeout": 1, "passed": 2}
    assert max(trial["speedup"] or 0 for trial in journal(project)) == pytest.approx(10)
    assert (answer["confirmed"], answer["flags"], answer["speedup"]) == (False, ["-base"], 1)


@pytest.mark.heavy
def test_drift_is_not_gain(tmp_path):
    project = toy(tmp_path, [["-pad1", "-pad2", "-pad3"]])
    project.replace("regress.yml", "[-base]", "[-drifting]")
    before = (tmp_path / "regress.yml").read_text()
    answer = project.json("tune", *TUNE, "--apply")
    assert not answer["confirmed"] and (tmp_path / "regress.yml").read_text() == before
    first, *_, last = journal(project)
    assert last["runtime"] < 0.996 * first["runtime"]
    assert last["speedup"] == pytest.approx(1, abs=0.0005)


@pytest.mark.heavy
def test_a_binary_is_measured_once(tmp_path):
    project = toy(tmp_path, [["-slow -counted"], ["", "-idle", "-other"]])
    project.regress("tune", *TUNE, "--trials", 1)
    runs = (tmp_path / "runs.log").read_text()
    project.regress("tune", *TUNE)
    assert [trial["same_as"] for trial in journal(project)] == [None, None, 1, 1]
    assert (tmp_path / "runs.log").read_text() == runs


@pytest.mark.heavy
def test_of_many_choices_only_those_that_help_are_kept(tmp_path):
    choices = ["-idle"] * 30 + ["-pad1", "-fast", "-slow", "-quick", "-fast", "-pad2"]
    answer = toy(tmp_path, [[choice] for choice in choices]).json("tune", *TUNE)
    assert answer["added_flags"] == ["-fast", "-quick", "-fast"]
    assert answer["speedup"] == pytest.approx(5)
    assert (tmp_path / "builds.log").read_text().count("\n") < len(choices)


@pytest.mark.heavy
def test_a_killed_search_resumes_as_if_nothing_had_happened(tmp_path):
    project = toy(tmp_path, WIDE)
    project.regress("tune", "toy", "--out", "whole", "--trials", 13, "--seed", 3)
    builds = tmp_path / "builds.log"
    builds.unlink()
    project.replace("toycc", "cost=1000", "[[ $(wc -l < builds.log) != 6 ]] || sleep 30\ncost=1000")
    arguments = "tune", *TUNE, "--trials", "13", "--seed", "3"
    with subprocess.Popen([*REGRESS, *arguments], cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (builds.exists() and builds.read_text().count("\n") == 6):
            time.sleep(0.05)
        process.kill()
    kept = journal(project)
    assert len(kept) == 5
    with (tmp_path / "data/journal.jsonl").open("a") as file:
        file.write('{"number": 5, "configura')

    assert "Resuming after trial 4" in project.regress(*arguments).stderr
    assert journal(project)[:5] == kept
    chosen = [[trial["configuration"] for trial in journal(project, out)] for out in ("data", "whole")]
    assert chosen[0] == chosen[1]

    assert "holds another search" in project.regress("tune", *TUNE, "--seed", 4, status=2).stderr
    project.regress("tune", *TUNE, "--seed", 4, "--restart", "--trials", 4)
    assert len(os.listdir(tmp_path / "data/trials")) == 5
    assert [trial["configuration"] for trial in journal(project)] != chosen[0][:5]


@pytest.mark.heavy
def test_a_budget_of_time_and_the_default_folder(tmp_path):
    project = toy(tmp_path, [["-fast", "-quick"]])
    project.commit()
    text = project.regress("tune", "toy", "--time", "1ms", "--format", "markdown").stdout
    assert text.startswith("### toy: ") and "Trials: 1 " in text
    done = project.regress("tune", "toy", "--time", "1h")
    assert "Resuming after trial 1" in done.stderr and "Nothing is left to try" in done.stderr
    assert done.stdout.startswith("toy: 2.00× faster (2.00 to 2.00), confirmed")
    assert not project.git("status", "--porcelain")


@pytest.mark.heavy
def test_flags_that_the_build_ignores_are_pointed_out(tmp_path):
    project = toy(tmp_path, [["-fast"]])
    project.replace("regress.yml", "./toycc $flags", "./toycc")
    done = project.regress("tune", *TUNE)
    assert "No trial changed the binary" in done.stderr and "no gain held up" in done.stdout


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("tune", "arguments", "status", "message"),
    [
        ("{}", [], 2, "regress.yml:5: toy has nothing to tune"),
        ("{flags: [[-a]], tuner: llvm-autotune}", [], 2, "searches alone"),
        ("{flags: [['\"-a']]}", [], 2, "No closing quotation"),
        ("{loops: {vectorize: [3]}}", [], 2, "vectorize cannot be 3"),
        ("{flags: [[-a]], metric: time_ms}", [], 2, "did you mean `time_us`"),
        ("{flags: [[-a]]}", ["--time", "0"], 2, "no time"),
        ("{flags: [[-a]]}", ["--out", "toycc"], 2, "is a file"),
        ("{flags: [[-a]]}", ["--out", "mine"], 2, "would be overwritten"),
    ],
)
def test_what_cannot_be_searched_is_refused(tmp_path, tune, arguments, status, message):
    project = toy(tmp_path, tune=tune)
    project.write({"mine/trials.csv": "my own\n"})
    assert message in project.regress("tune", "toy", *arguments, status=status).stderr


def test_a_case_that_fails_untuned_has_no_answer(tmp_path):
    project = toy(tmp_path, [["-fast"]])
    project.replace("regress.yml", "[-base]", "[-broken]")
    assert "toy fails untuned, at compile" in project.regress("tune", "toy", status=3).stderr


@pytest.mark.heavy
def test_without_optuna_the_extra_is_named(tmp_path):
    toy(tmp_path, [["-fast"]])
    program = "import sys; sys.modules['optuna'] = None; from regress_action.commands.cli import main; main()"
    command = [sys.executable, "-c", program, "tune", "toy"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3 and "its extra `tune`" in done.stderr


@pytest.mark.heavy
def test_irees_flags_by_an_exact_metric(tmp_path):
    share_toolchains()
    project = Project.from_example(tmp_path, "tune/iree")
    suite = (tmp_path / "regress.yml").read_text().partition("    tune:")[0]
    choices = "--iree-llvmcpu-debug-symbols=false", "--iree-no-such-flag"
    tune = json.dumps({"metric": "size_bytes", "flags": [choices]})
    project.write({"regress.yml": f"{suite}      benchmark: false\n    tune: {tune}\n"})
    answer = project.json("tune", "i8-matmul", "--apply")
    assert (answer["added_flags"], answer["trials"]) == ([choices[0]], {"passed": 1, "failed": 1})
    (case,) = project.json("run")["cases"]
    assert named(case["metrics"], "size_bytes")["value"] == answer["value"] < answer["untuned_value"]
