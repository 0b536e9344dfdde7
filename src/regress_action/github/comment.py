"""Keeps one comment for each job, which a run never takes from a later one."""

import re
from typing import TYPE_CHECKING

from regress_action.github.retry import NotFoundError

if TYPE_CHECKING:
    from regress_action.github.api import Api, Comment

Run = tuple[int, int]
_MARKER = re.compile(r"<!-- regress-action (\w+) run (\d+)\.(\d+) -->")


def _marked(api: "Api", number: int) -> list[tuple[str, Run, "Comment"]]:
    """Oldest first. Anyone can paste a marker, so only our own comments count."""
    return [
        (marker[1], (int(marker[2]), int(marker[3])), comment)
        for comment in api.comments(number)
        if (marker := _MARKER.match(comment.body)) and api.is_own(comment)
    ]


def keep(api: "Api", number: int, key: str, run: Run, text: str, unless_run_spoke: bool = False) -> bool:
    """False where the run's word is not needed: a later run has had its say, or this one already."""
    body = f"<!-- regress-action {key} run {run[0]}.{run[1]} -->\n{text}"
    marked = _marked(api, number)
    mine = [(other, comment) for own, other, comment in marked if own == key]
    if unless_run_spoke and any(other == run and own != key for own, other, _ in marked):
        for other, comment in mine:
            if other <= run:
                api.delete_comment(comment.id)
        return False
    if any(other > run for other, _ in mine):
        return False
    if mine:
        try:
            api.edit_comment(mine[0][1].id, body)
        except NotFoundError:
            mine = []
    if not mine:
        api.create_comment(number, body)
    if len(mine) != 1:
        _drop_duplicates(api, number, key)
    return True


def _drop_duplicates(api: "Api", number: int, key: str) -> None:
    """Two runs can both find none and both write. Each then keeps the same one: the latest run's first."""
    mine = [(run, -comment.id) for own, run, comment in _marked(api, number) if own == key]
    for _, negated_id in sorted(mine)[:-1]:
        api.delete_comment(-negated_id)
