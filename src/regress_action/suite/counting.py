"""The limit on cases. It is checked on the nodes, since making data of so many takes seconds."""

import math

from regress_action.model.errors import UsageError
from regress_action.suite.document import entries
from regress_action.suite.syntax import Node

MAX_CASES = 10_000


def limit_cases(root: Node | None, name: str) -> None:
    def keys(node: Node | None) -> dict[str, Node]:
        found = entries(node, name) if node and node.id == "mapping" else {}
        return {key: value for key, (_, value) in found.items()}

    def choices(node: Node | None) -> int:
        """0 where it is left out or empty."""
        if node is None or node.tag.endswith(":null"):
            return 0
        return 1 if node.id == "scalar" else len(keys(node) or node.value)

    suite, total = keys(root), 0
    every_target = choices(suite.get("targets")) or 1
    for node in keys(suite.get("cases")).values():
        case = keys(node)
        points = math.prod(choices(axis) or 1 for axis in keys(case.get("matrix")).values())
        total += (choices(case.get("targets")) or every_target) * points
        if total > MAX_CASES:
            raise UsageError(
                f"{name}:{case.get('matrix', node).start_mark.line + 1}: matrices and targets give more than "
                f"the limit of {MAX_CASES:,} cases.",
                "Use fewer values, or several suites.",
            )
