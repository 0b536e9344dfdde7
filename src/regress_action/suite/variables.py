"""`${name}` in lists and other fields. Shell commands get variables from their environment instead."""

import re
from collections.abc import Mapping
from typing import Any

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
_COMMAND_KEYS = {"compile", "run", "command", "check", "prepare", "reduce", "start", "feedback", "finish"}


def expand_known(value: Any, variables: Mapping[str, str]) -> Any:
    """Fills in what is known when the suite loads, in all but commands. The rest waits for `expand`."""
    if isinstance(value, str):
        return _REFERENCE.sub(lambda m: m[0] if m[1] else variables.get(m[2], m[0]), value)
    if isinstance(value, list):
        return [expand_known(item, variables) for item in value]
    if isinstance(value, dict):
        return {
            key: item
            if key in _COMMAND_KEYS and not isinstance(item, dict)
            else expand_known(item, variables)
            for key, item in value.items()
        }
    return value


def names_in(value: Any) -> frozenset[str]:
    return frozenset(name for _, name in _REFERENCE.findall(str(value)))


def expand(text: str, variables: Mapping[str, str]) -> str:
    """`$${name}` gives `${name}` itself. Raises KeyError for an unknown name."""
    return _REFERENCE.sub(lambda m: m[0][1:] if m[1] else variables[m[2]], text)


def output_variable(case_name: str) -> str:
    return "out_" + re.sub(r"[^A-Za-z0-9]", "_", case_name)
