"""The training data: two tables, and each trial's configuration beside its IR."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from regress_action.kinds.command.loops import PASSES
from regress_action.model.results import Metric
from regress_action.model.text import inert
from regress_action.tuning.loops import read_applied, read_loops
from regress_action.tuning.trials import Trial

_OUTCOME = ["status", "runtime", "untuned_runtime", "speedup", "same_as"]
_PLACE = ["file", "function", "line", "column"]
_FEATURES = ["depth", "trip_count", "instructions", "loads", "stores", "calls", "innermost", "vectorizable"]


def folder_of(out: Path, number: int) -> Path:
    return out / "trials" / f"{number:04}"


def write(out: Path, trials: Sequence[Trial], metric: Metric) -> None:
    header = ["trial", *_OUTCOME, "metric", "unit", "flags", "hints", "binary", "seconds", "message"]
    _write_table(out / "trials.csv", header, (_trial_row(trial, metric) for trial in trials))
    if read_loops(folder_of(out, 0)):
        applied = [f"applied_{name}" for name in PASSES]
        header = ["trial", "loop", *_PLACE, *_FEATURES, *PASSES, *applied, "status", "speedup"]
        _write_table(out / "loops.csv", header, (row for trial in trials for row in _loop_rows(out, trial)))
    for trial in trials:
        configuration, folder = trial.configuration, folder_of(out, trial.number)
        content = {
            "format": 1,
            "flags": configuration.added_flags,
            **configuration.model_dump(exclude={"flags"}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "configuration.json").write_text(json.dumps(content, indent=2) + "\n")


def _trial_row(trial: Trial, metric: Metric) -> list[object]:
    return [
        trial.number,
        *(getattr(trial, name) for name in _OUTCOME),
        metric.name,
        metric.unit,
        json.dumps(trial.configuration.added_flags),
        sum(map(len, trial.configuration.loops.values())),
        trial.binary,
        round(trial.seconds, 3),
        trial.message,
    ]


def _loop_rows(out: Path, trial: Trial) -> Iterator[list[object]]:
    """A flag can change what a loop is, so features are the trial's own, but where its build failed."""
    folder = folder_of(out, trial.number)
    applied = read_applied(folder)
    for loop in (trial.binary and read_loops(folder)) or read_loops(folder_of(out, 0)):
        chosen = trial.configuration.loops.get(loop.id, {})
        yield [
            trial.number,
            loop.id,
            *(getattr(loop, name) for name in (*_PLACE, *_FEATURES)),
            *(chosen.get(name, 0) for name in PASSES),
            *(applied.get(loop.id, {}).get(name, 1) if trial.binary else None for name in PASSES),
            trial.status,
            trial.speedup,
        ]


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return re.sub(r"^(?=\s*[-=+@])", "'", inert(cell))
