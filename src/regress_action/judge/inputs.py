"""Holds the inputs that two results recorded against each other."""

import os
from collections.abc import Mapping

from regress_action.model.results import OURS, CaseResult, Environment


def shown(name: str, before: str | None = None, after: str | None = None) -> str:
    """A package is shown by its name and versions, and a file by its path."""
    versions = [version for digest in (before, after) if (version := (digest or "").rpartition(" ")[0])]
    if versions or name.startswith(OURS):
        return f"{os.path.basename(name)} {' → '.join(dict.fromkeys(versions))}".strip()
    return name.removeprefix("./")


def missing_from(other: Mapping[str, str], digests: Mapping[str, str]) -> list[str]:
    """Runners keep the same file at other paths, so its last name and its digest identify it."""
    known = {(os.path.basename(name), digest) for name, digest in other.items()}
    return [name for name, digest in digests.items() if (os.path.basename(name), digest) not in known]


def other_inputs(before: CaseResult, after: CaseResult) -> dict[str, str]:
    """Gives what `after` read and `before` did not read just so, each with the words for it."""
    found = {}
    for stage in before.inputs.keys() & after.inputs.keys():
        old, new = before.inputs[stage], after.inputs[stage]
        for name in missing_from(old.digests, new.digests):
            # A guess lists other files than watching does, so between the two only a changed digest counts.
            if name in old.digests or bool(old.unwatched) == bool(new.unwatched):
                found[name] = shown(name, old.digests.get(name), new.digests[name])
    return dict(sorted(found.items()))


def other_variables(before: Environment | None, after: Environment) -> list[str]:
    """PATH counts through the tools that it leads to."""
    if not (before and before.variables and after.variables):
        return []
    return sorted(
        {f"${name}" for name, _ in before.variables.items() ^ after.variables.items() if name != "PATH"}
    )
