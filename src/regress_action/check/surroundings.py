"""Holds what a case read here against what its baseline read, and says who can have made each difference."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from regress_action.baselines.stored import Stored
from regress_action.cache.digests import ABSENT
from regress_action.check.change import Change
from regress_action.check.machine import Machine, system_package_of
from regress_action.engine.outside import OURS, Input, in_working_tree, put_there_at
from regress_action.engine.running import Ran
from regress_action.judge import hardware
from regress_action.judge.evidence import BaseRun
from regress_action.model.errors import UnavailableError
from regress_action.model.results import CaseResult, Environment


def shown(name: str, before: str | None = None, after: str | None = None) -> str:
    """A package is shown by its name and versions, and a file by its path."""
    old, new = ((digest or "").rpartition(" ")[0] for digest in (before, after))
    if old or new or name.startswith(OURS):
        return " ".join(
            filter(None, [os.path.basename(name), " → ".join(dict.fromkeys(filter(None, (old, new))))])
        )
    return name.removeprefix("./")


def _missing_from(other: Mapping[str, str], digests: Mapping[str, str]) -> list[str]:
    """Runners keep the same file at other paths, so its last name and its digest identify it."""
    known = {(os.path.basename(name), digest) for name, digest in other.items()}
    return [name for name, digest in digests.items() if (os.path.basename(name), digest) not in known]


def other_inputs(before: CaseResult, after: CaseResult) -> dict[str, str]:
    """Gives what `after` read and `before` did not read just so, each with the words for it."""
    found = {}
    for stage in before.inputs.keys() & after.inputs.keys():
        old, new = before.inputs[stage], after.inputs[stage]
        for name in _missing_from(old.digests, new.digests):
            if name in old.digests or bool(old.unwatched) == bool(new.unwatched):
                found[name] = shown(name, old.digests.get(name), new.digests[name])
    return dict(sorted(found.items()))


def other_variables(before: Environment | None, after: Environment) -> list[str]:
    """PATH counts through the tools that it leads to."""
    old, new = before and before.variables, after.variables or {}
    return (
        [f"${name}" for name in sorted({*old, *new} - {"PATH"}) if old.get(name) != new.get(name)]
        if old
        else []
    )


def borrowed(base: Ran, change: Change) -> list[str]:
    """Gives the files of the change that another commit read in the working tree."""
    found = []
    for reads, _ in base.stages.values():
        for name in filter(
            None, (in_working_tree(base.checkout, path) for path in reads.states if path[0] == "/")
        ):
            # Unwatched, a folder that a step names stands for all that is in it.
            inside = [
                file
                for file in change.files
                if reads.unwatched and (name == "." or file.startswith(f"{name}/"))
            ]
            found += [name] if change.touches(name) else inside
    return found


def _lacked(base: Ran, given: Callable[[str], list[str]]) -> list[str]:
    """Gives what a commit that failed looked for in its tree, and only the working tree was given."""
    tree = base.checkout.working_tree or base.checkout
    absent = [
        name
        for name, state in base.states.items()
        if state == ABSENT and name[:2] == "./" and not base.passed
    ]
    return [
        f"{one[2:]}, which is not in git"
        for name in absent
        if not tree.tracks(name[2:])
        for one in given(name)[-1:]
    ]


def _given_to(head: Ran, name: str) -> list[str]:
    """Gives what the head read at or under a path, and that neither its steps nor its toolchain made."""
    made, root = head.as_need.made, head.checkout.root
    built = tuple(
        f"./{os.path.relpath(path, root)}/"
        for one in head.checkout.toolchains.prepared
        for path in one.outputs
    )
    found = [
        one for one, state in head.states.items() if f"{one}/".startswith(f"{name}/") and state != ABSENT
    ]
    return sorted(one for one in found if one not in made and not f"{one}/".startswith(built))


def require_nothing_borrowed(ran: Ran) -> None:
    """Raises UnavailableError where another commit ran with something of the working tree's."""
    checkout, tree, failure = ran.checkout, ran.checkout.working_tree, ran.result.failure
    if not tree or is_vouched_for(ran):
        return
    said = f"{failure.message} {failure.excerpt}" if failure else ""
    found = borrowed(ran, Change(checkout, str(checkout.commit)))
    found += _lacked(
        ran,
        lambda name: (
            [name]
            * (
                os.path.basename(name) in said
                and (tree.root / name).exists()
                and tree.git.ignores(tree.root / name)
            )
        ),
    )
    for name, one in (item for _, outside in ran.stages.values() for item in outside.items()):
        if (
            name.startswith("./")
            and not (one.package and one.package.is_from_index)
            and os.access(one.paths[0], os.X_OK)
        ):
            found.append(shown(name))
    if found:
        raise UnavailableError(
            f"{str(checkout.commit)[:7]} needs {found[0]}, and must not use what was built from the head.",
            "Declare it under `toolchains` with its `build` command, so that each commit gets its own. "
            "If it is not built from this repository, give the case a toolchain with `prebuilt: true`.",
        )


def is_vouched_for(ran: Ran) -> bool:
    names = filter(None, (ran.case.spec.toolchain, ran.case.spec.run_toolchain))
    return any(ran.checkout.suite.toolchains[name].prebuilt for name in names)


def shared(base: Ran, head: Ran) -> list[str]:
    """Gives the files outside both trees that one side's run reads and the other side wrote."""
    sides = ((base, head), (head, base))
    return sorted(
        {
            name
            for one, other in sides
            for name in other.as_need.made
            if name[0] == "/" and name in one.reads.files
        }
    )


def examined(
    base: Ran, head: Ran, stored: Stored | None, machine: Machine, with_runner: bool = True
) -> BaseRun:
    """Sorts all that the base took here into the machine's drift, and what may be the head's.

    Without `with_runner`, the baseline's hardware and variables are those of another runner of the fleet.
    """
    change, stages, environment = machine.change, base.stages, base.checkout.environment
    is_harmless = change.is_only_documents([*base.states, *head.states])
    drift = (
        hardware.differences((stored.environment, stored.result.device), (environment, base.result.device))
        if stored and with_runner
        else []
    )
    doubts = [
        *borrowed(base, change),
        *change.workflows,
        *other_variables(stored.environment if stored and with_runner else None, environment),
    ]
    doubts += [] if stored and stored.environment and stored.environment.variables else change.variables_set()
    packages = []
    for stage, (reads, outside) in stages.items():
        doubts += [f"the server at {server}" for server in reads.servers]
        recorded = stored.result.inputs.get(stage) if stored else None
        before = recorded.digests if recorded else {}
        for name in _missing_from(before, base.result.inputs[stage].digests):
            one, words = outside[name], shown(name, before.get(name), outside[name].digest)
            if is_harmless or all(map(machine.owns, one.paths)):
                # Where the baseline does not list it, only its time shows that it has changed since.
                is_listed = recorded and (name in before or not recorded.unwatched)
                drift += [words] * bool(
                    is_listed
                    or (stored and any(put_there_at(path) > stored.recorded_at for path in one.paths))
                )
            elif not stored and (names := _from_an_index(one, change)):
                packages += names
            else:
                doubts.append(words)
        if recorded and not (recorded.unwatched or reads.unwatched or base.result.failure):
            for words, is_the_machines in _no_longer_read(base, stage, stored, machine):
                (drift if is_the_machines else doubts).append(words)
    if is_harmless:
        drift, doubts = drift + doubts, []
    common = shared(base, head)
    doubts += [
        *(f"{name}, which both sides write" for name in common),
        *_lacked(base, partial(_given_to, head)),
    ]
    unwatched = "" if is_harmless else base.unwatched
    drifted, doubted, installed = (tuple(dict.fromkeys(some)) for some in (drift, doubts, packages))
    return BaseRun(
        base.result,
        drift=drifted,
        doubts=doubted,
        unwatched=unwatched,
        packages=installed,
        shares=bool(common),
    )


def _from_an_index(one: Input, change: Change) -> list[str]:
    """Gives the packages that it came with, unless the change may have chosen or built any of it."""
    found = [one.package or system_package_of(path) for path in one.paths]
    is_trusted = all(
        package and package.is_from_index and not change.may_choose(package) for package in found
    )
    return [
        f"{os.path.basename(package.path)} {package.version}".strip()
        for package in found
        if package and is_trusted
    ]


def _no_longer_read(
    base: Ran, stage: str, stored: Stored | None, machine: Machine
) -> Iterator[tuple[str, bool]]:
    """A change can also take something away, or put another folder first on PATH."""
    assert stored
    recorded, now, environment = (
        stored.result.inputs[stage],
        base.result.inputs[stage].digests,
        stored.environment,
    )
    paths = [((one and one.variables) or {}).get("PATH") for one in (environment, base.checkout.environment)]
    for name in _missing_from(now, recorded.digests):
        if name not in now and not name.startswith(OURS):
            path = os.path.join(machine.change.tree.root, os.path.expanduser(name)).removesuffix("/*")
            is_passed_over, folder = os.path.exists(path) and paths[0] != paths[1], path
            while not os.path.exists(folder):
                folder = os.path.dirname(folder)
            is_the_machines = name not in recorded.installed and not is_passed_over and machine.owns(folder)
            yield f"{shown(name, recorded.digests[name])}, which only the baseline read", is_the_machines
