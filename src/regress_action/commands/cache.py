"""`regress cache`"""

from regress_action.cache.entries import default_root
from regress_action.cache.pruning import parse_size, prune
from regress_action.commands.base import Options, Outcome
from regress_action.model import units


def main(options: Options, prune_to: str | None) -> Outcome:
    root = default_root(options.environ)
    if prune_to is None:
        return Outcome(lambda: str(root))
    freed = prune(root, parse_size(prune_to))
    return Outcome(lambda: f"Freed {units.display(freed, 'B')} in {root}")
