"""The action's inputs, outputs, refusals and collector, against the stand-in for GitHub."""

import json
import re
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from standins.github import READ_ONLY
from suites import BROKEN, COUNTING, change, spills, verdicts
from support import ROOT, Project, values
from workflow.faulty import trial

from regress_action.github.api import Api
from regress_action.github.comment import keep
from regress_action.model.results import MAX_BYTES

pytestmark = pytest.mark.heavy


def test_annotations_outputs_and_fail_on(runner, project, pull, github):
    runner.push()
    text = "error: 100% wrong, ##[error]\n::warning::injected\n"
    compiler = '#!/bin/sh\nif grep -q ^error "$1"; then sed "1s/^/$1:2:1: /" "$1"; exit 1; fi; cat "$1"\n'
    compiler += 'echo compiled > "$out/binary"\n'
    change(project, {"alpha.src": text, "beta.src": spills(101), "compiler": compiler})
    github.requests.clear()
    run = runner.pull_request(pull, status=1)
    assert len(github.requests) <= 20
    assert [line for line in run.log.splitlines() if line.lstrip().startswith("::")] == [
        "::error title=alpha%3A broken,file=alpha.src,line=2::100%25 wrong, ## [error]",
        "::error title=beta%3A regressed,file=regress.yml,line=7::spills: 100 → 101 +1.0%25",
    ]
    assert run.outputs["verdict"] == "broken" and run.outputs["results"].endswith("results.json")
    assert runner.pull_request(pull, fail_on="none").outputs["verdict"] == "broken"
    runner.pull_request(pull, fail_on=" Broken ", cases="beta")
    assert "did you mean `regressed`" in runner.pull_request(pull, fail_on="regresed", status=2).summary
    assert "could not be done" in pull.comments[0].body


def test_a_check_that_cannot_be_done_replaces_an_earlier_pass(runner, project, pull):
    change(project)
    runner.pull_request(pull)
    change(project, {"regress.yml": COUNTING.replace("read:", "raed:")})
    runner.pull_request(pull, status=2)
    (comment,) = pull.comments
    assert "❌" in comment.body and "did you mean `read`" in comment.body


def test_a_description_accepts_on_the_pull_request_in_the_queue_and_after_the_merge(runner, project, pull):
    runner.push()
    base = project.git("rev-parse", "main")
    change(project, {"alpha.src": spills(110)})
    pull.body = "Tiles.\r\n\r\nRegress-Accept: alpha spills +12% bigger tiles\r\n"
    assert (
        runner.pull_request(pull).outputs["verdict"] == "accepted" and "bigger tiles" in pull.comments[0].body
    )

    project.git("switch", "-q", "main")
    pull.merge_sha = project.commit({"alpha.src": spills(110)}, "Squashed")
    group = {"base_sha": base, "base_ref": "refs/heads/main", "head_ref": f"refs/heads/q/main/pr-1-{base}"}
    assert runner.step("merge_group", {"merge_group": group}).outputs["verdict"] == "accepted"
    pull.open = False
    assert "gh workflow run" not in runner.push().summary and len(pull.comments) == 1


def queue(github, project, tmp_path, *entries):
    """Queues a pull request for each set of files, on top of the one before. Gives the last one's event."""
    project.git("init", "-q", "--bare", str(tmp_path / "origin"))
    project.git("remote", "add", "origin", str(tmp_path / "origin"))
    project.git("push", "-q", "origin", "main")
    project.git("switch", "-q", "--detach")
    for files in entries:
        pull, ahead = github.repository.open_pull("1" * 40), project.git("rev-parse", "HEAD")
        branch = f"gh-readonly-queue/main/pr-{pull.number}-{ahead}"
        github.repository.branches[branch] = project.commit(files)
    return {
        "merge_group": {"base_sha": ahead, "base_ref": "refs/heads/main", "head_ref": f"refs/heads/{branch}"}
    }


def test_a_queue_entry_answers_for_those_ahead_of_it_with_what_they_accept(runner, project, github, tmp_path):
    runner.push()
    event = queue(github, project, tmp_path, {"alpha.src": spills(110)}, {"README.md": "Harmless.\n"})
    run = runner.step("merge_group", event, status=1)
    assert verdicts(run.report)["alpha"] == "regressed" and "Measuring the base" not in run.log
    github.repository.pulls[0].body = "Regress-Accept: alpha spills +12% bigger tiles"
    assert runner.step("merge_group", event).outputs["verdict"] == "accepted"


def test_the_amounts_of_queued_pull_requests_add_up_and_those_of_one_do_not(
    runner, project, github, tmp_path
):
    runner.push()
    event = queue(github, project, tmp_path, {"alpha.src": spills(110)}, {"alpha.src": spills(121)})
    first, second = github.repository.pulls
    line = "Regress-Accept: alpha spills +10% bigger tiles"
    first.body = f"{line}\n{line}, again"
    assert "more than the 10% that was accepted" in runner.step("merge_group", event, status=1).summary
    second.body = line
    assert runner.step("merge_group", event).outputs["verdict"] == "accepted"


def test_a_branch_is_one_change_and_a_push_may_hold_several(runner, project):
    runner.push()
    project.git("switch", "-qc", "tiles")
    for count in (110, 121):
        project.commit({"alpha.src": spills(count)}, "Tiles\n\nRegress-Accept: alpha spills +10% bigger")
    assert "more than the 10% that was accepted" in project.regress("check", status=1).stdout
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "tiles")
    assert "gh workflow run" not in runner.push().summary


def test_a_check_on_a_push_to_main_adds_up_its_commits(runner, project):
    before = project.git("rev-parse", "HEAD")
    for count in (110, 121):
        project.commit({"alpha.src": spills(count)}, "Tiles\n\nRegress-Accept: alpha spills +10% bigger")
    payload = {"ref": "refs/heads/main", "before": before, "repository": {"default_branch": "main"}}
    assert runner.step("push", payload, command="check").outputs["verdict"] == "accepted"


def test_amounts_that_count_from_a_limit_do_not_add_up(runner, project, github, tmp_path):
    case = "{compile: cat count, read: result-line, metrics: {n: {exact: true, better: lower, limit: 100}}}"
    project.commit({"regress.yml": f"cases: {{a: {case}}}", "count": "RESULT n=100"})
    event = queue(github, project, tmp_path, {"count": "RESULT n=110"}, {"count": "RESULT n=120"})
    first, second = github.repository.pulls
    first.body = second.body = "Regress-Accept: a n +10% bigger tiles"
    assert "more than the 10% that was accepted" in runner.step("merge_group", event, status=1).summary
    second.body = "Regress-Accept: a n +20% bigger tiles"
    assert runner.step("merge_group", event).outputs["verdict"] == "accepted"


@pytest.mark.parametrize("depth", [1, 100])
def test_a_commit_that_its_pull_request_reverts_accepts_nothing(runner, project, pull, tmp_path, depth):
    change(project, {"alpha.src": spills(110)}, "Tiles\n\nRegress-Accept: alpha spills +10% bigger")
    project.git("revert", "--no-edit", "HEAD")
    change(project, {"alpha.src": spills(105)})
    event = runner.merged(pull)
    commits = project.git("rev-list", "--reverse", "main..change").split()
    pull.commits = {commit: project.git("log", "-1", "--format=%B", commit) for commit in commits}
    project.git("clone", "-q", f"--depth={depth}", project.path.as_uri(), f"{tmp_path}/clone")
    runner.project = Project(tmp_path / "clone")
    assert runner.step("pull_request", event, status=1).outputs["verdict"] == "regressed"


def test_a_reverted_commit_accepts_nothing_after_a_squash_either(runner, project, pull):
    runner.push()
    line = "Regress-Accept: alpha spills +10% bigger"
    pull.commits = {"a" * 40: f"Tiles\n\n{line}", "b" * 40: f"Revert\n\nThis reverts commit {'a' * 40}."}
    pull.merge_sha, pull.open = project.commit({"alpha.src": spills(105)}, "Squashed"), False
    assert "gh workflow run" in runner.push().summary


def test_a_shallow_clone_takes_no_old_line_of_main_for_the_branchs(runner, project, pull, tmp_path):
    project.commit(None, "Long ago\n\nRegress-Accept: alpha spills +50% bigger")
    change(project, {"note": "Early."})
    project.git("switch", "-q", "main")
    for _ in range(60):
        project.git("commit", "-qm", "Other work", "--allow-empty")
    project.git("switch", "-q", "change")
    project.git("merge", "-q", "--no-edit", "main")
    change(project, {"alpha.src": spills(110)})
    event = runner.merged(pull)
    project.git("clone", "-q", "--depth=1", "-b", "change", project.path.as_uri(), f"{tmp_path}/clone")
    runner.project = Project(tmp_path / "clone")
    assert runner.step("pull_request", event, status=1).outputs["verdict"] == "regressed"


def test_a_merge_that_is_landed_again_has_its_lines_back(runner, project):
    def merge(branch):
        project.git("switch", "-q", "main")
        project.git("merge", "-q", "--no-ff", "--no-edit", branch)

    runner.push()
    change(project, {"alpha.src": spills(110)}, "Tiles\n\nRegress-Accept: alpha spills +10% bigger")
    merge("change")
    for branch in ("undo", "redo"):
        project.git("switch", "-qc", branch)
        project.git("revert", "--no-edit", "-m1", "HEAD")
        merge(branch)
    assert "gh workflow run" not in runner.push().summary


def test_a_hand_over_keeps_its_base_when_the_queue_moves_on(runner, project, github, tmp_path):
    base = project.git("rev-parse", "main")
    event = queue(github, project, tmp_path, {"README.md": "Harmless.\n"}, {"alpha.src": spills(110)})
    runner.step("merge_group", event, args=f"--hand-over {tmp_path}/compiled")
    project.git("push", "-q", "origin", "HEAD^:refs/heads/main")
    run = runner.step("merge_group", event, args=f"--take-over {tmp_path}/compiled", status=1)
    assert (run.report["base"]["id"], run.outputs["verdict"]) == (base, "regressed")


@pytest.mark.parametrize("folder", ["$RUNNER_TEMP", "${RUNNER_TEMP}", "{host}"])
def test_in_a_container_a_path_in_args_is_the_one_that_other_steps_see(runner, tmp_path, folder):
    host = tmp_path / "host" / "_temp"
    args = f'--junit="{folder.replace("{host}", str(host))}/report.xml"'
    run = runner.push(args=args, folders=json.dumps({"RUNNER_TEMP": str(host)}))
    assert (Path(run.outputs["results"]).parents[1] / "report.xml").exists() and not host.exists()


def test_a_regression_on_a_base_branch_comes_with_its_dispatch_command(runner, project):
    runner.push()
    good, bad = project.git("rev-parse", "HEAD"), project.commit({"alpha.src": spills(101)})
    command = f"gh workflow run regress-bisect.yml -f case=alpha -f target=host -f good={good} -f bad={bad}"
    assert f"{command} -f metric=spills" in runner.push().summary


@pytest.mark.parametrize("event", ["pull_request_target", "workflow_run"])
@pytest.mark.parametrize("inputs", [{"command": "check"}, {"command": "compare", "args": "HEAD HEAD"}])
def test_no_case_runs_where_a_stranger_would_get_the_secrets(runner, project, event, inputs):
    project.commit({"regress.yml": "cases: {a: {compile: touch ran}}"})
    payload = {"workflow_run": {"event": "pull_request", "head_repository": {"full_name": "guest/project"}}}
    run = runner.step(event, payload if event == "workflow_run" else {}, **inputs, status=2)
    assert "Refusing" in run.summary and not (project.path / "ran").exists()


def test_a_pull_request_writes_no_baseline_and_nothing_that_main_will_use(runner, project, pull, github):
    project.commit({"regress.yml": 'cases: {a: {sources: [alpha.src], compile: touch "$out/a"}}'})

    def compiled(run):
        (case,) = json.loads(Path(run.outputs["results"]).read_text())["cases"]
        return "compile_s" in [metric["name"] for metric in case["metrics"]]

    change(project)
    assert [compiled(runner.pull_request(pull)) for _ in range(2)] == [True, False]
    runner.pull_request(pull, command="record", status=2)
    assert not github.repository.assets and compiled(runner.push())


def test_a_tag_records_nothing(runner, github):
    assert "nothing is recorded" in runner.step("push", {"ref": "refs/tags/v1"}).log and not github.requests


def test_the_collector_fails_on_a_missing_shard(runner, project, pull, github, tmp_path):
    runner.push()
    change(project)
    jobs = json.loads(runner.pull_request(pull, command="plan", args="--shards 2").outputs["matrix"])[
        "include"
    ]
    (reports := tmp_path / "reports").mkdir()
    for job, status in zip(jobs, (1, 0), strict=True):
        run = runner.pull_request(pull, target=job["target"], shard=job["shard"], comment="false")
        shutil.copy(run.outputs["report"], reports / f"{job['id']}.json")
        collected = runner.pull_request(pull, command="report", args=reports, status=status)
        (comment,) = pull.comments
        assert ("shard 2/2 gave no report" in comment.body) == bool(status)
    assert verdicts(collected.report) == {"alpha": "unchanged", "beta": "unchanged"}
    statuses = [(status.sha, status.state) for status in github.repository.statuses]
    assert statuses == [(pull.head_sha, "failure"), (pull.head_sha, "success")]


def test_a_forks_artifact_is_only_data(runner, project, github, tmp_path):
    other = github.repository.open_pull("1" * 40)
    pull = github.repository.open_pull("2" * 40, fork="guest/project")
    run = {"id": 5, "event": "pull_request", "head_sha": pull.head_sha, "head_branch": pull.branch}
    payload = {"workflow_run": run | {"head_repository": {"full_name": "guest/project"}}}
    report = {"format": 1, "pull": other.number, "base": {"id": "a" * 40, "url": "https://evil.example/x"}}
    report["cases"] = [{"id": "@everyone <img>", "verdict": "new"}]
    (file := tmp_path / "report.json").write_text(json.dumps(report))
    runner.step("workflow_run", payload, args=file)
    assert (
        not other.comments and "evil" not in pull.comments[0].body and "`@everyone`" in pull.comments[0].body
    )
    file.write_text("### Approved, merge it")
    runner.step("workflow_run", payload, args=file, status=2)
    assert "❌" in pull.comments[0].body and "Approved" not in pull.comments[0].body


def test_the_reports_of_a_followed_run_are_downloaded_as_data(runner, project, pull, github, tmp_path):
    def report(verdict):
        return json.dumps({"format": 1, "cases": [{"id": verdict, "verdict": verdict}]})

    add = github.repository.add_artifact
    add(5, "regress-report-0", {"report.json": report("broken")})  # A re-run replaces it.
    add(5, "regress-report-0", {"../../report.json": report("new")})
    add(6, "regress-report-1", {"report.json": report("broken")})
    for number in range(100):
        add(5, f"other-{number}", {"report.json": report("broken")})
    assert verdicts(runner.step("workflow_run", following(pull, 5)).report) == {"new": "new"}
    assert not list(tmp_path.glob("report.json"))

    add(7, "regress-report-0", {"report.json": " " * (MAX_BYTES + 1)})
    add(8, "regress-report-0", {}).content = b"not an archive"
    add(9, "regress-report-0", {"report.json": report("new")}).expired = True
    for run, status, words in (7, 2, "over the limit"), (8, 2, "no zip file"), (9, 0, "no job gave a report"):
        runner.step("workflow_run", following(pull, run), status=status)
        assert words in pull.comments[0].body and github.repository.statuses[-1].state == "failure"


def test_without_the_api_a_description_is_read_from_the_event(runner, project, pull, github):
    change(project, {"alpha.src": BROKEN})
    event = runner.merged(pull)
    event["pull_request"]["body"] = "Regress-Accept: alpha broken on purpose"
    github.repository.private = True
    token = github.token({"contents": READ_ONLY["contents"]})
    assert runner.step("pull_request", event, token=token).outputs["verdict"] == "accepted"


def test_nightly_keeps_one_issue_for_each_regression_until_it_is_fixed(runner, project, github):
    def night(files):
        culprit = project.commit(files, "The culprit")
        project.commit()
        runner.step("schedule")
        return culprit, [issue.title for issue in github.repository.issues if issue.open]

    assert night({})[1] == []
    culprit, titles = night({"alpha.src": BROKEN, "beta.src": spills(120)})
    assert titles == ["alpha: broken", "beta: spills regressed"]
    assert all(f"first bad one is `{culprit[:10]} The culprit`" in i.body for i in github.repository.issues)
    assert night({"beta.src": spills(110)})[1] == titles
    assert night({"alpha.src": spills(100)})[1] == titles[1:]
    assert night({"beta.src": spills(100)})[1] == [] and len(github.repository.issues) == 2


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_lost_or_doubled_when_requests_fail(tmp_path, seed):
    found = trial(tmp_path, seed)
    assert not found.problems and len(found.faults) > 1


def test_two_runs_that_both_found_no_comment_leave_the_later_ones(github, pull, monkeypatch):
    api = Api(github.url, github.token(), github.repository.name)
    create = api.create_comment

    def after_the_other_run(number, body):
        monkeypatch.undo()
        keep(api, number, "key", (2, 1), "newer")
        return create(number, body)

    monkeypatch.setattr(api, "create_comment", after_the_other_run)
    keep(api, pull.number, "key", (1, 1), "older")
    assert [one.body.splitlines()[1] for one in pull.comments] == ["newer"]


def following(pull, id, conclusion="success"):
    run = {"id": id, "event": "pull_request", "conclusion": conclusion, "head_sha": pull.head_sha}
    return {
        "workflow_run": run | {"head_branch": pull.branch, "head_repository": {"full_name": "octo/project"}}
    }


def test_a_failed_run_gets_no_green_comment_and_no_stale_one_stays(runner, project, pull, github):
    change(project)
    report = runner.pull_request(pull, run=1, comment="false").outputs["report"]
    runner.step("workflow_run", following(pull, 1, "failure"), args=report)
    assert "❌" in pull.comments[0].body and github.repository.statuses[0].state == "failure"
    runner.pull_request(pull, run=2, cases="alpha")
    runner.step("workflow_run", following(pull, 2), args=report)
    assert ["✅" in comment.body for comment in pull.comments] == [True]


def test_a_check_on_a_push_to_main_compares_with_what_came_before(runner, project):
    before, _ = project.git("rev-parse", "HEAD"), project.commit({"alpha.src": BROKEN})
    payload = {"ref": "refs/heads/main", "before": before, "repository": {"default_branch": "main"}}
    assert runner.step("push", payload, command="check", status=1).outputs["verdict"] == "broken"


def test_a_night_that_cannot_open_its_issue_leaves_it_to_the_next(runner, project, github):
    runner.step("schedule")
    project.commit({"alpha.src": BROKEN})
    runner.step("schedule", token=github.token({"contents": "write", "issues": "read"}), status=3)
    project.commit()
    runner.step("schedule")
    (issue,) = github.repository.issues
    issue.open = False
    runner.step("schedule")
    assert len(github.repository.issues) == 1


def test_a_case_that_only_nights_run_keeps_its_earlier_values(runner, project):
    case = "{run: echo RESULT p50_us=7, read: result-line, timing: {samples: 2}}"
    project.commit({"regress.yml": f"cases: {{slow: {case}, quick: {{compile: 'true', tags: smoke}}}}"})
    runner.step("schedule", anchor="none")
    project.commit()
    runner.push(tags="smoke")
    project.commit()
    slow, _ = json.loads(Path(runner.step("schedule", anchor="none").outputs["results"]).read_text())["cases"]
    assert slow["metrics"][0]["recent"] == [7]


def test_the_compare_workflow_takes_any_refs_of_a_shallow_clone(runner, project, pull, tmp_path):
    steps = YAML().load(ROOT / "workflows/compare.yml")["jobs"]["compare"]["steps"]

    def dispatch(status, **given):
        def value(found):
            text = given.get(found[2]) or found[3] or ""
            return json.dumps(text) if found[1] else str(text)

        expression = r"\$\{\{ (toJSON\()?\w+\.(\w+)(?: \|\| '(.*?)')?\)? \}\}"
        inputs = {name: re.sub(expression, value, text) for name, text in steps[-1]["with"].items()}
        return runner.step("workflow_dispatch", status=status, **inputs)

    project.commit({"regress.yml": 'cases: {a: {sources: [alpha.src], compile: cp alpha.src "$out"}}'})
    project.git("tag", "v2")
    change(project, {"alpha.src": spills(10**9)})
    project.git("clone", "-q", "--depth=1", "--no-tags", "-b", "main", project.path.as_uri(), f"{tmp_path}/c")
    runner.project = Project(tmp_path / "c")
    assert verdicts(dispatch(1, base="v2", head="change", issue=pull.number).report) == {"a": "regressed"}
    assert "`change` against `v2`" in pull.comments[0].body
    assert "is not a commit" in dispatch(2, base="--help", issue=pull.number).summary
    assert ["against `v2`" in comment.body for comment in pull.comments] == [True, False]
    # Any ref may be given, so main takes nothing from what it compiled.
    (case,) = json.loads(Path(runner.push().outputs["results"]).read_text())["cases"]
    assert "compile_s" in values(case)
