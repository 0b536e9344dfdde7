"""The `Regress-Accept` lines since a commit, each with the change that brought it."""

from collections import defaultdict
from collections.abc import Sequence

from regress_action import progress
from regress_action.engine.checkout import Checkout
from regress_action.git.repository import Repository
from regress_action.judge import accepting
from regress_action.judge.accepting import Acceptance
from regress_action.model.changes import Descriptions, PullTexts
from regress_action.model.errors import RegressError
from regress_action.model.verdicts import Report


def messages_since(git: Repository, base: str) -> dict[str, str]:
    """Where a shallow clone cuts a branch off from the base, older commits would pass for new ones.

    Only their lines could do harm, so nothing is fetched where there are none.
    """
    messages = git.messages(base)
    if not (git.is_shallow and accepting.read_acceptances(messages.values())[0]):
        return messages
    head = git.head()

    def reaches_the_base() -> bool:
        return set(git.git("rev-list", "--max-parents=0", f"{base}..{head}", "--").split()) <= {head}

    try:
        git.deepen_until([base, head], reaches_the_base)
    except RegressError as error:
        progress.warn(f"Regress-Accept lines from before the base may count. {error.message}")
    return git.messages(base)


class Changes:
    """A change is a pull request, or else a first-parent commit with all that it merged."""

    def __init__(self, git: Repository, base: str) -> None:
        self.messages = messages_since(git, base)
        brought_by = git.brought_by(base)
        standing = accepting.standing(self.messages, brought_by)
        self._texts: dict[str, list[str]] = {one: [] for one in standing if brought_by[one] == one}
        for commit in standing:
            self._texts[brought_by[commit]].append(self.messages[commit])

    @property
    def commits(self) -> list[str]:
        """These are the first-parent commits that are not reverted, newest first."""
        return list(self._texts)

    def lines(self, pulls: Sequence[PullTexts]) -> tuple[list[Acceptance], list[str]]:
        """See `read_acceptances`. A change is named by its newest commit."""
        newest = {commit: pull.newest for pull in pulls for commit in pull.commits}
        texts = defaultdict[str, list[str]](list)
        for commit, messages in self._texts.items():
            texts[newest.get(commit, commit)].extend(messages)
        for pull in pulls:
            texts[newest.get(pull.newest, "")].extend(pull.texts)
        read = [accepting.read_acceptances(some, change) for change, some in texts.items()]
        warnings = dict.fromkeys(warning for _, some in read for warning in some)
        return [line for lines, _ in read for line in lines], list(warnings)


def accept(report: Report, head: Checkout, descriptions: Descriptions) -> None:
    """Descriptions cost requests, so they are read only where the report fails."""
    if not report.base:
        return
    changes = Changes(head.git, report.base.id)
    lines, warnings = changes.lines(descriptions(changes.commits) if report.fails() else ())
    report.warnings += warnings + accepting.accept(report.cases, lines, head.suite.by_key)
