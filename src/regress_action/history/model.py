"""A history. Commits and hardware are listed once, and referred to by their position in those lists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from typing import Literal

from regress_action.model.results import Anchored, Commit
from regress_action.model.units import Better

Status = Literal["passed", "flaky", "failed", "skipped"]


@dataclass(frozen=True)
class Change:
    """A step, whose cause is one of the commits `first` to `last`; or creep, which ran over all of them."""

    kind: Literal["step", "creep"]
    commit: int
    """Where the new level was first measured."""
    first: int
    last: int
    before: float
    after: float

    @property
    def share(self) -> float | None:
        return share(self.before, self.after)


@dataclass(frozen=True)
class Series:
    """One metric of one case on one target. `commits`, `values` and `hardware` have an item a point."""

    case: str
    target: str
    metric: str
    unit: str
    better: Better | None
    exact: bool
    threshold: float
    commits: list[int]
    values: list[float]
    hardware: list[int]
    changes: list[Change]
    anchored: Sequence[tuple[int, Anchored]] = ()
    """Each commit that was timed in pairs against an anchor, with what that gave."""

    @property
    def hardware_changes(self) -> list[int]:
        """The commits that were measured on other hardware than the point before them."""
        switches = zip(self.commits[1:], pairwise(self.hardware), strict=True)
        return [commit for commit, (old, new) in switches if old != new]

    def verdict(self, change: Change) -> Literal["worse", "better", "changed"]:
        if self.better is None:
            return "changed"
        return (
            "worse"
            if self.better == "same" or (change.after > change.before) == (self.better == "lower")
            else "better"
        )


@dataclass(frozen=True)
class Span:
    """Consecutive commits with the same outcome."""

    first: int
    last: int
    status: Status
    message: str
    """It is cut to fit a table."""
    error: str
    """The whole message, and what the tool printed with it, at the commit `last`."""


@dataclass(frozen=True)
class Outcomes:
    """A row of the pass and fail grid. Commits at which the case was not recorded are in no span."""

    case: str
    target: str
    spans: list[Span]
    test: str = ""
    """It is empty for the case as a whole."""
    tests: Sequence["Outcomes"] = ()
    """Those of its tests and benchmarks that have not always passed."""
    removed: bool = False
    """Later commits were recorded without it, and the suite or the case no longer has it."""

    @property
    def failing_since(self) -> int | None:
        """The first failure since the last pass. A skip says nothing either way."""
        since = None
        for span in () if self.removed else self.spans:
            if span.status == "failed":
                since = span.first if since is None else since
            elif span.status != "skipped":
                since = None
        return since


@dataclass(frozen=True)
class History:
    commits: list[Commit]
    """Oldest first. Each `url` is http(s) or empty."""
    hardware: list[str]
    series: list[Series]
    outcomes: list[Outcomes]

    @property
    def grid(self) -> list[Outcomes]:
        """Each case, followed by its tests."""
        return [row for case in self.outcomes for row in (case, *case.tests)]

    @property
    def newest_ratios(self) -> list[tuple[Series, int, Anchored]]:
        """How each metric last stood against its anchor, but for cases and metrics that were removed."""
        last_passes = {
            (row.case, row.target): max((one.last for one in row.spans if one.status == "passed"), default=0)
            for row in self.outcomes
            if not row.removed
        }
        return [
            (series, *series.anchored[-1])
            for series in self.series
            if series.anchored
            and series.commits[-1] >= last_passes.get((series.case, series.target), math.inf)
        ]


def share(before: float, after: float) -> float | None:
    """The relative change; None from a base of 0."""
    ratio = (after - before) / abs(before) if before else math.inf
    return ratio if math.isfinite(ratio) else None


def date_of(commit: Commit) -> str:
    """ISO 8601 in UTC; empty where the date is missing or past any calendar."""
    try:
        moment = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=commit.time)
    except OverflowError:
        return ""
    return moment.isoformat().replace("+00:00", "Z") if commit.time else ""
