"""Lets `repro.sh` fail where only a reader finds the fault, by carrying the readers along."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

from regress_action.engine.steps import Taken
from regress_action.kinds.command.kind import CommandKind, CommandSpec
from regress_action.model.results import CaseResult
from regress_action.readers import READERS
from regress_action.resources import PACKAGE
from regress_action.suite.schema import ReadSpec

_CARRIED = (
    "__init__.py",
    "masking.py",
    "registry.py",
    "model/__init__.py",
    "model/credentials.py",
    "model/text.py",
    "model/units.py",
    "readers/*.py",
)


def reads_of(taken: Taken) -> list[ReadSpec]:
    """Gives the readers of a step's output, but for those of other packages, which cannot go along."""
    job, spec = taken.job, taken.job.case.spec
    if not isinstance(spec, CommandSpec):
        return []
    is_timed = spec.run and taken.step == job.command(spec.run.command)
    reads = CommandKind(job).reads("run" if job.is_run else "compile") if is_timed or not job.is_run else []
    return [read for read in reads if read.regex is not None or read.format in READERS.built_in]


def known_rows(result: CaseResult, followed: Collection[str]) -> list[str]:
    """Gives the rows that fail too, but are not the fault that the script is to show."""
    failing = {row.name: row.failure for row in result.tests if row.failure}
    unexpected = [name for name, failure in failing.items() if not failure.expected]
    counted = followed or ([] if result.own_failure else unexpected or list(failing))
    return [name for name in failing if name not in counted]


def settings_for(taken: Taken, known: Collection[str]) -> str:
    metrics = taken.job.case.spec.metrics
    has_absent = any(one.absent is not None for one in metrics.values())
    reads = [
        {"format": read.format, "regex": read.regex, "may_be_absent": bool(read.regex) and has_absent}
        for read in reads_of(taken)
    ]
    return json.dumps({"reads": reads, "metrics": list(metrics), "known": list(known)})


def carry(folder: Path) -> None:
    for file in (file for pattern in _CARRIED for file in PACKAGE.glob(pattern)):
        target = folder / PACKAGE.name / file.relative_to(PACKAGE)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    shutil.copyfile(Path(__file__).with_name("rereading.py"), folder / "rereading.py")
