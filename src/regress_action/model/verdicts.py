"""The report: what `check` and `compare` print as JSON, and what a fleet's jobs hand to the collector."""

from collections.abc import Collection, Iterable
from typing import Literal, get_args

from pydantic import computed_field

from regress_action.model.results import FORMAT, CaseKey, Commit, Document, Failure, Record
from regress_action.model.units import Better

Verdict = Literal[
    "broken",
    "regressed",
    "inconclusive",
    "accepted",
    "still-broken",
    "removed",
    "skipped",
    "new",
    "fixed",
    "improved",
    "unchanged",
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Worst first."""
FAILING: tuple[Verdict, ...] = ("broken", "regressed")
# A case shows only its worst verdict, so `fail-on` looks for these among its metrics too.
_CONCERNS = "broken", "regressed", "inconclusive", "accepted"

Method = Literal["exact", "paired", "identical", "unpaired", "unjudged"]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index, default="unchanged")


class Growth(Record):
    part: str
    base: float
    head: float


class MetricVerdict(Record):
    name: str
    unit: str = ""
    better: Better | None = None
    base: float | None
    head: float | None
    change: float | None = None
    verdict: Verdict
    gate: bool = True
    threshold: float = 0.0
    method: Method = "exact"
    interval: tuple[float, float] | None = None
    pairs: int = 0
    note: str = ""
    grew: tuple[Growth, ...] = ()

    @property
    def leans_worse(self) -> bool:
        if self.base is None or self.head is None or self.method == "unjudged":
            return False
        worse_by = (self.head - self.base) * (-1 if self.better == "higher" else 1)
        return worse_by > self.threshold * abs(self.base)


class Explanation(Record):
    culprit_flags: list[str] = []
    """Removing any one of these cures it."""
    culprit_sets: list[list[str]] = []
    """Where no single flag does: removing all of one of these cures it."""
    minimal_flags: list[str] = []
    parts: list[str] = []
    part_count: int = 0
    reproducer: str | None = None
    command: str = ""
    toolchain: str = ""
    compiles: int = 0
    flags_searched: bool = False
    notes: list[str] = []


class CaseVerdict(Record):
    id: str
    target: str = "host"
    verdict: Verdict
    base_status: Literal["passed", "failed", "skipped"] | None = None
    failure: Failure | None = None
    flaky: Failure | None = None
    skip_reason: str = ""
    metrics: list[MetricVerdict] = []
    accepted: str = ""
    """Why its failure is accepted."""
    notes: list[str] = []
    warnings: list[str] = []
    """What a reviewer should see, such as a threshold that was loosened."""
    advice: list[str] = []
    """Why its base could not settle it, and what would. Unlike a note, it is shown unfolded."""
    changed_inputs: list[str] = []
    """The files, tools and settings that it took, and that differ from the base's."""
    explanation: Explanation | None = None
    place: str = ""
    """`FILE:LINE` of the case in the suite, from the root of the repository."""

    @property
    def key(self) -> CaseKey:
        return self.id, self.target

    def settle(self) -> None:
        """Takes the verdict from its metrics, for a case that did not fail."""
        judged: list[Verdict] = [
            m.verdict for m in self.metrics if m.gate and m.verdict not in ("new", "skipped")
        ]
        if self.skip_reason:
            judged = ["skipped", *(verdict for verdict in judged if verdict != "inconclusive")]
        elif self.base_status == "skipped":
            judged.append("new")
        self.verdict = worst([*judged, "inconclusive" if self.flaky else "unchanged"])


class Part(Record):
    """Which of a fleet's jobs made a report."""

    targets: list[str] = []
    shard: int = 1
    shards: int = 1
    fleet: dict[str, int] = {}
    """How many jobs each target has in all."""


class Report(Document):
    format: int = FORMAT
    base: Commit | None = None
    base_name: str = ""
    head: Commit | None = None
    cases: list[CaseVerdict]
    missing: list[str] = []
    """Jobs that gave no report, or could not do their work."""
    warnings: list[str] = []
    runners: list[str] = []
    part: Part | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return "broken" if self.missing else worst(case.verdict for case in self.cases)

    def fails(self, failing: Collection[str] = FAILING) -> bool:
        return bool(self.missing) or any(
            case.verdict in failing
            or any(m.gate and m.verdict in failing for m in case.metrics if m.verdict in _CONCERNS)
            for case in self.cases
        )
