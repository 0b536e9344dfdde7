"""Finds kinds and readers by name: our own, then other packages' entry points."""

import pkgutil
from collections.abc import Mapping
from typing import Generic, TypeVar, cast

Entry = TypeVar("Entry")


class Registry(Generic[Entry]):
    """Entries are `module:name` and are imported on first use, which keeps start-up short."""

    def __init__(self, entry_point_group: str, built_in: Mapping[str, str]) -> None:
        self._group = entry_point_group
        self.built_in = built_in

    def _all(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=self._group)} | dict(self.built_in)

    def names(self) -> list[str]:
        return sorted(self._all())

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self._all()

    def __getitem__(self, name: str) -> Entry:
        return cast(Entry, pkgutil.resolve_name(self.built_in.get(name) or self._all()[name]))
