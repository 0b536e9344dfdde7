"""What a metric's name, and the keys under `metrics`, make of it."""

import json

import pytest
from support import Project, named, values

from regress_action.judge.cases import judge_case
from regress_action.model import units
from regress_action.model.results import CaseResult, Metric
from regress_action.readers.naming import keys_for


@pytest.mark.parametrize(
    ("name", "unit", "better"),
    [
        ("ops_per_ms", "ops/ms", "higher"),
        ("bytes_per_us", "B/us", "higher"),
        ("reqs_per_secs", "reqs/s", "higher"),
        ("decode_tok_s", "tok/s", "higher"),
        ("gflops_per_ms", "GFLOP/ms", "higher"),
        ("gb_s", "GB/s", "higher"),
        ("first_tok_s", "s", "lower"),
        ("time_per_op_ms", "ms", "lower"),
        ("load_images_s", "s", "lower"),
    ],
)
def test_a_rate_is_not_taken_for_a_time(name, unit, better):
    assert (units.unit_in_name(name), units.direction(unit)) == (unit, better)


def verdict(base, head, **more):
    sides = [Metric(**fields | more) for fields in (base, head)]
    return judge_case(*(CaseResult(id="a", status="passed", metrics=[side]) for side in sides)).verdict


@pytest.mark.parametrize(("value", "expected"), [(56, "unchanged"), (40, "regressed")])
def test_a_threshold_on_a_stored_rate_is_a_share_of_the_base(value, expected):
    sides = ({"value": one, "samples": [one] * 5} for one in (100, value))
    assert verdict(*sides, name="tokens_per_s", better="higher", threshold=0.5) == expected


def test_the_key_that_says_most_comes_first():
    ordered = ["mm[64]/p50_us", "*_us", "mm[64]/*", "p50_us", "p50_*", "*"]
    assert keys_for("mm[64]/p50_us", [*reversed(ordered), "p99_*", "conv*"]) == ordered
    assert keys_for("read1/n=1/score", ["n=1/score"]) == ["n=1/score"]


def test_a_value_just_under_a_thousand_is_shown_in_full():
    assert units.display(999.7, "ms") == "1,000 ms"


def run(path, **case):
    (result,) = Project(path, {"regress.yml": json.dumps({"cases": {"a": case}})}).json("run")["cases"]
    return result


def test_a_glob_for_the_last_part_reaches_every_row(tmp_path):
    rows = "echo RESULT n=1 p50_us=5; echo RESULT n=2 p50_us=6"
    case = run(tmp_path, run=rows, read="result-line", metrics={"p50_*": {"threshold": "1%"}})
    assert named(case["metrics"], "n=2/p50_us")["threshold"] == 0.01


def test_two_reads_with_one_name_are_both_kept(tmp_path):
    reads = [{"format": "result-line", "file": name} for name in "ab"]
    found = values(run(tmp_path, run="echo RESULT t_us=1 > a; echo RESULT t_us=2 > b", read=reads))
    assert (found["read1/t_us"], found["t_us"]) == (1, 2)


def test_a_file_that_the_compile_wrote_is_not_asked_of_the_run(tmp_path):
    log = "ptxas info    : Compiling entry function 'k' for 'sm_90'\nptxas info    : Used 8 registers"
    Project(tmp_path, {"log": log})
    reads = [{"format": "ptxas", "file": "${out}/log"}, "result-line"]
    found = values(run(tmp_path, compile='cp log "$out"', run="echo RESULT t_us=1", read=reads))
    assert (found["k/registers"], found["t_us"]) == (8, 1)


def test_a_probe_that_hides_the_size_of_out_is_pointed_out(tmp_path):
    case = run(tmp_path, compile="true", run="echo RESULT size_bytes=9 t_us=1", read="result-line")
    assert ["hides the size of $out" in note for note in case["notes"]] == [True]


def test_a_byte_order_mark_before_a_commands_output_is_dropped(tmp_path):
    suite = "cases: {a: {run: cat said, read: result-line, timing: {samples: 3}}}"
    project = Project(tmp_path, {"regress.yml": suite, "said": "\ufeffRESULT p50_us=3\n"})
    assert named(project.json("run")["cases"][0]["metrics"], "p50_us")["value"] == 3
