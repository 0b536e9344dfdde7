"""`--apply`, and what `run` and `check` make of it."""

import pytest
from support import named
from tuning.tunable import toy

pytestmark = pytest.mark.heavy


def costs(project):
    cases = project.json("run")["cases"]
    return {(case["id"], case["target"]): named(case["metrics"], "time_us")["value"] for case in cases}


def test_check_guards_the_winner_and_the_suite_keeps_its_layout(tmp_path):
    project = toy(tmp_path, [["", "-fast"], ["", "-pad"]])
    suite = tmp_path / "regress.yml"
    before = b"\xef\xbb\xbf" + suite.read_bytes().replace(b"\n", b"\r\n")
    suite.write_bytes(before)
    assert "It is now in the suite." in project.regress("tune", "toy", "--apply").stdout
    assert suite.read_bytes() == before.replace(b"[-base]", b"[-base, -fast]")
    base = project.commit()
    project.replace("toycc", "cost / 2", "cost")
    (case,) = project.json("check", "--base", base, "--explain-budget", 0, status=1)["cases"]
    assert named(case["metrics"], "time_us")["change"] == pytest.approx(1)


def test_a_gain_too_small_for_check_to_guard_is_pointed_out(tmp_path):
    done = toy(tmp_path, [["-tiny"]]).regress("tune", "toy", "--apply")
    assert "1.03× faster" in done.stdout and "lets time_us worsen by 5%" in done.stderr


def test_only_the_tuned_target_changes(tmp_path):
    project = toy(tmp_path, [["-fast"]], top="targets: {a: {}, b: {}}")
    project.regress("tune", "toy", "--target", "b", "--apply")
    assert costs(project) == {("toy", "a"): 1000, ("toy", "b"): 500}


def test_the_winner_follows_a_matrixs_flags_and_reaches_each_point(tmp_path):
    project = toy(tmp_path, [["-fast"]], "matrix: {mode: {small: [-cost=100], large: [-cost=800]}}")
    project.regress("tune", "toy[mode=small]", "--apply")
    assert costs(project) == {("toy[mode=small]", "host"): 50, ("toy[mode=large]", "host"): 400}


def test_a_winner_that_harms_another_point_is_not_applied(tmp_path):
    project = toy(tmp_path, [["-fragile"]], "matrix: {size: [1, 2]}")
    before = (tmp_path / "regress.yml").read_text()
    answer = project.json("tune", "toy[size=1]", "--apply", status=3)
    assert answer["confirmed"] and not answer["applied"]
    assert "toy[size=2] would get it too, and be 5.00× worse" in answer["not_applied"]
    assert (tmp_path / "regress.yml").read_text() == before


def test_a_variable_in_the_winner_is_written_as_it_was_typed(tmp_path):
    project = toy(tmp_path, [["", "-cost=${size}"]], "matrix: {size: [20, 50]}")
    project.regress("tune", "toy[size=20]", "--apply")
    assert costs(project) == {("toy[size=20]", "host"): 20, ("toy[size=50]", "host"): 50}


def test_a_variable_that_holds_several_flags_is_written_out(tmp_path):
    project = toy(tmp_path, [["", "${more}"]], 'matrix: {more: ["-fast -quick"]}')
    project.regress("tune", "toy", "--apply")
    assert "flags: [-base, -fast, -quick]" in (tmp_path / "regress.yml").read_text()
