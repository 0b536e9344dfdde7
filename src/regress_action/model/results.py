"""The stored format: what `regress run` prints and what a baseline holds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, ValidationError, model_validator

from regress_action.model.changes import PullTexts
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.units import Better, worse_by

FORMAT = 1
MAX_BYTES = 128 * 2**20
OURS = "regress/"
"""This starts the name of an input that regress itself installed, downloaded or brought."""

COSTS = {"compile_s": "s", "peak_rss_bytes": "B"}
"""These are measured of every compile, in these units."""

COMPILE_MEMORY = "compile/peak_rss_bytes"
"""In a case that also runs, the plain name is the run's."""

Stage = Literal["compile", "run", "check"]
Status = Literal["passed", "failed", "skipped"]
CaseKey = tuple[str, str]
AnyValue = TypeVar("AnyValue", bound="Value")


def _fail_fast(schema: Any) -> None:
    """An error for each item of a long list would take a thousand times the file's size in memory."""
    if isinstance(schema, dict) and schema.get("type") in ("list", "tuple", "dict"):
        schema["fail_fast"] = True
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _fail_fast(inner)


class Record(BaseModel):
    """Unknown fields are ignored, so that adding one needs no new format."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        schema = handler(source)
        _fail_fast(schema)
        return schema


class Value(Record):
    """A record that is never changed in place."""

    model_config = ConfigDict(frozen=True)

    def changed(self: AnyValue, **fields: Any) -> AnyValue:
        return self.model_copy(update=fields)


class Named(Protocol):
    @property
    def name(self) -> str: ...


class Metric(Value):
    name: str
    unit: str = ""
    better: Better | None = None
    value: float
    samples: list[float] | None = None
    """One for each process that ran. An exact metric has none."""
    stage: Literal["compile", "run"] = "run"
    threshold: NonNegativeFloat | None = None
    """The share by which it may get worse; None means the default for its sort."""
    floor: NonNegativeFloat | None = None
    """A change that is smaller than this, in its own unit, does not count."""
    limit: float | None = None
    gate: bool = True
    varies: bool = False
    """It should be exact, but its samples differ."""
    alias: str = ""
    short_name: str = ""
    shortfall: bool = False
    """See `Reading` for these three."""
    recent: list[float] = []
    """Its values in the preceding baselines from the same hardware, oldest first."""

    @property
    def exact(self) -> bool:
        return not self.samples

    def is_past_limit(self, value: float) -> bool:
        return self.limit is not None and worse_by(self.limit, value, self.better) > 1e-9 * abs(self.limit)


def row_of(metric: Named) -> str:
    """Gives the test or benchmark that it belongs to, if any."""
    return "" if metric.name == COMPILE_MEMORY else metric.name.rpartition("/")[0]


def rows_of(metrics: Iterable[Named]) -> set[str]:
    """A format with no rows reports a failure under the metric's whole name, so those count too."""
    return {name for metric in metrics for name in (metric.name, row_of(metric))}


class Failure(Value):
    stage: Stage
    message: str
    cause: Literal["error", "crash", "timeout", "killed", "missing", "toolchain"] = "error"
    """`missing`: a tool or file is absent. `toolchain`: the toolchain does not build."""
    frames: list[str] = []
    command: str = ""
    log: str = ""
    """The path of the log, on the machine that ran the case."""
    excerpt: str = ""
    file: str = ""
    """The source file that the error names, from the root of the repository."""
    line: int | None = None
    expected: bool = False
    expected_as: list[str] = []
    """The texts under `expect-failure` that it holds."""
    scope: Literal["case", "result", "rows"] = "case"
    """What it spoils. With a wrong result, or with some rows that fail, the case can still be timed."""
    errors: list[str] | None = None
    """All its distinct errors. It is None where only `message` was recorded."""
    status: int | None = None
    """The exit status that its rows account for."""
    tests: list[str] = []
    """The tests that failed."""
    wrongness: dict[str, float] = {}
    """For each wrong output, its largest `error`, and the `share` of its elements that are wrong."""


class RowResult(Value):
    """One test or benchmark of a case. Its fields mean what those of a case do."""

    name: str
    status: Status
    failure: Failure | None = None
    skip_reason: str = ""
    flaky: Failure | None = None
    failed_runs: int = 0


class Device(Value):
    kind: str
    model: str = ""
    architecture: str = ""
    identity: str = ""
    """Tells this device from its twins, and stays the same across jobs and containers."""
    driver: str = ""
    clocks: str = ""
    """Its clock settings or governor, not a momentary reading."""


class Environment(Value):
    host: str = ""
    system: str = ""
    cpu: Device = Device(kind="cpu")
    cores: int = 0
    system_compiler: str = ""
    variables: dict[str, str] | None = None
    """A digest of each of the job's variables, less secrets and those that differ in every job."""


class Inputs(Value):
    """What one stage of a case read from outside the repository."""

    digests: dict[str, str] = {}
    """They are named by their paths. A package, or a folder with many files, has one for all."""
    installed: list[str] = []
    """These were put there after the checkout, so by the job."""
    unwatched: str = ""
    """Why this is only what its commands name. It is empty where watching saw all."""


class Anchored(Value):
    """A timing, taken in pairs against an older commit's build."""

    metric: str
    commit: str
    name: str = ""
    """The anchor's tag, or its age."""
    change: float
    """0.08 is a value 8% higher than the anchor's."""
    interval: tuple[float, float] | None = None
    pairs: int = 0
    verdict: str
    allowed: float = 0.0
    """The share by which it may be worse, as that much was accepted since the anchor."""


class CaseResult(Value):
    id: str
    target: str = "host"
    status: Status
    failure: Failure | None = None
    skip_reason: str = ""
    flaky: Failure | None = None
    """A failure that came in only some of its runs."""
    failed_runs: int = 0
    """How many those were."""
    runs: int = 1
    tests: list[RowResult] = []
    """A benchmark that passed is known by its metrics alone."""
    metrics: list[Metric] = []
    absent: dict[str, float] = {}
    """What a metric is worth where the tool prints nothing, by its key under `metrics`."""
    facts: dict[str, str] = {}
    breakdowns: dict[str, dict[str, float]] = {}
    """For an exact metric, the share of each file, executable or source location."""
    locations: dict[str, str] = {}
    censuses: dict[str, dict[str, int]] = {}
    """See `Observed` for these two."""
    notes: list[str] = []
    device: Device | None = None
    toolchain: str = ""
    fingerprint: str = ""
    """A digest of all that the run is known to depend on."""
    inputs: dict[str, Inputs] = {}
    """Each stage has its own: `toolchain`, `compile`, `run`, and those of the cases that it needs."""
    output_samples: list[list[float]] = []
    """For `expect: base`, some evenly spaced numbers of each output."""
    compile_key: str = ""
    cached_costs: dict[str, float] = {}
    """The costs of a compile that was cached, or slowed by watching. They only prompt a new look."""
    duration_s: float = 0.0
    gaps: list[str] = []
    """The pointers of Git LFS, and the empty submodules, that it met in place of its files."""
    anchored: list[Anchored] = []
    accepted_by: list[PullTexts] = []
    """A night keeps the pull requests since the anchor that accepted its slowdowns, with only those lines."""
    was: CaseKey | None = None
    """Its id and target in the baseline before, where they differ."""

    @property
    def key(self) -> CaseKey:
        return self.id, self.target

    @property
    def own_failure(self) -> Failure | None:
        """A failure of the case as a whole, and not only of some rows."""
        return self.failure if self.failure and self.failure.scope != "rows" else None

    @property
    def has_run(self) -> bool:
        """Whether it got through its run, so that it can be timed."""
        return self.failure.scope != "case" if self.failure else self.status == "passed"

    @property
    def measures_rows(self) -> bool:
        return any(metric.stage == "run" and row_of(metric) for metric in self.metrics)

    def metric(self, name: str) -> Metric | None:
        return next((metric for metric in self.metrics if metric.name == name), None)

    @model_validator(mode="after")
    def _is_consistent(self) -> "CaseResult":
        if self.status == "failed" and self.failure is None:
            raise ValueError("a failed case needs its `failure`")
        if len({metric.name for metric in self.metrics}) < len(self.metrics):
            raise ValueError("two metrics have the same name")
        return self


class Commit(Record):
    id: str
    time: int = 0
    """The committer's date, in seconds since 1970."""
    subject: str = ""
    url: str = ""


class Document(Record):
    format: int


class Results(Document):
    format: int = FORMAT
    commit: Commit | None = None
    recorded_at: float = 0.0
    environment: Environment | None = None
    cases: list[CaseResult]


AnyDocument = TypeVar("AnyDocument", bound=Document)


def label_of(case_id: str, target: str) -> str:
    return case_id if target == "host" else f"{case_id} on {target}"


def first_problem(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"]))
    return f"{place + ': ' if place else ''}{first['msg'].removeprefix('Value error, ')}"


class NewerFormatError(RegressError):
    pass


def parse(model: type[AnyDocument], data: bytes, origin: str) -> AnyDocument:
    """Read results or a report, or say where they are wrong."""
    remedy = "Give the unchanged output of `regress ... --format json`."
    if len(data) > MAX_BYTES:
        raise UsageError(f"{origin} is larger than the limit of {MAX_BYTES >> 20} MiB.", "Use more shards.")
    try:
        text = data.decode("utf-8-sig")
        version = Document.model_validate_json(text).format
        if version > FORMAT:
            raise NewerFormatError(
                f"{origin} has format {version}, and this release reads up to {FORMAT}.",
                "Please upgrade regress-action.",
            )
        return model.model_validate_json(text)
    except UnicodeDecodeError:
        raise UsageError(f"{origin} is not UTF-8 text.", remedy) from None
    except ValidationError as error:
        raise UsageError(f"{origin}: {first_problem(error)}", remedy) from None


def read(model: type[AnyDocument], path: Path) -> AnyDocument:
    try:
        with path.open("rb") as file:
            return parse(model, file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
