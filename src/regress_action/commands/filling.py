"""`regress record A..B`"""

import json
from collections.abc import Iterator, Mapping

from regress_action import progress
from regress_action.baselines.opening import open_baselines
from regress_action.check.filling import Filled, Gap, fill, gap_at
from regress_action.commands.base import Options, Outcome
from regress_action.commands.selecting import selected
from regress_action.engine.checkout import Checkout
from regress_action.engine.workspace import Workspace
from regress_action.git.repository import Repository
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import FORMAT, CaseKey, label_of
from regress_action.report import words
from regress_action.report.text import table

_NO_WITNESS = (
    "What is for the history only is no baseline, so a check of such a commit runs it again. "
    "Declare what the job builds or installs under `toolchains`, so that each commit gets its own."
)


def main(options: Options, commits: str) -> Outcome:
    with Workspace(options.environ, options.jobs) as workspace:
        tree = Checkout.of_working_tree(workspace, options.config)
        wanted = {case.key for case in selected(tree.suite, options)}
        is_all = not (options.patterns or options.tags) and len(wanted) == len(tree.suite.cases)
        baselines = open_baselines(tree, options.store, workspace.work)
        ids, gaps = _commits_in(tree.git, commits), []
        with progress.bar("Looking for what is stored", len(ids)) as advance:
            for commit in ids:
                gap = gap_at(tree, commit, None if is_all else wanted, baselines, bool(options.targets))
                gaps.append((tree.git.describe(commit), gap))
                advance(1)
    rows = []
    for number, (described, gap) in enumerate(gaps, 1):
        if isinstance(gap, str):
            outcome, notes = "left out", [gap]
        elif not gap.cases:
            outcome, notes = "already stored", []
        else:
            progress.say(f"Recording {gap.commit[:7]}, {number} of {len(gaps)}")
            filled = _filled(options, gap)
            outcome = _outcome(filled, gap)
            notes = list(_notes(filled, outcome))
            progress.say("; ".join([f"{gap.commit[:7]}: {outcome}", *notes]))
        rows.append((described, outcome, "; ".join(notes)))
    if all(outcome == "left out" for _, outcome, _ in rows):
        raise RegressError(
            f"No commit of {commits} could be recorded. Of the newest: {rows[-1][2]}",
            "Give a range whose commits have a suite, and toolchains that build.",
        )

    def shown(markdown: bool) -> str:
        cells = [(one.id[:7], one.subject[:50], outcome, note[:300]) for one, outcome, note in rows]
        advice = [_NO_WITNESS] * any("history only" in f"{outcome} {note}" for _, outcome, note in rows)
        return "\n\n".join([table(cells, ["Commit", "Subject", "Outcome", "Note"], markdown), *advice])

    listed = [one.model_dump() | {"outcome": outcome, "note": note} for one, outcome, note in rows]
    return Outcome(
        lambda: shown(False), lambda: shown(True), lambda: json.dumps({"format": FORMAT, "commits": listed})
    )


def _commits_in(git: Repository, commits: str) -> list[str]:
    """Oldest first, and without A, as in git."""
    old, dots, new = (part.strip() for part in commits.partition(".."))
    if not (old and dots) or new.startswith("."):
        raise UsageError(
            f"`{commits}` is not a range.", "Write A..B, such as v1.0..main. For one commit, write REF~..REF."
        )
    first, last = git.resolve(old), git.resolve(new or "HEAD")
    if not git.is_ancestor(first, last):
        git.deepen([first, last], None)
    if found := git.first_parents(last, f"^{first}"):
        return found[::-1]
    raise UsageError(f"{commits} holds no commit.", "Name the older end first.")


def _filled(options: Options, gap: Gap) -> Filled:
    """Each commit has a workspace of its own, so that the cache can be pruned on the way."""
    with Workspace(options.environ, options.jobs) as workspace:
        tree = Checkout.of_working_tree(workspace, options.config)
        return fill(tree, gap, open_baselines(tree, options.store, workspace.work), options.targets)


def _outcome(filled: Filled, gap: Gap) -> str:
    if filled.witnesses or filled.history_only:
        return "recorded" if filled.witnesses else "history only"
    return "already stored" if gap.has_others else "left out"


def _notes(filled: Filled, overall: str) -> Iterator[str]:
    if filled.failing:
        yield f"{filled.failing} failing"
    for outcome, reasons in (("left out", filled.left_out), ("history only", filled.history_only)):
        if reasons:
            yield _reason(reasons) if outcome == overall else f"{outcome}: {_reason(reasons)}"


def _reason(reasons: Mapping[CaseKey, str]) -> str:
    first = next(iter(reasons.values()))
    names = [label_of(*key) for key, reason in reasons.items() if reason == first]
    more = f" ({len(reasons) - len(names)} more for other reasons)" if len(names) < len(reasons) else ""
    return f"{''.join(words.listed(names, 'and', 3))}: {first}{more}"
