"""The releases of a toolchain, and the suite with each of them."""

from dataclasses import replace
from functools import cache
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from regress_action.engine.checkout import Checkout
from regress_action.model.errors import UsageError
from regress_action.suite.model import Case
from regress_action.suite.values import did_you_mean
from regress_action.toolchains import installing


class Releases:
    """The releases of a toolchain's first package. Packages that are released with it move with it."""

    def __init__(self, head: Checkout, case: Case, name: str, pre: bool) -> None:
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
        self._of = cache(lambda package: installing.releases(self._spec, package, pre, head.job_environ))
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

    def checkout(self, version: str) -> Checkout:
        spec = self._spec.model_copy(
            update={"pip": [self._moved(item, Version(version)) for item in self._spec.pip]}
        )
        suite = self._head.suite
        return replace(self._head, suite=replace(suite, toolchains={**suite.toolchains, self._name: spec}))

    def _moved(self, item: str, version: Version) -> str:
        found = installing.requirement(item)
        if found is None or not self._goes_along(found):
            return item
        # A release may have no runtime of its own, and then uses the one before.
        match = max((release for release in self._of(found.name) if release <= version), default=version)
        extras = f"[{','.join(sorted(found.extras))}]" if found.extras else ""
        return f"{found.name}{extras}=={match}"

    def _goes_along(self, other: Any) -> bool:
        names = [canonicalize_name(found.name) for found in (self._main, other)]
        pins = [self._pin(found) for found in (self._main, other)]
        is_family = names[0].partition("-")[0] == names[1].partition("-")[0]
        in_step = all(pins) and pins[0].split(".")[:2] == pins[1].split(".")[:2]
        return (is_family and (in_step or not all(pins))) or (all(pins) and pins[0] == pins[1])

    def _pin(self, found: Any) -> str:
        return next(
            (one.version for one in found.specifier if one.operator == "==" and "*" not in one.version), ""
        )
