"""`regress compare` of any two commits, and what `check` says of a merge base."""

import pytest
from ruamel.yaml import YAML
from suites import BROKEN, COMPILER, COUNTING, change, counting, spills, timed, verdicts
from support import ROOT, Project, named


def test_two_branches_are_compared_tip_to_tip_and_check_says_that_it_took_the_merge_base(tmp_path):
    project = counting(tmp_path)
    tip = change(project, {"alpha.src": spills(50)}, branch="release")
    project.git("switch", "-q", "main")
    project.commit({"README.md": "words"})
    project.write({"beta.src": BROKEN})

    report = project.json("compare", "release", "main", status=1)
    assert verdicts(report) == {"alpha": "regressed", "beta": "unchanged"}
    assert report["base"]["id"] == tip and named(report["cases"], "alpha")["changed_inputs"] == ["alpha.src"]
    assert "uncommitted changes took no part" in report["warnings"][0]
    said = project.regress("check", "--base", "release", "-k", "alpha").stdout
    assert "the merge base with release. For its tip: regress compare release HEAD" in said


@pytest.mark.heavy
def test_timings_are_paired_and_neither_side_need_be_checked_out(tmp_path):
    project = timed(tmp_path)
    project.git("tag", "v1")
    project.commit({"cost": "200\n", ".github/workflows/ci.yml": "on: push"})
    project.git("tag", "v2")
    project.commit({"cost": "100\n"})
    (case,) = project.json("compare", "v1..v2", status=1)["cases"]
    row = named(case["metrics"], "p50_us")
    assert (row["method"], row["change"]) == ("paired", pytest.approx(1, abs=0.05))
    shown = project.regress("compare", "v2", "--format", "markdown", status=None).stdout
    assert "`HEAD` against `v2`" in shown and "improved" in shown and "This PR" not in shown


@pytest.mark.heavy
def test_commits_older_than_the_suite_get_it_and_the_cause_is_found(tmp_path):
    picky = COMPILER.replace("cat ", '[ -z "$2" ] || { echo "error: no $2" >&2; exit 1; }; cat ')
    project = Project(tmp_path)
    old = project.commit({"compiler": COMPILER})
    new = project.commit({"compiler": picky})
    suite = COUNTING.replace("alpha.src]", 'alpha.src, "${flags}"]\n        flags: [-fast]')
    project.commit({"regress.yml": suite, "alpha.src": spills(1), "beta.src": spills(1)})
    report = project.json("compare", old, new, status=1)
    assert verdicts(report) == {"alpha": "broken", "beta": "unchanged"}
    assert named(report["cases"], "alpha")["explanation"]["culprit_flags"] == ["-fast"]


@pytest.mark.heavy
def test_a_case_that_one_side_has_is_lent_as_it_is_there_and_not_as_it_is_today(tmp_path):
    project = Project(tmp_path)
    old = project.commit({"compiler": COMPILER, "regress.yml": "cases: {alpha: {compil: x}}"})
    new = project.commit({"regress.yml": COUNTING, "alpha.src": spills(50), "beta.src": spills(50)})
    today = COUNTING.replace("beta.src", "small.src")
    project.commit({"regress.yml": today, "alpha.src": spills(5), "small.src": spills(5)})
    for sides in ((old, new), (new, old)):
        report = project.json("compare", *sides)
        assert verdicts(report) == {"alpha": "unchanged", "beta": "unchanged"}
        assert f"The suite of {old[:7]} is not valid" in report["warnings"][0]


def test_a_case_is_lent_to_a_branch_that_never_had_it_but_not_to_one_that_dropped_it(tmp_path):
    project = counting(tmp_path)
    without_beta = COUNTING.partition("      beta:")[0]
    change(project, {"regress.yml": without_beta, "compiler": COMPILER.replace("cat ", "sed s/7/70/ ")})
    project.git("switch", "-q", "main")
    project.commit(
        {
            "regress.yml": COUNTING.replace(
                "beta:", "late: {compile: [./compiler, l], read: result-line}\n      beta:"
            ),
            "l": spills(7),
        }
    )
    report = project.json("compare", "main", "change", "-k!alpha", "--explain-budget=0", status=1)
    assert verdicts(report) == {"late": "regressed", "beta": "removed"}


def test_tags_that_are_newer_than_both_commits_select_their_cases(tmp_path):
    project = counting(tmp_path)
    project.replace("regress.yml", "alpha.src]", "alpha.src]\n    tags: smoke")
    assert verdicts(project.json("compare", "HEAD", "--tag=smoke")) == {"alpha": "unchanged"}


def test_the_workflow_plans_a_named_target_without_the_cases_that_today_may_lack():
    plan = YAML().load(ROOT / "workflows/compare.yml")["jobs"]["plan"]["steps"][-1]["with"]
    assert plan["cases"] == "${{ !inputs.target && inputs.cases || '' }}"


def test_a_pin_that_only_another_target_uses_fails_no_job(tmp_path):
    suite = """
        targets: {cpu: {}, gpu: {}}
        toolchains: {cc: {pip: [mycc==1]}}
        cases:
          a: {targets: [cpu], compile: touch "$out/a"}
          b: {targets: [gpu], compile: mycc, toolchain: cc}
    """
    project = Project(tmp_path)
    project.commit({"regress.yml": suite})
    assert "changes nothing" in project.json("compare", "--target=cpu", "--pin=mycc==2")["warnings"][0]
    assert "did you mean `mycc`" in project.regress("compare", "--pin=myc==2", status=2).stderr


def test_a_rename_that_the_working_tree_does_not_know_hides_nothing(tmp_path):
    project = counting(tmp_path)
    renamed = COUNTING.replace("alpha:", "gamma:\n        was: alpha").replace("alpha.src", "gamma.src")
    change(project, {"regress.yml": renamed, "gamma.src": spills(200)})
    project.git("switch", "-q", "main")
    assert verdicts(project.json("compare", "main", "change", "-k!beta", status=1)) == {"gamma": "regressed"}
    assert verdicts(project.json("compare", "change", "main", "-k!beta")) == {"alpha": "improved"}


def test_a_tool_that_only_the_working_tree_has_built_is_given_to_neither_side(tmp_path):
    suite = f"cases: {{a: {{compile: [{tmp_path}/build/cc, a.src]}}}}"
    project = Project(tmp_path, {"regress.yml": suite, ".gitignore": "build", "build/cc": COMPILER})
    project.commit({"a.src": spills(1), "cc.c": "1"})
    project.commit({"cc.c": "2"})
    assert "under `toolchains`" in project.regress("compare", "HEAD~", "HEAD", status=3).stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [(["main", "nope"], "`nope` is not a commit"), (["--pin", "x"], "NAME==VERSION"), (["a.json"], "two at")],
)
def test_wrong_sides_are_refused(tmp_path, words, said):
    assert said in counting(tmp_path).regress("compare", *words, status=2).stderr
