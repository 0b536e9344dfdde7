"""Which inputs from outside the repository a report names as changed."""

import pytest

from regress_action.check.changed_inputs import outside_changes
from regress_action.judge.evidence import Evidence
from regress_action.model.results import OURS, CaseResult, Failure, Inputs


def result(digests, installed=()):
    inputs = {"compile": Inputs(digests=digests, installed=list(installed))}
    return CaseResult(id="a", status="passed", inputs=inputs)


@pytest.mark.parametrize(
    ("has_own_change", "cc", "installed", "changed"),
    [
        (False, "old", [], ["/bin/as", "/lib/*"]),
        (False, "new", [], ["/bin/cc"]),
        (True, "old", [], []),
        (True, "old", ["/lib/*"], ["/lib/*"]),
    ],
)
def test_reading_other_files_of_the_machine_is_no_change_to_it(has_own_change, cc, installed, changed):
    base = result({"/lib/*": "all", "/bin/cc": "old"})
    head = result({"/lib/*": "some", "/bin/cc": cc, "/bin/as": "first"}, installed)
    assert outside_changes(base, Evidence(head), has_own_change) == changed


def test_nor_is_what_only_a_changed_or_a_flaky_head_needs():
    base, head = (
        result({}),
        result({"/usr/include/time.h": "1", f"{OURS}the length of the cache's path": "9"}),
    )
    assert outside_changes(base, Evidence(head), True) == []
    assert outside_changes(base, Evidence(head.changed(flaky=Failure(stage="run", message=""))), False) == []


@pytest.mark.usefixtures("watched")
def test_a_file_that_each_run_rewrites_is_not_named_beside_the_change(job):
    compile = 'n=$(cat count || true); echo "$n+" > count; cp model "$out"'
    job.record(
        {"regress.yml": f"cases: {{a: {{compile: '{compile}'}}}}", "model": "1", ".gitignore": "count"}
    )
    job.branch({"model": "2"})
    assert job.check(0)["changed_inputs"] == ["model"]
