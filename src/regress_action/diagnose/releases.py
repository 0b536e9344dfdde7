"""A case of the current suite at another commit, or with another release of its toolchain."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from packaging.version import InvalidVersion, Version

from regress_action.cache.digests import files_under
from regress_action.engine.revision import Revision
from regress_action.model.errors import UsageError
from regress_action.suite.model import Case
from regress_action.suite.values import did_you_mean
from regress_action.toolchains import installing


def at_commit(head: Revision, case: Case, commit: str) -> tuple[Revision, Case]:
    """The commit's own case where it has one. Otherwise ours, with the files that the commit lacks."""
    try:
        suite = head.suite_at(commit)
    except UsageError:
        suite = None
    if suite and case.key in suite.by_key:
        return head.at(commit, suite), suite.by_key[case.key]
    toolchains = {**head.suite.toolchains, **(suite.toolchains if suite else {})}
    revision = head.at(commit, replace(head.suite, toolchains=toolchains))
    for name in set(_lacking(head, revision, case)):
        (revision.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(head.folder / name, revision.folder / name)
    return revision, case


def _lacking(head: Revision, revision: Revision, case: Case) -> Iterator[str]:
    """A folder or a glob is lent only where the commit has none of it: a new file may be the culprit."""
    for needed in case.needs:
        yield from _lacking(head, revision, needed)
    for text in _texts(case.spec.model_dump()):
        text = re.sub(r"\$\{?(\w+)\}?", lambda found: case.variables.get(found[1], found[0]), text)
        for word in {text, *re.split(r"[\s;|&<>()\"'=,@]+", text)} - {""}:
            if len(word) > 255 or word.startswith("/") or _matches(revision, word):
                continue
            for source in (head.folder / name for name in _matches(head, word)):
                if source.resolve().is_relative_to(head.root) and not head.git.ignores(source):
                    files = [file for file in files_under(source) if file.is_file()]
                    yield from (os.path.relpath(file, head.folder) for file in files)


def _matches(revision: Revision, word: str) -> list[str]:
    return (
        [word]
        if (revision.folder / word).exists()
        else glob.glob(word, root_dir=revision.folder, recursive=True)
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


class Releases:
    """The releases of a toolchain's first package. Packages that are released with it move with it."""

    def __init__(self, head: Revision, case: Case, name: str, pre: bool) -> None:
        if name not in head.suite.toolchains:
            raise UsageError(f"There is no toolchain `{name}`; {did_you_mean(name, head.suite.toolchains)}")
        if name not in (case.spec.toolchain, case.spec.run_toolchain):
            raise UsageError(
                f"{case.label} does not use the toolchain `{name}`.", "Name the one that it uses."
            )
        self._head, self._name, self._spec = head, name, head.suite.toolchains[name]
        named = [found for found in map(installing.requirement, self._spec.pip) if found]
        if not named:
            raise UsageError(
                f"The toolchain `{name}` has no `pip`, so no releases.", "Bisect commits instead."
            )
        self._main = named[0]
        self._of = cache(lambda package: installing.releases(head.workspace, self._spec, package, pre))
        self.all = [str(version) for version in self._of(self._main.name)]

    def resolve(self, text: str | None) -> str:
        """None is the pinned release, or else the newest."""
        try:
            version = Version(text or self._pin(self._main) or self.all[-1])
        except InvalidVersion:
            version = None
        for release in self.all:
            if Version(release) == version:
                return release
        raise UsageError(
            f"{self._main.name} has no release {text}.", f"The latest are {', '.join(self.all[-15:])}."
        )

    def revision(self, version: str) -> Revision:
        spec = self._spec.model_copy(
            update={"pip": [self._moved(item, Version(version)) for item in self._spec.pip]}
        )
        suite = self._head.suite
        return self._head.with_suite(replace(suite, toolchains={**suite.toolchains, self._name: spec}))

    def _moved(self, item: str, version: Version) -> str:
        found = installing.requirement(item)
        if found is None or not self._goes_along(found):
            return item
        # A release may have no runtime of its own, and then uses the one before.
        match = max((release for release in self._of(found.name) if release <= version), default=version)
        extras = f"[{','.join(sorted(found.extras))}]" if found.extras else ""
        return f"{found.name}{extras}=={match}"

    def _goes_along(self, other: Any) -> bool:
        names = [installing.name_of(found) for found in (self._main, other)]
        pins = [self._pin(found) for found in (self._main, other)]
        is_family = names[0].partition("-")[0] == names[1].partition("-")[0]
        in_step = all(pins) and pins[0].split(".")[:2] == pins[1].split(".")[:2]
        return (is_family and (in_step or not all(pins))) or (all(pins) and pins[0] == pins[1])

    def _pin(self, found: Any) -> str:
        return next(
            (one.version for one in found.specifier if one.operator == "==" and "*" not in one.version), ""
        )
