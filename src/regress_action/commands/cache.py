"""`regress cache`"""

from regress_action import units
from regress_action.commands.base import Options, Outcome
from regress_action.runner.cache import default_root
from regress_action.runner.prune import parse_size, prune


def main(options: Options, prune_to: str | None) -> Outcome:
    root = default_root(options.environ)
    if prune_to is None:
        return Outcome(lambda: str(root))
    freed = prune(root, parse_size(prune_to))
    return Outcome(lambda: f"Freed {units.display(freed, 'B')} in {root}")
