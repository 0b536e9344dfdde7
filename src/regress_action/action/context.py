"""What the action asks git and GitHub about its event: the base, the pull request, and what was accepted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from regress_action import progress
from regress_action.action.events import Event
from regress_action.baselines.opening import api_for
from regress_action.check.accept_lines import messages_since
from regress_action.engine.environment import token_in, without_token
from regress_action.git.repository import Repository
from regress_action.judge.accepting import standing
from regress_action.model.changes import PullTexts
from regress_action.model.errors import RegressError

if TYPE_CHECKING:
    from regress_action.github.api import Api, Pull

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
            return self._queues_base(), self._queue
        if self._is_push_to_default and event.get("before").strip("0"):
            return event.get("before"), event.get("repository", "default_branch")
        name = event.get("pull_request", "base", "ref")
        if not name:
            return None
        # The event's base.sha can be stale. What was merged into is the merge commit's first parent.
        git, head = self.git, self.git.head()
        parents = git.parents(head)
        is_merge = parents[1:] == [event.head_sha] or head == event.environ.get("GITHUB_SHA")
        if len(parents) == 2 and is_merge and head != event.head_sha:
            return parents[0], name
        return self._tip(name) or event.get("pull_request", "base", "sha"), name

    @property
    def _is_push_to_default(self) -> bool:
        name = self.event.get("repository", "default_branch")
        return self.event.name == "push" and self.event.get("ref") == f"refs/heads/{name}"

    @property
    def _queue(self) -> str:
        """The branch that the event's merge queue leads to, if it has one."""
        return self.event.get("merge_group", "base_ref").removeprefix("refs/heads/")

    def _tip(self, branch: str) -> str | None:
        git = self.git
        depth = ["--depth=1"] if git.is_shallow else []
        fetched = git.remote and not git.fetch(git.remote, f"refs/heads/{branch}", *depth)
        return git.find("FETCH_HEAD") if fetched else None

    def _queues_base(self) -> str:
        """Gives the commit where the queue leaves its branch.

        The event's `base_sha` is the entry ahead, which has no baseline. A queue can also merge an entry that
        failed once the one behind it passes, so that one must answer for both.
        """
        ahead = self.event.get("merge_group", "base_sha")
        if not self.git.remote:
            return ahead
        if not (tip := self._tip(self._queue)):
            raise RegressError(
                f"Could not fetch `{self._queue}`, which the merge queue leads to.",
                "Give the job `contents: read`, and check the network.",
            )
        base = self.git.merge_base(tip)
        return ahead if base == self.git.head() else base  # The entry may have been merged by now.

    def pull_number(self) -> int | None:
        """For `workflow_run` by the API, since neither the event nor a fork's artifact can say."""
        event = self.event
        if event.name != "workflow_run":
            return event.pull_number
        source = event.get("workflow_run", "head_repository", "full_name")
        branch = event.get("workflow_run", "head_branch")
        pulls = self.api.pulls_with_head(source.partition("/")[0], branch, event.head_sha)
        return next((pull.number for pull in pulls if pull.head_repository.lower() == source.lower()), None)

    def descriptions(self, commits: Sequence[str]) -> list[PullTexts]:
        """From the API where it answers: a description is often edited just before the job is run again."""
        pulls = self._described(commits)
        if pulls or not self._is_push_to_default:
            return pulls
        # They would otherwise pass for a branch that has no pull request yet, which is one change.
        return [PullTexts([commit], ()) for commit in commits]

    def _described(self, commits: Sequence[str]) -> list[PullTexts]:
        number = self.event.pull_number
        try:
            pulls = (
                [(self.api.pull(number), commits)]
                if number and not self._queue
                else self._pulls_behind(commits)
            )
            return [
                _texts(made, pull.body, self.api.pull_commit_messages(pull.number)) for pull, made in pulls
            ]
        except RegressError as error:
            progress.warn(f"Regress-Accept lines are read from the event and git alone. {error.message}")
        if not number:
            return []
        with suppress(RegressError):
            self.git.deepen([self.git.head()], _COMMITS_FETCHED)
        base = self.base()
        messages = messages_since(self.git, base[0]) if base else {}
        return [_texts(commits, self.event.get("pull_request", "body"), messages)]

    def _pulls_behind(self, commits: Sequence[str]) -> list[tuple["Pull", Sequence[str]]]:
        """Gives the pull requests that are merged or wait in the queue, each with its commits."""
        queued = self.api.settings.queued_pulls(self._queue) if self._queue else {}
        entry = self.event.pull_number
        merged: dict[int, Pull] = {}
        made: dict[int, list[str]] = {entry: []} if entry else {}
        for commit in commits[:_MERGES_ASKED_ABOUT]:
            # A queue names only the last commit of each entry.
            entry = queued.get(commit, entry)
            pulls = [] if commit in queued else self.api.pulls_of_commit(commit)
            own = {pull.number: pull for pull in pulls if not pull.open}
            merged |= own
            for number in filter(None, own or [entry]):
                made.setdefault(number, []).append(commit)
        return [(merged.get(number) or self.api.pull(number), some) for number, some in made.items()]


def _texts(commits: Sequence[str], description: str, messages: Mapping[str, str]) -> PullTexts:
    return PullTexts(commits, [description, *(messages[commit] for commit in standing(messages))])
