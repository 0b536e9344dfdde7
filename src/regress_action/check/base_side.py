"""The base of a check: what is stored for it, and measuring it here where that is not enough."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from regress_action import progress
from regress_action.baselines.stored import Baselines, Stored
from regress_action.cache.entries import key_of
from regress_action.engine import compiling
from regress_action.engine.execution import Execution
from regress_action.engine.revision import Revision, UnavailableError
from regress_action.engine.scheduling import run_cases
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import CaseKey, CaseResult, NewerFormatError
from regress_action.suite.model import Case, Suite


class BaseSide:
    def __init__(self, head: Revision, commit: str, baselines: Baselines, targets: set[str]) -> None:
        self.commit, self._baselines = commit, baselines
        self.warnings: list[str] = []
        self.unavailable: dict[CaseKey, RegressError] = {}
        self._given_up: set[tuple[CaseKey, bool]] = set()
        """With whether it was anew: one that cannot be compiled may still run from kept outputs."""
        self._anew = False
        self.revision = head.at(commit, self._suite(head))
        self.revision.is_base = True
        self.stored: dict[CaseKey, Stored] = {}
        try:
            self.stored = baselines.load(commit, targets, head.workspace.environment)
        except (NewerFormatError, UsageError):
            raise
        except RegressError as error:
            self.warnings.append(f"The baseline could not be read, so the base was measured. {error.message}")
            progress.warn(self.warnings[-1])
        else:
            self.revision.kept = lambda label, folder: baselines.restore(commit, label, folder)
            self.revision.supplied = self._compiled_before

    def _suite(self, head: Revision) -> Suite:
        try:
            suite = head.suite_at(self.commit)
        except UsageError as error:
            self.warnings.append(f"The base's suite is not valid, so every case is new. {error.message}")
            suite = None
        return suite or Suite(str(head.config), {}, {}, [])

    def _compiled_before(self, case: Case) -> Path | None:
        cache, stored = self.revision.workspace.cache, self.stored.get(case.key)
        if self._anew or not stored or stored.result.failure:
            return None
        if stored.result.compile_key.isalnum() and (
            entry := cache.find(compiling.AREA, stored.result.compile_key)
        ):
            return entry
        entry = self.revision.workspace.work / f"kept-{key_of(case.key)}"
        label = self._baselines.output_label(case.key)
        with self.revision.lock:
            return entry if case.spec.keep and (entry.exists() or self.revision.kept(label, entry)) else None

    def case(self, key: CaseKey) -> Case | None:
        return self.revision.suite.by_key.get(key)

    def execution(self, key: CaseKey) -> Execution | None:
        return self.revision.executions.get(key)

    def measure(self, keys: Sequence[CaseKey], *, anew: bool = False) -> None:
        """Raises UnavailableError for a case that has no stored result to fall back on."""
        cases = [
            case
            for key in keys
            if (case := self.case(key)) and not self.execution(key) and (key, anew) not in self._given_up
        ]
        if not cases:
            return
        progress.say(f"Measuring the base, {self.commit[:7]}")
        self._anew = anew
        try:
            self._run(cases)
        finally:
            self._anew = False

    def _run(self, cases: Sequence[Case]) -> None:
        try:
            run_cases(self.revision, cases, samples=1, title="Base")
        except UnavailableError as error:
            if len(cases) > 1:
                for case in cases:
                    self._run([case])
            elif cases[0].key in self.stored:
                self.do_without([cases[0].key], error)
            else:
                raise
        else:
            for case in cases:
                self.unavailable.pop(case.key, None)

    def do_without(self, keys: Iterable[CaseKey], reason: RegressError) -> None:
        """They are judged by their stored results."""
        for key in keys:
            self.unavailable[key] = reason
            self._given_up |= {(key, True), (key, self._anew)}

    def result(self, key: CaseKey) -> CaseResult | None:
        """What was measured here, unless only the stored one could run."""
        execution, stored = self.execution(key), self.stored.get(key)
        if execution and not (
            stored and stored.result.status == "passed" and execution.result.status == "skipped"
        ):
            return execution.result
        return stored.result if stored else None
