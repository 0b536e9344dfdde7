"""What the action asks git and GitHub about its event: the base, the pull request, and what was accepted."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from regress_action import progress
from regress_action.action.events import Event
from regress_action.baselines.opening import api_for
from regress_action.engine.environment import token_in, without_token
from regress_action.git.repository import Repository
from regress_action.model.errors import RegressError

if TYPE_CHECKING:
    from regress_action.github.api import Api

_MERGES_ASKED_ABOUT = 100
_COMMITS_FETCHED = 250


class Context:
    def __init__(self, event: Event, config: Path) -> None:
        self.event, self._config = event, config

    @cached_property
    def api(self) -> "Api":
        return api_for(self.event.environ, token_in(self.event.environ), self.event.repository)

    @cached_property
    def git(self) -> Repository:
        environ, folder = self.event.environ, self._config.resolve().parent
        return Repository.around(
            folder if folder.is_dir() else Path(), without_token(environ), token_in(environ)
        )

    def base(self) -> tuple[str, str] | None:
        """Its commit, and its branch's name."""
        event = self.event
        if event.name == "merge_group":
            name = event.get("merge_group", "base_ref").removeprefix("refs/heads/")
            return event.get("merge_group", "base_sha"), name
        name = event.get("repository", "default_branch")
        if (
            event.name == "push"
            and event.get("ref") == f"refs/heads/{name}"
            and event.get("before").strip("0")
        ):
            return event.get("before"), name
        name = event.get("pull_request", "base", "ref")
        if not name:
            return None
        # The event's base.sha can be stale. What was merged into is the merge commit's first parent.
        git, head = self.git, self.git.head()
        parents = git.parents(head)
        is_merge = parents[1:] == [event.head_sha] or head == event.environ.get("GITHUB_SHA")
        if len(parents) == 2 and is_merge and head != event.head_sha:
            return parents[0], name
        depth = ["--depth=1"] if git.is_shallow else []
        fetched = git.remote and not git.fetch(git.remote, f"refs/heads/{name}", *depth)
        return (fetched and git.find("FETCH_HEAD")) or event.get("pull_request", "base", "sha"), name

    def pull_number(self) -> int | None:
        """For `workflow_run` by the API, since neither the event nor a fork's artifact can say."""
        event = self.event
        if event.name != "workflow_run":
            return event.pull_number
        source = event.get("workflow_run", "head_repository", "full_name")
        branch = event.get("workflow_run", "head_branch")
        pulls = self.api.pulls_with_head(source.partition("/")[0], branch, event.head_sha)
        return next((pull.number for pull in pulls if pull.head_repository.lower() == source.lower()), None)

    def descriptions(self, commits: Sequence[str]) -> list[str]:
        """From the API where it answers: a description is often edited just before the job is run again."""
        number = self.event.pull_number
        try:
            if number:
                pulls = [self.api.pull(number)]
            else:
                found = (self.api.pulls_of_commit(commit) for commit in commits[:_MERGES_ASKED_ABOUT])
                pulls = list({pull.number: pull for some in found for pull in some if not pull.open}.values())
            return [
                text for pull in pulls for text in (pull.body, *self.api.pull_commit_messages(pull.number))
            ]
        except RegressError as error:
            progress.warn(f"Regress-Accept lines are read from the event and git alone. {error.message}")
        if not number:
            return []
        with suppress(RegressError):
            self.git.deepen([self.git.head()], _COMMITS_FETCHED)
        base = self.base()
        return [self.event.get("pull_request", "body"), *(self.git.messages(base[0]) if base else [])]
