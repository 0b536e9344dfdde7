"""Whether a case's run can have changed at all."""

from functools import cached_property
from pathlib import Path

from regress_action.engine.execution import Execution
from regress_action.engine.fingerprints import named_files
from regress_action.engine.provenance import changes_beyond_prose
from regress_action.engine.revision import Revision
from regress_action.model.results import CaseResult

NOTE = "No pairs were taken: its outputs, runtime, inputs and command are byte-identical."
_COMPILED_AHEAD = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".cuh", ".hip", ".mlir", ".ll"}


class Changes:
    def __init__(self, head: Revision, base_commit: str) -> None:
        self._head, self._commit = head, base_commit

    @cached_property
    def _all(self) -> set[Path]:
        return {self._head.root / name for name in self._head.git.changed_since(self._commit)}

    @cached_property
    def _that_matter(self) -> list[Path]:
        new = [self._head.root / name for name in self._head.git.untracked()]
        return changes_beyond_prose(self._head, self._commit) + new

    def spare(self, head: Execution, base: CaseResult) -> bool:
        """A user's command may read any file, so it is spared only where no changed file can reach it."""
        if not head.case.spec.timing.skip_identical or head.result.fingerprint != base.fingerprint:
            return False
        if head.kind.knows_run_inputs():
            return True
        assert head.timed
        step, job = head.timed.step, head.job
        if any(path.resolve() in self._all for path in named_files(job, [step]).values()):
            return False
        programs = job.programs(step)
        runs_own_output = bool(programs) and all(program.is_relative_to(job.out) for program in programs)
        return all(
            runs_own_output and file.suffix in _COMPILED_AHEAD and file in self._head.inputs
            for file in self._that_matter
        )
