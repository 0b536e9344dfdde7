"""Twelve things that users of other benchmark actions complain of."""

import pytest
from standins.github import READ_ONLY
from suites import BROKEN, COUNTING, change, spills, verdicts

pytestmark = pytest.mark.heavy


def test_an_unfixed_regression_stays_on_the_next_push(runner, project, pull):
    runner.push()
    for files in ({"alpha.src": spills(120)}, {"README.md": "words"}):
        change(project, files)
        assert runner.pull_request(pull, status=1).outputs["verdict"] == "regressed"
    (comment,) = pull.comments
    assert comment.edits == 1 and "+20.0%" in comment.body


def test_matrix_jobs_share_the_store_and_keep_their_own_comments(runner, project, pull):
    for shard in ("1/2", "2/2"):
        runner.push(shard=shard)
    change(project, {"alpha.src": spills(120)})
    for _ in range(2):
        for os_name, case, status in (("a", "alpha", 1), ("b", "alpha", 1), ("a", "beta", 0)):
            run = runner.pull_request(pull, cases=case, matrix=f'{{"os": "{os_name}"}}', status=status)
            assert "Measuring the base" not in run.log
    assert [("❌" in comment.body, comment.edits) for comment in pull.comments] == [
        (True, 1),
        (True, 1),
        (False, 1),
    ]


def test_each_case_has_its_threshold_and_it_is_a_change_not_a_ratio(runner, project, pull):
    project.commit({"regress.yml": COUNTING + "        metrics: {spills: {threshold: 200%}}\n"})
    change(project, {"alpha.src": spills(101), "beta.src": spills(299)})
    assert verdicts(runner.pull_request(pull, status=1).report) == {"alpha": "regressed", "beta": "unchanged"}


def test_throughput_is_better_higher_and_a_new_unit_is_no_change(runner, project, pull):
    suite = "metrics: {'*': {exact: true}}\ncases: {a: {compile: cat r.json, read: json}}"
    rows = '[{"name": "rate", "unit": "tokens/s", "value": %d}, {"name": "time", "unit": "%s", "value": %d}]'
    project.commit({"regress.yml": suite.replace("'*'", "'[rt]*'"), "r.json": rows % (10, "ms", 2)})
    change(project, {"r.json": rows % (20, "us", 2000)})
    found = {row["name"]: row["verdict"] for row in runner.pull_request(pull).report["cases"][0]["metrics"]}
    assert (found["rate"], found["time"]) == ("improved", "unchanged")


def test_a_forks_job_does_not_fail_for_want_of_a_comment(runner, project, pull, github):
    change(project, {"alpha.src": spills(90)})
    run = runner.pull_request(pull, token=github.token(READ_ONLY))
    assert (
        not pull.comments
        and "improved" in run.summary
        and "no comment: the token is read-only" in run.summary
    )


def test_the_comment_is_short_and_compares(runner, project, pull):
    many = "".join(f"RESULT kernel=k{n} spills=5\n" for n in range(3000))
    project.commit({"alpha.src": many})
    change(project, {"alpha.src": many.replace("k7 spills=5", "k7 spills=6")})
    runner.pull_request(pull, status=1)
    visible = pull.comments[0].body.partition("<details>")[0]
    assert len(visible) < 600 and "| 5 | 6 | +20.0% |" in visible and len(pull.comments[0].body) < 65536


def test_a_change_to_the_docs_is_not_blocked_by_another_machines_timing(runner, project, pull, monkeypatch):
    project.commit({"regress.yml": 'cases: {a: {run: echo "RESULT p50_us=$MACHINE", read: result-line}}'})
    monkeypatch.setenv("MACHINE", "10")
    runner.push()
    change(project, {"README.md": "words"})
    monkeypatch.setenv("MACHINE", "30")
    assert runner.pull_request(pull).outputs["verdict"] == "unchanged"


def test_an_old_baseline_blames_nobody(runner, project, pull):
    runner.push()
    change(project, {"README.md": "words"})
    project.git("switch", "-q", "main")
    base = [project.commit({"alpha.src": spills(200)}) for _ in range(43)][-1]
    report = runner.pull_request(pull).report
    assert (report["verdict"], report["base"]["id"]) == ("unchanged", base)


def test_our_comment_is_found_behind_many_and_a_copy_of_its_marker_is_not(runner, project, pull):
    change(project)
    runner.pull_request(pull)
    ours = pull.comments.pop()
    for _ in range(150):
        pull.comment(ours.body.replace("run 100.", "run 999."))
    pull.comments.append(ours)
    runner.pull_request(pull)
    assert [comment.edits for comment in pull.comments] == [0] * 150 + [1]


def test_a_slow_older_run_leaves_the_newer_report(runner, project, pull):
    change(project, {"alpha.src": BROKEN})
    runner.pull_request(pull, run=8, status=1)
    change(project, {"alpha.src": spills(100)})
    assert "left as it is" in runner.pull_request(pull, run=7).summary
    assert ["1 broken" in comment.body for comment in pull.comments] == [True]


def test_a_benchmark_that_vanishes_alerts(runner, project, pull):
    project.commit(
        {"alpha.src": "RESULT kernel=a spills=1\nRESULT kernel=b spills=1\nRESULT kernel=c spills=1\n"}
    )
    change(project, {"alpha.src": "RESULT kernel=a spills=1\nRESULT kernel=b spills=1\n"})
    assert runner.pull_request(pull, status=1).outputs["verdict"] == "broken"
    assert "**missing**" in pull.comments[0].body


def test_a_failure_on_main_blocks_no_other_work(runner, project, pull):
    project.commit({"alpha.src": BROKEN})
    runner.push()
    change(project, {"beta.src": spills(99)})
    assert verdicts(runner.pull_request(pull).report) == {"alpha": "still-broken", "beta": "improved"}
