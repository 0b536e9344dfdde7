"""The slowdowns since an anchor that the team has already accepted."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from regress_action.baselines.stored import Baselines
from regress_action.check.recording import previous_baseline
from regress_action.engine.checkout import Checkout
from regress_action.judge.accepting import Acceptance, read_acceptances, standing
from regress_action.model.results import CaseKey, Commit, Results


@dataclass(frozen=True)
class Sources:
    """Where to find what was accepted, other than in commit messages."""

    descriptions: Callable[[Sequence[str]], list[str]]
    remembered: Mapping[str, str] = field(default_factory=dict)
    """The lines that earlier nights read in descriptions, each with that night's commit."""
    dismissed: Callable[[Commit, Collection[str]], list[Acceptance]] = lambda _anchor, _since: []
    """Takes the anchor and the commits since. Gives the slowdowns whose issues were closed by hand."""


def last_nights_lines(
    head: Checkout, baselines: Baselines, targets: set[str]
) -> dict[CaseKey, dict[str, str]]:
    """Descriptions are read only for the newest commits, so each night hands on those that still count."""
    commit: str | None = str(head.commit)
    if not baselines.has(str(commit), targets, "nightly"):
        commit = previous_baseline(head, baselines, targets, "nightly")
    stored = baselines.load(commit, targets, head.environment, ["nightly"]) if commit else {}
    lines = {key: dict(old.result.accepted) for key, old in stored.items()}
    for key, old in stored.items():
        for ratio in old.result.anchored:
            lines[key] |= ratio.accepted
    return lines


def with_lines_handed_on(results: Results, lines: Mapping[CaseKey, dict[str, str]]) -> Results:
    cases = [
        case if case.anchored else case.changed(accepted=lines.get(case.key, {})) for case in results.cases
    ]
    return results.model_copy(update={"cases": cases})


class Allowances:
    def __init__(self, head: Checkout, anchor: str, sources: Sources) -> None:
        self._git, self._tip, self._anchor, self._sources = head.git, str(head.commit), anchor, sources
        self._git.merge_base(anchor)  # This fetches the commits in between.
        self._messages = self._git.messages(anchor)
        self._standing = standing(self._messages)
        self._texts = [self._messages[commit] for commit in self._standing]
        self._remembered = {line: at for line, at in sources.remembered.items() if at in self._messages}
        self._texts += [f"Regress-Accept: {line}" for line in self._remembered]

    @cached_property
    def at_hand(self) -> list[Acceptance]:
        """These cost no request."""
        return read_acceptances(self._texts)[0]

    @cached_property
    def all(self) -> list[Acceptance]:
        reverted = self._messages.keys() - self._standing
        merged = [
            one for one in self._git.first_parents(self._tip, f"^{self._anchor}") if one not in reverted
        ]
        described = read_acceptances(self._sources.descriptions(merged))[0]
        new = [line for line in described if line not in self.at_hand]
        self._remembered |= {one.line: self._tip for one in new}
        return [
            *self.at_hand,
            *new,
            *self._sources.dismissed(self._git.describe(self._anchor), self._messages),
        ]

    def to_remember(self, lines: Sequence[Acceptance]) -> dict[str, str]:
        return {one.line: self._remembered[one.line] for one in lines if one.line in self._remembered}
