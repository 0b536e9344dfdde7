"""Finds the anchor in the repository: a commit by its name, or by its age."""

import bisect
from dataclasses import dataclass

from regress_action import progress
from regress_action.check.earlier import suite_before
from regress_action.engine.checkout import Checkout
from regress_action.model.errors import RegressError, UsageError
from regress_action.search.anchors import DAY, Age, age_in, commits_back
from regress_action.suite.values import SWITCHES


@dataclass(frozen=True)
class Anchor:
    commit: str
    name: str = ""


def find_anchor(head: Checkout, asked: str) -> Anchor | None:
    """Raises UsageError for a name that means nothing. Trouble with the network costs only the anchor."""
    asked = asked.strip()
    if (SWITCHES | {"none": False}).get(asked.lower()) is False:
        return None
    try:
        age = age_in("auto" if SWITCHES.get(asked.lower()) else asked)
        anchor = _of_age(head, age) if age else _named(head, asked)
    except UsageError as error:
        remedy = "The anchor is a tag or a commit, an age such as `4w` or `30d`, `auto`, or `none`."
        raise UsageError(error.message, remedy) from None
    except RegressError as error:
        progress.warn(f"Nothing is timed against an anchor. {error}")
        return None
    if anchor.commit == head.commit:
        progress.say("Nothing is timed against an anchor, as that would be this commit")
        return None
    return anchor


def _named(head: Checkout, name: str) -> Anchor:
    """What only the anchor's own branch has would be blamed on the head's commits, so it is left out."""
    commit = head.git.resolve(name)
    if (shared := head.git.merge_base(commit, name)) != commit:
        progress.say(f"The anchor is {shared[:7]}, the last commit that {name} shares with this branch")
        return Anchor(shared, f"merge base with {name}")
    return Anchor(commit, "" if commit.startswith(name.lower()) else name)


def _of_age(head: Checkout, age: Age) -> Anchor:
    """Where the history or the suite is younger than that, it is the first commit with a valid suite."""
    git, tip = head.git, str(head.commit)
    for depth in (0, 200, 2000, None):
        if depth != 0:
            git.deepen([tip], depth)
        rows = [
            row.split()
            for row in git.git("rev-list", "--first-parent", "--timestamp", tip, "--").splitlines()
        ]
        times, commits = [int(time) for time, _ in rows], [commit for _, commit in rows]
        if (back := commits_back(times, age)) or not git.is_shallow:
            break
    back = back or len(commits) - 1

    def lacks_suite(index: int) -> bool:
        try:
            return suite_before(head, commits[index]) is None
        except UsageError:
            return True

    if lacks_suite(back):
        back = bisect.bisect_left(range(back), True, lo=1, key=lacks_suite) - 1
    days = max(times[0] - times[back], 0) // DAY
    return Anchor(commits[back], f"{days} days back" if days > 1 else f"{back} commit{'s' * (back > 1)} back")
