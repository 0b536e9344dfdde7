"""A case's `matrix`: its axes, and the points that `exclude` leaves."""

import itertools
import math
import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from regress_action.model.errors import UsageError
from regress_action.suite.document import Document, Place
from regress_action.suite.folder import Folder
from regress_action.suite.schema import Flags
from regress_action.suite.validating import validated
from regress_action.suite.values import Many, Spec, VariableName, did_you_mean, split_words


class _Axes(Spec):
    matrix: dict[VariableName, Many[str]] = Field({})


class _FlagSets(Spec):
    matrix: dict[VariableName, dict[str, Flags]] = Field({})


class _Exclusions(Spec):
    exclude: Many[dict[str, Many[str]]] = Field([])


class Matrix:
    def __init__(
        self, written: Any, targets: Collection[str], document: Document, case: Place, folder: Folder
    ) -> None:
        self._document, self._case, self._folder, self._targets = document, case, folder, targets
        if not isinstance(written, dict):
            raise self._error("should map each axis to its values, as in `{size: [64, 256]}`")
        self.globbed = [axis for axis, values in written.items() if _is_glob(values)]
        given = written.get("exclude") or []
        excludes = isinstance(given, dict) or (
            isinstance(given, list) and all(isinstance(one, dict) for one in given)
        )
        self.axes = {
            axis: self._values(axis, values)
            for axis, values in written.items()
            if not (axis == "exclude" and excludes)
        }
        """For each axis, its values and the flags that each adds."""
        self._excluded = self._exclusions(given) if excludes else []
        if not (excludes or folder.is_past):
            self._refuse_rules_as_values()
        self.size = len(targets) * math.prod(map(len, self.axes.values()))

    def points(self) -> Iterator[tuple[dict[str, str], str]]:
        """Gives each with its target."""
        count = 0
        for values, target in itertools.product(itertools.product(*self.axes.values()), self._targets):
            point = dict(zip(self.axes, values, strict=True))
            if not any(self._covers(rule, {"target": target} | point) for rule in self._excluded):
                count += 1
                yield point, target
        if not (count or self._folder.is_past):
            raise self._error("`exclude` leaves no point, so the case would never run")

    def _covers(self, rule: dict[str, list[str]], point: dict[str, str]) -> bool:
        return all(
            any(
                _is_file(point[axis], posixpath.normpath(one)) if axis in self.globbed else point[axis] == one
                for one in values
            )
            for axis, values in rule.items()
        )

    def _error(self, message: str, *inner: str | int) -> UsageError:
        return self._document.error(
            (*self._case, "matrix", *inner), f"cases.{self._case[1]}.matrix: {message}"
        )

    def _values(self, axis: str, values: Any) -> dict[str, list[Any]]:
        if axis in self.globbed:
            for key in (key for key in values if key != "glob"):
                remedy = f"to leave files out, give the matrix `exclude: [{{{axis}: PATTERN}}]`"
                raise self._error(f"`{axis}` has `{key}` beside `glob`; {remedy}", axis, key)
            return self._files(axis, values["glob"])
        if isinstance(values, dict):
            sets = {name: flags or [] for name, flags in values.items()}
            validated(_FlagSets, {"matrix": {axis: sets}}, self._document, self._case)
            found = {name: split_words(flags) for name, flags in sets.items()}
        else:
            listed = self._listed(axis, values)
            if len(set(listed)) < len(listed):
                raise self._error(f"`{axis}` has a value twice")
            try:
                found = {value: split_words(value) if axis == "flags" else [] for value in listed}
            except ValueError as error:
                raise self._error(str(error), axis) from None
        if not found:
            raise self._error(f"`{axis}` has no value, so the case would never run")
        return found

    def _listed(self, axis: str, values: Any) -> list[str]:
        if isinstance(values, list) and any(isinstance(one, dict | list) for one in values):
            forms = "a list of plain values, `{glob: PATTERN}`, or a map of names to flags"
            raise self._error(f"`{axis}` is an axis, so it should be {forms}", axis)
        return validated(_Axes, {"matrix": {axis: values}}, self._document, self._case).matrix[axis]

    def _files(self, axis: str, patterns: Any) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for pattern in self._listed(axis, patterns):
            names = self._folder.glob(posixpath.normpath(pattern))
            if not (names or self._folder.is_past):
                raise self._error(f"`{pattern}` matches no file in the suite's folder", axis)
            found |= {name: [] for name in names}
        return found

    def _exclusions(self, given: Any) -> list[dict[str, list[str]]]:
        rules = validated(_Exclusions, {"exclude": given}, self._document, (*self._case, "matrix")).exclude
        known: dict[str, Collection[str]] = {"target": self._targets, **self.axes}
        for index, rule in enumerate(rules):
            for axis, values in rule.items():
                if axis not in known:
                    problem = f"`exclude` has `{axis}`, which is no axis; {did_you_mean(axis, known)}"
                    raise self._error(problem, "exclude", index)
                # Files come and go, but a listed value that is not there is a slip.
                for value in (one for one in values if one not in known[axis] and axis not in self.globbed):
                    hint = did_you_mean(value, known[axis])
                    raise self._error(f"`{axis}` has no value `{value}` to exclude; {hint}", "exclude", index)
        return rules

    def _refuse_rules_as_values(self) -> None:
        """An axis may be called `exclude`, but a value that speaks of another axis was meant as a rule."""
        for text in self.axes["exclude"]:
            for axis, values in self.axes.items():
                if axis != "exclude" and (text in values or re.match(rf"{axis} *[:=]", text)):
                    remedy = f"write each as `- {{{axis}: VALUE}}`"
                    raise self._error(f"`exclude` has `{text}`, which is no point; {remedy}", "exclude")


def _is_file(path: str, pattern: str) -> bool:
    return path == pattern or fnmatchcase(path, pattern)


def _is_glob(values: Any) -> bool:
    """A set of flags may be called `glob` too."""
    patterns = values.get("glob") if isinstance(values, dict) else None
    return bool(patterns) and not str(patterns[0] if isinstance(patterns, list) else patterns).startswith("-")
