"""A faster build that is wrong in a quiet way does not win, and no figure is made up."""

import json

import pytest
from support import Project

pytestmark = pytest.mark.heavy


def tuned(tmp_path, plain, fast, status=0, files=None, **keys):
    """Tunes a case whose one flag chooses between two scripts."""
    case = {
        "compile": 'cp "${1:-plain}.sh" "$out/run.sh"',
        "run": ["bash", "${out}/run.sh"],
        "read": "result-line",
        "tune": {"flags": [["", "fast"]]},
    }
    suite = {"toolchains": {"own": {"path": ["bin"]}}} if files else {}
    suite["cases"] = {"a": case | keys}
    project = Project(
        tmp_path, {"regress.yml": json.dumps(suite), "plain.sh": plain, "fast.sh": fast, **(files or {})}
    )
    return project.regress("tune", "a", "--trials", 4, "--format", "json", status=status)


@pytest.mark.parametrize(("checksum", "confirmed"), [(42, True), (43, False)])
def test_a_result_on_a_line_with_a_time_is_still_compared(tmp_path, checksum, confirmed):
    script = 'echo a banner; echo "sum={} in $$ ticks"; echo RESULT t_us={}'
    done = tuned(tmp_path, script.format(42, 100), script.format(checksum, 50))
    assert json.loads(done.stdout)["confirmed"] == confirmed


def test_a_count_of_errors_that_grows_does_not_win(tmp_path):
    metrics = {"mismatches": {"exact": True, "better": "lower"}}
    done = tuned(
        tmp_path, "echo RESULT t_us=100 mismatches=0", "echo RESULT t_us=50 mismatches=9", metrics=metrics
    )
    assert not json.loads(done.stdout)["confirmed"] and "mismatches worsens from 0 to 9" in done.stderr


def test_a_metric_that_goes_to_zero_has_no_factor(tmp_path):
    keys = {"metrics": {"spills": {"exact": True, "better": "lower"}}}
    keys["tune"] = {"flags": [["", "fast"]], "metric": "spills"}
    found = json.loads(tuned(tmp_path, "echo RESULT spills=40", "echo RESULT spills=0", **keys).stdout)
    assert (found["confirmed"], found["speedup"], found["value"]) == (True, None, 0)


def test_loops_never_put_clang_in_the_place_of_the_compiler_under_test(tmp_path):
    done = tuned(tmp_path, "", "", 2, {"bin/cc": "#!/bin/sh\n"}, toolchain="own", tune={"loops": True})
    assert "would take the place of" in done.stderr
