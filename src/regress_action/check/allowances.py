"""The slowdowns since an anchor that the team has already accepted."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from regress_action.baselines.stored import Baselines
from regress_action.check.accept_lines import Changes
from regress_action.check.recording import previous_baseline
from regress_action.engine.checkout import Checkout
from regress_action.judge.accepting import Acceptance
from regress_action.model.changes import Descriptions, PullTexts
from regress_action.model.results import CaseKey, Commit, Results


@dataclass(frozen=True)
class Sources:
    """Where to find what was accepted, other than in commit messages."""

    descriptions: Descriptions
    remembered: Sequence[PullTexts] = ()
    """What earlier nights read in descriptions."""
    dismissed: Callable[[Commit, Collection[str]], list[Acceptance]] = lambda _anchor, _since: []
    """Takes the anchor and the commits since. Gives the slowdowns whose issues were closed by hand."""


def last_nights_pulls(
    head: Checkout, baselines: Baselines, targets: set[str]
) -> dict[CaseKey, list[PullTexts]]:
    """Descriptions are read only for the newest commits, so each night hands on those that still count."""
    # The head may have had a night already, but of other shards only.
    commits = previous_baseline(head, baselines, targets, "nightly"), str(head.commit)
    nights = (baselines.load(commit, targets, head.environment, ["nightly"]) for commit in commits if commit)
    return {key: old.result.accepted_by for stored in nights for key, old in stored.items()}


def with_pulls(results: Results, pulls: Mapping[CaseKey, list[PullTexts]]) -> Results:
    cases = [case.changed(accepted_by=pulls.get(case.key, [])) for case in results.cases]
    return results.model_copy(update={"cases": cases})


class Allowances:
    def __init__(self, head: Checkout, anchor: str, sources: Sources) -> None:
        self._git, self._anchor, self._sources = head.git, anchor, sources
        self._git.merge_base(anchor)  # This fetches the commits in between.
        self._changes = Changes(self._git, anchor)
        since = set(self._changes.commits)
        self._pulls = [pull for pull in sources.remembered if pull.newest in since]

    @cached_property
    def at_hand(self) -> list[Acceptance]:
        """These cost no request. Commits may be of one pull request, so only known ones add up here."""
        known = {pull.newest for pull in self._pulls}
        lines = self._changes.lines(self._pulls)[0]
        return [one if one.change in known else replace(one, change="") for one in lines]

    @cached_property
    def all(self) -> list[Acceptance]:
        read = self._sources.descriptions(self._changes.commits)
        newest = {pull.newest for pull in read}
        self._pulls = [*(pull for pull in self._pulls if pull.newest not in newest), *read]
        closed = self._sources.dismissed(self._git.describe(self._anchor), self._changes.messages)
        # An issue's share is of the value as the lines left it, so it stands as the newest.
        return [*closed, *self._changes.lines(self._pulls)[0]]

    def to_remember(self, lines: Iterable[Acceptance]) -> list[PullTexts]:
        """Gives the pull requests that brought these lines. Commit messages can be read again."""
        commits = {pull.newest: pull.commits for pull in self._pulls}
        texts: dict[str, list[str]] = {}
        for one in (one for one in dict.fromkeys(lines) if one.change in commits):
            texts.setdefault(one.change, []).append(f"Regress-Accept: {one.line}")
        return [PullTexts(commits[change], some) for change, some in texts.items()]
