"""`regress report`"""

from collections.abc import Sequence
from pathlib import Path

from regress_action.commands.base import Options, Outcome, of_report
from regress_action.judge.merging import merge
from regress_action.model.errors import UsageError
from regress_action.model.results import MAX_BYTES, read
from regress_action.model.verdicts import Report

_MAX_FILES = 600


def main(options: Options, paths: Sequence[Path], junit: Path | None = None) -> Outcome:
    """The files may be a fork's: they are limited in number and size, and links are not followed."""
    files = []
    if not paths and "RUNNER_TEMP" not in options.environ:
        raise UsageError("No report is named.", "Give the files that `regress check --format json` printed.")
    empty = []
    for path in paths or [Path(options.environ["RUNNER_TEMP"], "regress-reports")]:
        found = [path] if path.is_file() or path.suffix == ".json" else sorted(path.rglob("*.json"))
        found = [
            file for file in found if file == path or (file.name != "results.json" and not file.is_symlink())
        ]
        files += found
        empty += [] if found else [f"{path} holds no report"]
    if len(files) > _MAX_FILES or sum(file.stat().st_size for file in files if file.exists()) > MAX_BYTES:
        raise UsageError(
            f"The reports are over the limit of {_MAX_FILES} files or {MAX_BYTES >> 20} MiB in all."
        )
    report = merge([read(Report, file) for file in files])
    report.missing += empty if files else []
    return of_report(report, junit)
