"""`compile-on`: one runner compiles base and head, and the device's runner takes the outputs over."""

from collections.abc import Callable, Sequence
from pathlib import Path

from regress_action.cache import archives
from regress_action.cache.entries import emptied, key_of
from regress_action.engine.revision import Revision
from regress_action.engine.scheduling import may_be_flaky, run_cases
from regress_action.model.errors import RegressError
from regress_action.suite.model import Case

_ARCHIVE = "handover.tar.gz"


def _entry(top: Path, revision: Revision, case: Case) -> Path:
    return top / f"{'base' if revision.is_base else 'head'}-{revision.commit}" / key_of(case.key)


def hand_over(sides: Sequence[tuple[Revision, Sequence[Case]]], folder: Path) -> None:
    """A failure is handed over too: the device's job reports it with the rest."""
    top = emptied(sides[0][0].workspace.work / "handover")
    for revision, cases in sides:
        run_cases(revision, cases, compile_only=True, title=f"Compiling {str(revision.commit)[:7]}")
        for execution in revision.executions.values():
            if may_be_flaky(execution.result.failure):
                execution.compile()
            execution.job.out.mkdir(parents=True, exist_ok=True)
            execution.compilation.save(
                emptied(_entry(top, revision, execution.case)), execution.result.failure
            )
    folder.mkdir(parents=True, exist_ok=True)
    archives.pack(top, folder / _ARCHIVE)


class Handover:
    def __init__(self, folder: Path, work: Path) -> None:
        self._top = work / "taken-over"
        if not (folder / _ARCHIVE).is_file():
            raise RegressError(
                f"{folder} holds no {_ARCHIVE}.", "See why the job that compiles for this target gave none."
            )
        archives.unpack(folder / _ARCHIVE, self._top, str(folder / _ARCHIVE))

    def supplier(self, revision: Revision) -> Callable[[Case], Path]:
        def supply(case: Case) -> Path:
            entry = _entry(self._top, revision, case)
            if not entry.is_dir():
                raise RegressError(
                    f"{case.label} at {str(revision.commit)[:7]} was not handed over.",
                    "Give both jobs the same commit, base, target and shard.",
                )
            return entry

        return supply
