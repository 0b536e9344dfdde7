"""Sorts all that the base took here into the machine's drift, and what may be the head's."""

import os
from collections.abc import Iterator
from typing import Literal

from regress_action.baselines.stored import Stored
from regress_action.check import borrowing
from regress_action.check.gaps import gaps_of
from regress_action.check.machine import Machine, arrived_at, system_package_of
from regress_action.engine.outside import Input, real_path
from regress_action.engine.running import Ran
from regress_action.judge import hardware
from regress_action.judge.evidence import BaseRun
from regress_action.judge.inputs import missing_from, other_variables, shown
from regress_action.model.results import OURS

Finding = tuple[Literal["drift", "doubt", "package"], str]


def examined(
    base: Ran, head: Ran, stored: Stored | None, machine: Machine, with_runner: bool = True
) -> BaseRun:
    """Without `with_runner`, the baseline's hardware and variables are another runner's."""
    findings = list(_of_the_job(base, stored if with_runner else None, machine))
    for stage, (reads, _) in base.stages.items():
        findings += [("doubt", f"the server at {server}") for server in reads.servers]
        findings += _of_files(base, stage, stored, machine)
        if stored and not reads.unwatched and (base.has_run or not base.result.failure):
            findings += _no_longer_read(base, stage, stored, machine)
    is_harmless = machine.change.is_only_documents([*base.states, *head.states])
    if is_harmless:
        findings = [("drift", words) for _, words in findings]
    common = borrowing.shared(base, head)
    findings += [("doubt", f"{name}, which both sides write") for name in common]
    findings += [("doubt", f"{name}, which is not in git") for name in borrowing.lacked(base, head)]
    if gaps := gaps_of(base):
        findings += [
            ("doubt", f"{name}, {gaps[name]}") for name in sorted(gaps.keys() - gaps_of(head).keys())
        ]
    drift, doubts, packages = (
        tuple(dict.fromkeys(words for sort, words in findings if sort == wanted))
        for wanted in ("drift", "doubt", "package")
    )
    unwatched = "" if is_harmless else base.unwatched
    return BaseRun(
        base.result, drift=drift, doubts=doubts, unwatched=unwatched, packages=packages, shares=bool(common)
    )


def _of_the_job(base: Ran, stored: Stored | None, machine: Machine) -> Iterator[Finding]:
    change, environment, before = (
        machine.change,
        base.checkout.environment,
        stored.environment if stored else None,
    )
    if stored:
        settings = stored.setting, (environment, base.result.device)
        yield from (("drift", words) for words in hardware.differences(*settings))
    variables = (
        other_variables(before, environment) if before and before.variables else change.variables_set()
    )
    yield from (
        ("doubt", words) for words in (*borrowing.borrowed(base, change), *change.workflows, *variables)
    )


def _of_files(base: Ran, stage: str, stored: Stored | None, machine: Machine) -> Iterator[Finding]:
    recorded, outside = stored.result.inputs.get(stage) if stored else None, base.stages[stage][1]
    before = recorded.digests if recorded else {}
    for name in missing_from(before, {name: one.digest for name, one in outside.items()}):
        one, words = outside[name], shown(name, before.get(name), outside[name].digest)
        if not all(map(machine.owns, one.paths)):
            packages = None if stored else _trusted_packages(one, machine)
            if packages is None:
                yield "doubt", words
            yield from (("package", package) for package in packages or ())
        elif recorded and (name in before or not recorded.unwatched):
            yield "drift", words
        elif stored and any(arrived_at(path) > stored.recorded_at for path in one.paths):
            yield "drift", words  # The baseline does not list it, so only its time shows that it has changed.


def _trusted_packages(one: Input, machine: Machine) -> list[str] | None:
    """Gives the packages from an index that it came with, or None if the change may have chosen it."""
    if one.is_interpreter_link and machine.owns(real_path(one.paths[0])):
        return []
    names = []
    for package in (one.package or system_package_of(path) for path in one.paths):
        if not package or not package.is_from_index or machine.change.may_choose(package):
            return None
        names.append(f"{os.path.basename(package.path)} {package.version}".strip())
    return names


def _no_longer_read(base: Ran, stage: str, stored: Stored, machine: Machine) -> Iterator[Finding]:
    """A change can also take something away, or put another folder first on PATH."""
    recorded, now = stored.result.inputs.get(stage), base.result.inputs[stage].digests
    if not recorded or recorded.unwatched:
        return
    then, today = (
        (one.variables or {}).get("PATH")
        for one in (stored.environment or base.checkout.environment, base.checkout.environment)
    )
    for name in (
        name for name in missing_from(now, recorded.digests) if name not in now and not name.startswith(OURS)
    ):
        folder = os.path.join(machine.change.tree.root, os.path.expanduser(name)).removesuffix("/*")
        is_passed_over = os.path.exists(folder) and then != today
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        is_the_machines = name not in recorded.installed and not is_passed_over and machine.owns(folder)
        yield (
            "drift" if is_the_machines else "doubt",
            f"{shown(name, recorded.digests[name])}, which only the baseline read",
        )
