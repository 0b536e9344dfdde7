"""Makes the two sides of `compare REF REF`: any two commits, the second perhaps with other releases."""

import itertools
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.utils import canonicalize_name

from regress_action.check.base import Base
from regress_action.check.earlier import Earlier, suite_before
from regress_action.check.request import Request
from regress_action.diagnose.lending import lend
from regress_action.diagnose.releases import Releases
from regress_action.engine.checkout import Checkout
from regress_action.engine.scheduling import with_needs
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import CaseKey
from regress_action.suite.model import Case, Selection, Suite
from regress_action.suite.renames import renames, with_keys
from regress_action.suite.sharding import Shard
from regress_action.suite.values import did_you_mean
from regress_action.toolchains.requirements import lines_of

_PIN = re.compile(r"\s*([\w.-]+)\s*==?\s*([\w.+!-]+)\s*")


def request_for(
    tree: Checkout, refs: Sequence[str], pins: Sequence[str], selection: Selection, shard: Shard
) -> Request:
    """Each commit has its own suite. A case of today's that is newer than the commit is lent to it.

    Where the other side has that case, it is lent as it is there, since today's may have changed since.
    """
    commits, warnings = [tree.git.resolve(ref) for ref in refs], list[str]()
    first, second = (_own_suite(tree, commit, warnings) for commit in commits)
    gone = _dropped(tree, commits, first.suite, second.suite)
    first = _keyed_like(first, second.suite)
    before, suite = (_with_lent(*sides, tree.suite, gone) for sides in ((first, second), (second, first)))
    cases = shard.take(suite.select(selection))
    base = tree.at(commits[0], before, config=first.config)
    head = tree.at(commits[1], suite, config=second.config)
    _lend_files(tree, [(base, first), (head, second)], [case.key for case in cases])
    everywhere = suite.select(selection.on_any_target)
    for pin in pins:
        if (pinned := _pinned(head, cases, everywhere, pin)) is head:
            warnings.append(f"`--pin {pin}` changes nothing here, as only the cases of other jobs use it.")
        head = pinned
    given = replace(Base.given(head, base), warnings=list(dict.fromkeys(warnings)))
    return Request(head, given, cases, selection, between_commits=True)


def _own_suite(tree: Checkout, commit: str, warnings: list[str]) -> Earlier:
    earlier = None
    try:
        earlier = suite_before(tree, commit)
    except UsageError as error:
        warnings.append(
            f"The suite of {commit[:7]} is not valid, so its cases are lent to it. {error.message}"
        )
    own = earlier or Earlier(tree.config, Suite.empty(tree.config), {})
    return replace(
        own, suite=replace(own.suite, cases=[_tagged(case, tree.suite) for case in own.suite.cases])
    )


def _tagged(case: Case, today: Suite) -> Case:
    """A case has today's name, so it has today's tags too: they may be newer than both commits."""
    now = today.by_key.get(case.key, case)
    return case.changed(tags=list(dict.fromkeys([*case.spec.tags, *now.spec.tags])))


def _dropped(tree: Checkout, commits: list[str], first: Suite, second: Suite) -> set[CaseKey]:
    """Gives today's cases that the second removed or renamed. One that it never had is lent to it."""
    lacking = (first.by_key.keys() & tree.suite.by_key.keys()) - second.by_key.keys()
    if not (lacking and second.cases):
        return set()
    with suppress(RegressError):
        if fork := tree.git.fork_of(commits):
            shared = suite_before(tree, fork)
            return lacking & shared.suite.by_key.keys() if shared else set()
    return lacking


def _keyed_like(own: Earlier, other: Suite) -> Earlier:
    """Today's suite may not know of a rename between the two, and either may be the newer."""
    backward = {old: new for new, old in renames(other, own.suite).items() if old not in own.suite.by_key}
    renamed = backward | renames(own.suite, other)
    return replace(own, suite=with_keys(own.suite, renamed, other)) if renamed else own


def _with_lent(side: Earlier, other: Earlier, today: Suite, without: Collection[CaseKey]) -> Suite:
    # A case's paths hold only in the folder of its suite.
    own, near = side.suite, other.suite if other.config.parent == side.config.parent else today
    lent = [case for case in today.cases if case.key not in own.by_key and case.key not in without]
    return replace(
        own,
        cases=[*own.cases, *(near.by_key.get(case.key, case) for case in lent)],
        toolchains={**today.toolchains, **near.toolchains, **own.toolchains},
        targets={**today.targets, **near.targets, **own.targets},
        secrets=[*own.secrets, *near.secrets, *today.secrets],
    )


def _lend_files(tree: Checkout, sides: Sequence[tuple[Checkout, Earlier]], keys: Sequence[CaseKey]) -> None:
    """Lending may run a case, so a side lends before it borrows, while its tree holds nothing built."""
    loans = [
        (other if case is others.suite.by_key.get(key) else tree, checkout, case)
        for (checkout, own), (other, others) in itertools.permutations(sides)
        for key in keys
        if key not in own.suite.by_key and (case := checkout.suite.by_key.get(key))
    ]
    for lender, checkout, case in sorted(loans, key=lambda loan: loan[0] is tree):
        lend(lender, checkout, case)


def _pinned(head: Checkout, cases: Sequence[Case], everywhere: Sequence[Case], pin: str) -> Checkout:
    """The name is a package's, or else a toolchain's. `everywhere` has the cases of other targets too."""
    if not (parts := _PIN.fullmatch(pin)):
        raise UsageError(f"--pin is `{pin}`.", "Write NAME==VERSION, such as onnxruntime==1.20.1.")
    here, users = (
        {name: case for case in with_needs(some) for name in case.toolchains} for some in (cases, everywhere)
    )
    packages = {
        name: [
            line.package for line in lines_of(head.suite.toolchains[name].pip, head.folder) if line.package
        ]
        for name in users
    }
    package = canonicalize_name(parts[1])
    found = {name: str(package) for name in users if package in packages[name]}
    if not (found := found or {name: "" for name in users if name == parts[1]}):
        known = [*(one for some in packages.values() for one in some), *users]
        raise UsageError(f"No toolchain of these cases has `{parts[1]}`; {did_you_mean(parts[1], known)}")
    for name in (name for name in found if name in here):
        releases = Releases(head, here[name], name, True, found[name])
        head = releases.checkout(releases.resolve(parts[2]))
    return head
