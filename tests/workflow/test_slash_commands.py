"""`/regress` in a comment: what counts as a command, who may give it, and what the commenter is told."""

import os
from pathlib import Path

import pytest
from standins.github import READ_ONLY
from suites import BROKEN, change
from support import ROOT

from regress_action.action.context import Context
from regress_action.action.events import Event
from regress_action.action.inputs import Inputs
from regress_action.action.replying import reply
from regress_action.action.slash_commands import Bisect, Mistyped, Rerun, commands_in
from regress_action.action.step import Step

BOTH = "/regress rerun\n/regress bisect alpha"


@pytest.mark.parametrize(
    "text, wanted",
    [
        ("/regress rerun", [Rerun()]),
        ("Thanks.\r\n\r\n  /Regress\u00a0RERUN \r\n/regress rerun\r\n", [Rerun()]),
        ("> It failed.\n/regress rerun", [Rerun()]),
        ("```\ncode\n```\n/regress bisect a\n/regress bisect b p50", [Bisect("a"), Bisect("b", "", "p50")]),
        ("/regress bisect `mm[m=1, n=2]` on h100 “BM a/time”", [Bisect("mm[m=1, n=2]", "h100", "BM a/time")]),
        ("/regress bisect mm[m=1, n=2] $(id)", [Bisect("mm[m=1, n=2]", "", "$(id)")]),
        ('<img width="9" src="x" />\r\n/regress rerun.', [Rerun()]),
        (
            "<details>\n<pre>\n/regress rerun\n</pre></details>\n/regress bisect \u2018a b\u2019",
            [Bisect("a b")],
        ),
        ("<div>\n<!--\n/regress rerun\n--></div>", []),
        ("> /regress rerun", []),
        ("```sh\n/regress rerun\n```", []),
        ("````\n```\n/regress rerun\n````", []),
        ("- Try:\n  ~~~\n  /regress rerun", []),
        ("Try:\n\n    /regress rerun", []),
        ("`/regress rerun`", []),
        ("<!--\n\n/regress rerun\n-->", []),
        ("<pre>\n/regress rerun\n</pre>", []),
        ("You could /regress rerun", []),
        ("/regression rerun\n/regress/cache is full\n/regress.yml", []),
    ],
)
def test_what_counts_as_a_command(text, wanted):
    assert commands_in(text) == wanted


@pytest.mark.parametrize(
    "text, problem",
    [
        ("/regress", "Name a command"),
        ("/regress re-run", "did you mean `rerun`"),
        ("/regress rerun alpha", "takes nothing"),
        ("/regress bisect", "needs a case"),
        ("/regress bisect a b c", "in quotes"),
        ("/regress bisect a --good=main", "no options"),
        ("/regress bisect " + "[" * 2000, "too long"),
        ("".join(f"/regress bisect {name}\n" for name in "abcdef"), "up to 5"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_mistyped(text, problem):
    (command,) = commands_in(text)
    assert isinstance(command, Mistyped) and problem in command.problem


@pytest.fixture
def repository(github):
    github.repository.roles = {"writer": "write"}
    github.repository.workflows = {"regress-bisect.yml": (ROOT / "workflows/bisect.yml").read_text()}
    return github.repository


@pytest.fixture
def pull(repository):
    pull = repository.open_pull("b" * 40, branch="topic/x", base="release/1")
    pull.merge_base = "a" * 40
    return pull


@pytest.fixture
def check(repository, pull):
    return repository.add_run(pull)


@pytest.fixture
def say(github):
    """Comments, runs the step, and gives its reply, which must not be a command in its turn."""

    def say(place, text, author="writer", status=0, token=None, action="created", **inputs):
        environ = github.env(token) | {"GITHUB_EVENT_NAME": "issue_comment"}
        event = Event(environ, place.commented(text, author) | {"action": action})
        count = len(place.comments)
        assert reply(Inputs(**inputs), Context(event, Path()), Step({})) == status
        (answer,) = [one.body for one in place.comments[count:]] or [""]
        assert not commands_in(answer)
        return answer

    return say


def started(repository):
    return [run for run in repository.runs if run.status == "queued"]


@pytest.mark.parametrize("role", ["admin", "maintain", "write", "triage", "read", "none", None])
def test_only_write_access_starts_anything(say, repository, pull, check, role):
    repository.roles["member"] = role
    answer, may = say(pull, BOTH, "member"), role in ("admin", "maintain", "write")
    assert len(started(repository)) == 2 * may and ("write access" in answer) != may and "@member" in answer


def test_edits_bots_and_talk_cost_no_request(say, github, pull, check):
    assert (
        not say(pull, BOTH, action="edited") + say(pull, BOTH, "helper[bot]") + say(pull, "> /regress rerun")
    )
    assert not github.requests


def test_a_mistyped_command_gets_the_forms_and_stays_text(say, pull):
    answer = say(pull, "/regress @everyone<img>")
    assert "/regress bisect CASE" in answer and "`@everyone<img>`" in answer


def test_rerun_takes_the_newest_check_of_this_pull_requests_head(say, repository, pull):
    add = repository.add_run
    add(pull)
    wanted = add(pull, name="What `run-name` says")
    add(pull, conclusion="skipped")
    add(pull, head_sha="c" * 40)
    add(pull, name="deploy", file="deploy.yml")
    add(pull, event="pull_request_target")
    add(pull, head_repository="guest/project", pulls=())
    add(pull, pulls=(99,))
    assert f"/actions/runs/{wanted.id})" in say(pull, "/regress rerun") and started(repository) == [wanted]
    other = add(pull, name="Speed", file="speed.yml")
    say(pull, "/regress rerun", args="--check speed.yml")
    assert other.attempt == 2


@pytest.mark.parametrize(
    "state, reason",
    [
        ({"status": "in_progress", "conclusion": None}, "still running"),
        ({"conclusion": "action_required"}, "waits for approval"),
        ({"conclusion": "skipped"}, "was skipped"),
        ({"created_at": "2025-11-01T00:00:00Z"}, "close and reopen"),
        ({"head_sha": "c" * 40}, "no workflow named `regress` or"),
    ],
)
def test_a_check_that_is_not_to_be_run_again(say, repository, pull, state, reason):
    repository.add_run(pull, **state)
    assert reason in say(pull, "/regress rerun") and not started(repository)


def test_a_push_after_the_comment_starts_nothing(say, repository, pull, check):
    pull.head_sha = "c" * 40
    repository.add_run(pull, created_at="2026-01-02T00:00:05Z")
    assert "`ccccccc` began after your comment" in say(pull, BOTH) and not started(repository)


def test_a_closed_pull_request_and_an_issue_are_told(say, repository, pull, check):
    pull.open = False
    assert "is closed" in say(pull, BOTH)
    assert "only on a pull request" in say(repository.open_issue("Slow"), BOTH) and not started(repository)


@pytest.mark.parametrize("github", ["cloud", "enterprise"], indirect=True)
def test_bisect_runs_on_the_pull_requests_branch_between_fixed_commits(say, github, repository, pull):
    answer = say(pull, "/regress bisect alpha on gpu spills")
    (run,) = started(repository)
    ends = {"good": "a" * 40, "bad": "b" * 40, "issue": "1"}
    assert run.branch == "topic/x"
    assert run.inputs == {"case": "alpha", "target": "gpu", "metric": "spills", **ends}
    assert ("workflows/regress-bisect.yml)" if github.enterprise else f"runs/{run.id})") in answer


@pytest.mark.parametrize(
    "whose", [{"head_repository": "guest/project"}, {"author": "dependabot[bot]"}], ids=str
)
def test_an_outsiders_code_is_checked_again_but_never_bisected(say, repository, pull, whose):
    vars(pull).update(whose)
    check = repository.add_run(pull)
    answer = say(pull, "/regress rerun\n/regress bisect 'a; b' p50", config="ci/suite.yml")
    assert started(repository) == [check] and f"git switch --detach {pull.head_sha}" in answer
    assert f"regress bisect 'a; b' -c ci/suite.yml --metric p50 --good {'a' * 40}" in answer


def test_what_goes_wrong_is_told_too(say, github, repository, pull, check):
    token = github.token(READ_ONLY | {"pull-requests": "write"})
    assert "`actions: write`" in say(pull, "/regress rerun", token=token, status=3)
    assert "takes --check NAME" in say(pull, "/regress rerun", args="--chek a", status=2)
    repository.workflows.clear()
    assert "regress init --with bisect" in say(pull, "/regress bisect alpha", status=3)


def test_a_lost_reply_starts_nothing_twice(say, github, repository, pull, check):
    for operation in ("actions/re-run-workflow", "actions/create-workflow-dispatch"):
        github.faults.once("502-after", operation)
    assert say(pull, BOTH).count("Started") == 2 and (check.attempt, len(repository.runs)) == (2, 2)


@pytest.mark.heavy
def test_a_bisection_on_a_branch_always_answers_and_leaves_mains_cache_alone(
    runner, project, pull, monkeypatch
):
    good = project.git("rev-parse", "main")
    change(project, {"alpha.src": BROKEN})
    monkeypatch.setenv("GITHUB_REF", "refs/heads/change")
    payload, options = {"repository": {"default_branch": "main"}}, {"comment": pull.number}
    options["run"] = 7
    runner.step(
        "workflow_dispatch", payload, 3, command="bisect", cases="beta", args=f"--good={good}", **options
    )
    for run in (7, 8):
        runner.step("workflow_dispatch", payload, command="unanswered", **options | {"run": run})
    reason, silence = (one.body for one in pull.comments)
    assert "beta passes at --bad" in reason and "no answer" in silence and "runs/8" in silence
    cache = Path(os.environ["REGRESS_CACHE"])
    assert (cache / "pull-requests/compiles").exists() and not (cache / "compiles").exists()
