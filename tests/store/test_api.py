"""Comments, pull requests, statuses and issues; and that the stand-in's own checks can fail."""

import pytest
import requests
from standins.github import READ_ONLY, GitHub
from store.storing import api_of, commit

from regress_action.github.api import Api, ForbiddenError, NotFoundError
from regress_action.model.errors import RegressError, UsageError

SHA = commit(0)


@pytest.fixture(params=[False, True], ids=["github.com", "enterprise"])
def github(request):
    with GitHub(enterprise=request.param, private=request.param) as github:
        yield github


def test_a_comment_behind_150_others_is_found_edited_and_deleted(github):
    pull, api = github.repository.open_pull(SHA), api_of(github)
    for number in range(150):
        pull.comment(f"remark {number}", "someone" if number else None)
    made = api.create_comment(pull.number, "<!-- mark -->\nfirst ✅")
    github.requests.clear()
    comments = api.comments(pull.number)
    assert len(comments) == 151 and len(github.requests) == 2
    assert list(filter(api.is_own, comments)) == [made]
    api.edit_comment(made.id, "second")
    assert pull.comments[-1].body == "second"
    api.delete_comment(made.id)
    api.delete_comment(made.id)
    with pytest.raises(NotFoundError):
        api.edit_comment(made.id, "third")
    with pytest.raises(RegressError, match="too long"):
        api.create_comment(pull.number, "x" * 65537)
    assert len(pull.comments) == 150


def test_a_persons_token_owns_only_that_persons_comments(github):
    pull, api = github.repository.open_pull(SHA), api_of(github, github.token(login="me"))
    for author in "other[bot]", "me", "you":
        pull.comment("text", author)
    assert [api.is_own(comment) for comment in api.comments(1)] == [False, True, False]


def test_pull_requests_are_found_by_number_head_and_commit(github):
    messages = [f"change {number}" for number in range(120)]
    own = github.repository.open_pull(commit(1), messages=messages)
    github.repository.open_pull(SHA, fork="guest/project", body="why")
    github.repository.open_pull(SHA, fork="guest/project").open = False
    github.repository.open_pull(commit(2), fork="guest/project")
    api = api_of(github, github.token(READ_ONLY))
    found = api.pulls_with_head("guest", "change", SHA)
    assert [(pull.number, pull.open) for pull in found] == [(2, True), (3, False)]
    assert found[0] == api.pull(2) and (found[0].body, found[0].head_repository) == ("why", "guest/project")
    assert [pull.number for pull in api.pulls_of_commit(own.head_sha)] == [1]
    assert [*api.pull_commit_messages(1).values()] == messages[::-1] and len(github.requests) == 5


def test_a_status_is_cut_to_what_github_takes(github):
    api_of(github).set_status(SHA, "failure", "regress", "🐌" + "x" * 200, None)
    (status,) = github.repository.statuses
    assert (status.sha, status.state, status.description) == (SHA, "failure", "x" * 139 + "…")


def test_issues_are_opened_listed_edited_and_closed(github):
    github.repository.open_pull(SHA).labels.append("regress")
    github.repository.open_issue("another matter")
    api = api_of(github)
    number = api.create_issue("slow", "<!-- mark -->", "regress")
    api.edit_issue(number, "slower")
    (issue,) = api.open_issues("regress")
    assert (issue.number, issue.body) == (number, "slower") and api.is_own(issue)
    api.close_issue(number)
    assert api.open_issues("regress") == []


def test_refusals_name_the_remedy_and_are_not_tried_again(github):
    github.repository.open_pull(SHA)
    with pytest.raises(ForbiddenError, match="pull-requests: write"):
        api_of(github, github.token(READ_ONLY)).create_comment(1, "text")
    with pytest.raises(RegressError, match="wrong or has expired") as caught:
        api_of(github, "expired-token").comments(1)
    assert len(github.requests) == 2 and "expired-token" not in str(caught.value)


@pytest.mark.parametrize(
    "url, token, repository",
    [
        ("127.0.0.1", "secret", "o/r"),
        ("http://127.0.0.1", "sec\nret", "o/r"),
        ("http://127.0.0.1", "secret", "o/r/../x"),
    ],
)
def test_bad_settings_are_refused_without_showing_the_token(url, token, repository):
    with pytest.raises(UsageError) as caught:
        Api(url, token, repository)
    assert "sec" not in str(caught.value)


def test_the_stand_in_reports_what_breaks_the_description_or_leaks_the_token():
    with pytest.raises(AssertionError) as caught, GitHub() as github:
        url, headers = f"{github.url}/repos/octo/project", {"Authorization": f"token {github.token()}"}
        requests.post(f"{url}/releases", json={"tag_name": "t", "make_latest": False}, headers=headers)
        requests.get(f"{url}/pulls?colour=red")
        requests.post(f"{url}/releases/1/assets?name=n", data=b"x", headers=headers)
        release = github.repository.add_release("v1")
        requests.get(github.signed_url(release.add("n", b"x", state="odd")), headers=headers)
        requests.get(f"{url}/releases/tags/v1")
    for problem in "make_latest", "colour", "no such operation", "token was sent", "assets[0].state":
        assert problem in str(caught.value)
