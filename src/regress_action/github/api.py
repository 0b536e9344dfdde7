"""GitHub's REST API for one repository: comments, pull requests, statuses and issues."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, TypeVar

from github import Auth, Github, GithubException
from github.Issue import Issue as GithubIssue
from github.IssueComment import IssueComment
from github.PaginatedList import PaginatedList
from github.PullRequest import PullRequest

from regress_action.github.artifact_api import ArtifactApi
from regress_action.github.release_api import ReleaseApi
from regress_action.github.repository_api import RepositoryApi
from regress_action.github.retry import ForbiddenError, NotFoundError, Retrier
from regress_action.github.run_api import RunApi
from regress_action.github.transfers import TIMEOUT_SECONDS
from regress_action.model.errors import RegressError, UsageError

__all__ = ["Api", "Comment", "ForbiddenError", "Issue", "NotFoundError", "Pull"]

T = TypeVar("T")

_STATUS_DESCRIPTION_LIMIT = 140


@dataclass(frozen=True)
class Comment:
    id: int
    body: str
    author: str
    by_bot: bool


@dataclass(frozen=True)
class Pull:
    number: int
    body: str
    url: str
    head_sha: str
    head_repository: str  # empty where the fork was deleted
    open: bool
    branch: str
    base: str
    by_bot: bool


@dataclass(frozen=True)
class Issue:
    number: int
    body: str
    by_bot: bool
    author: str


class Api:
    """For one thread at a time, as PyGithub's connection is."""

    def __init__(
        self, api_url: str, token: str | None, repository: str, first_wait: float = 0.25, as_job: bool = False
    ) -> None:
        """`as_job` says that the token is known to be a workflow job's own."""
        api_url, token = api_url.strip().rstrip("/"), (token or "").strip()
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository, re.ASCII):
            raise UsageError(f"{repository!r} is not a repository's name.", "Write it as OWNER/NAME.")
        if not re.match(r"https?://[^/]", api_url):
            raise UsageError(f"{api_url!r} is not an API's URL.", "Write it like https://api.github.com.")
        if not re.fullmatch(r"[!-~]*", token):
            raise UsageError("The token has a blank or a character that no token has.", "Copy it again.")
        self.repository = repository
        # PyGithub's own retry resends a POST, and its wait for a rate limit has no bound.
        self._github = Github(
            base_url=api_url,
            auth=Auth.Token(token) if token else None,
            timeout=TIMEOUT_SECONDS,
            retry=None,
            per_page=100,
            seconds_between_requests=None,
            seconds_between_writes=None,
            lazy=True,
        )
        self._repo = self._github.get_repo(repository)
        self._retry = Retrier(
            api_url,
            repository,
            lambda text: text.replace(token, "***") if token else text,
            bool(token),
            first_wait,
        )
        self._login: str | None = None
        self._login_known = not token
        self._as_job = as_job
        self.releases = ReleaseApi(self._request, self._retry, token)
        self.artifacts = ArtifactApi(self._request, self._retry, token)
        self.runs = RunApi(self._request, self._retry)
        self.settings = RepositoryApi(self._request, self._retry, self.acts_as_job)

    def acts_as_job(self) -> bool:
        """Only what a job's own token does starts no workflow. REST cannot tell that token from an app's."""

        def ask() -> str:
            _, reply = self._github.requester.graphql_query("query { viewer { login } }", {})
            return str(reply["data"]["viewer"]["login"])

        if self._as_job:
            return True
        with suppress(RegressError):
            return self._retry("identify the token", "", ask).removesuffix("[bot]") == "github-actions"
        return False

    def own_login(self) -> str | None:
        """Whose token it is; None for a job's or an app's, which writes as a bot."""
        if not self._login_known:
            with suppress(ForbiddenError):
                self._login = self._retry("identify the token", "", lambda: self._github.get_user().login)
            self._login_known = True
        return self._login

    def is_own(self, item: Comment | Issue) -> bool:
        login = self.own_login()
        return item.by_bot if login is None else item.author == login

    def comments(self, number: int) -> list[Comment]:
        pages = self._repo.get_issue(number).get_comments()
        return self._every(f"read the comments on #{number}", "pull-requests: read", pages, _comment)

    def create_comment(self, number: int, body: str) -> Comment:
        """The body's first line must be a marker that no other comment of ours has."""

        def look() -> Comment | None:
            return next((c for c in self.comments(number) if self._is_marked(c, body)), None)

        def send() -> Comment:
            return _comment(self._repo.get_issue(number).create_comment(body))

        return self._retry(f"comment on #{number}", "pull-requests: write", send, look)

    def edit_comment(self, id: int, body: str) -> None:
        """Raises `NotFoundError` where the comment has been deleted."""
        self._write("edit the comment", "pull-requests", "PATCH", f"/issues/comments/{id}", {"body": body})

    def delete_comment(self, id: int) -> None:
        with suppress(NotFoundError):
            self._write("delete the comment", "pull-requests", "DELETE", f"/issues/comments/{id}", None)

    def pull(self, number: int) -> Pull:
        return self._retry(
            f"read pull request #{number}",
            "pull-requests: read",
            lambda: _pull(self._repo.get_pull(number).complete()),
        )

    def pulls_with_head(self, owner: str, branch: str, sha: str) -> list[Pull]:
        """Open ones first. `owner` is that of the head's repository, so this finds a fork's too."""
        pages = self._repo.get_pulls(state="all", head=f"{owner}:{branch}")
        pulls = self._every(f"find the pull request of {sha[:7]}", "pull-requests: read", pages, _pull)
        return sorted((pull for pull in pulls if pull.head_sha == sha), key=lambda pull: not pull.open)

    def pulls_of_commit(self, sha: str) -> list[Pull]:
        pages = self._repo.get_commit(sha).get_pulls()
        return self._every(f"find the pull request of {sha[:7]}", "pull-requests: read", pages, _pull)

    def pull_commit_messages(self, number: int) -> dict[str, str]:
        """Gives them by commit, newest first. GitHub lists 250 at most."""
        pages = self._repo.get_pull(number).get_commits()
        doing = f"read the commits of #{number}"
        found = self._every(doing, "pull-requests: read", pages, lambda one: (one.sha, one.commit.message))
        return dict(reversed(found))

    def set_status(self, sha: str, state: str, context: str, description: str, url: str | None) -> None:
        """Safe to send twice: only the newest status of a context counts."""
        # GitHub refuses characters past U+FFFF here.
        description = re.sub("[\U00010000-\U0010ffff]", "", description)
        if len(description) > _STATUS_DESCRIPTION_LIMIT:
            description = description[: _STATUS_DESCRIPTION_LIMIT - 1] + "…"
        status = {"state": state, "context": context, "description": description, "target_url": url or None}
        self._write(f"set the status of {sha[:7]}", "statuses", "POST", f"/statuses/{sha}", status)

    def open_issues(self, label: str) -> list[Issue]:
        pages = self._repo.get_issues(state="open", labels=[label])
        return [issue for issue in self._every("list the issues", "issues: read", pages, _issue) if issue]

    def closed_issues(self, label: str, since: int) -> list[Issue]:
        """Gives those that were last touched after that time, in seconds since 1970."""
        after = datetime.fromtimestamp(since, timezone.utc)
        pages = self._repo.get_issues(state="closed", labels=[label], since=after)
        return [issue for issue in self._every("list the issues", "issues: read", pages, _issue) if issue]

    def create_issue(self, title: str, body: str, label: str) -> int:
        """The body's first line must be a marker that no other open issue of ours has."""

        def newest() -> list[Issue | None]:
            # Not by label, which GitHub drops where the token may not set it.
            return [_issue(issue) for issue in self._repo.get_issues(state="open").get_page(0)]

        def look() -> int | None:
            issues = self._retry("list the issues", "issues: read", newest)
            return next((issue.number for issue in issues if issue and self._is_marked(issue, body)), None)

        def send() -> int:
            return self._repo.create_issue(title=title, body=body, labels=[label]).number

        return self._retry("open an issue", "issues: write", send, look)

    def edit_issue(self, number: int, body: str) -> None:
        self._write(f"edit issue #{number}", "issues", "PATCH", f"/issues/{number}", {"body": body})

    def close_issue(self, number: int) -> None:
        self._write(f"close issue #{number}", "issues", "PATCH", f"/issues/{number}", {"state": "closed"})

    def _is_marked(self, item: Comment | Issue, body: str) -> bool:
        return item.body.strip().splitlines()[:1] == body.strip().splitlines()[:1] and self.is_own(item)

    def _every(
        self, doing: str, permission: str, pages: PaginatedList[Any], convert: Callable[[Any], T]
    ) -> list[T]:
        """Item by item, so that each page has its own attempts and none is read twice."""
        items: list[T] = []
        with suppress(IndexError):
            while True:
                items.append(self._retry(doing, permission, lambda: convert(pages[len(items)])))
        return items

    def _write(self, doing: str, scope: str, method: str, path: str, body: dict[str, Any] | None) -> None:
        self._retry(doing, f"{scope}: write", lambda: self._request(method, path, body))

    def _request(self, method: str, path: str, body: dict[str, Any] | None) -> Any:
        """Plain JSON, for where PyGithub's objects would send requests to complete themselves."""
        url = f"/repos/{self.repository}{path}"
        status, headers, text = self._github.requester.requestJson(method, url, input=body)
        if status < 300:
            return json.loads(text) if status != 204 else None
        raise GithubException(status, json.loads(text) if text.startswith("{") else None, headers)


def _comment(comment: IssueComment) -> Comment:
    user = comment.user  # None once the account is deleted
    return Comment(comment.id, comment.body or "", user.login if user else "", _is_bot(user))


def _issue(issue: GithubIssue) -> Issue | None:
    """None for a pull request, which GitHub lists among the issues."""
    if issue.html_url.split("/")[-2] == "pull":
        return None
    user = issue.user
    return Issue(issue.number, issue.body or "", _is_bot(user), user.login if user else "")


def _is_bot(user: Any) -> bool:
    return user is not None and user.type == "Bot"


def _pull(pull: PullRequest) -> Pull:
    fork = pull.head.repo
    return Pull(
        number=pull.number,
        body=pull.body or "",
        url=pull.html_url,
        head_sha=pull.head.sha,
        head_repository=fork.full_name if fork else "",
        open=pull.state == "open",
        branch=pull.head.ref,
        base=pull.base.ref if pull.base else "",
        by_bot=_is_bot(pull.user),
    )
