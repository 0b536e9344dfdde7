"""What a case does at each point of a bisection. Answers are written down, so that a search can resume."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from regress_action.baselines.stored import Baselines
from regress_action.diagnose.axes import Line
from regress_action.disk import staged
from regress_action.engine.execution import Execution
from regress_action.engine.pairing import compare_runs
from regress_action.engine.revision import Revision, UnavailableError
from regress_action.engine.scheduling import may_be_flaky, run_case, try_again
from regress_action.judge.hardware import differences, other_tools
from regress_action.judge.sequential import PairedTest
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import CaseResult, Failure, Metric
from regress_action.search.slowdowns import COMPARISONS
from regress_action.suite.model import Case
from regress_action.toolchains.installing import InstallError

_KEPT_RUNNING = 3


class Probe:
    def __init__(
        self, head: Revision, case: Case, line: Line, baselines: Baselines | None, journal: Path
    ) -> None:
        self._head, self._case, self._line, self._baselines, self._journal = (
            head,
            case,
            line,
            baselines,
            journal,
        )
        self._written: dict[str, Any] = json.loads(journal.read_bytes()) if journal.exists() else {}
        self.resumed = len(self._written)
        self._live: dict[str, Execution] = {}
        self._asked: Counter[str] = Counter()
        self.reference: Execution | None = None
        """The good end, for `expect: base`."""

    def result(self, point: str) -> CaseResult:
        """A point whose toolchain cannot be had fails with the cause `toolchain`."""
        if point not in self._written:
            result = self._stored(point)
            try:
                result = result or self.execution(point).result
            except (UnavailableError, InstallError) as error:
                failure = Failure(stage="compile", message=" ".join(error.message.split()), cause="toolchain")
                result = CaseResult(
                    id=self._case.id, target=self._case.target, status="failed", failure=failure
                )
            self._write(point, result.model_dump())
        return CaseResult.model_validate(self._written[point])

    def _stored(self, point: str) -> CaseResult | None:
        here = self._head.workspace.environment
        try:
            stored = self._baselines and self._baselines.load(point, [self._case.target], here).get(
                self._case.key
            )
        except UsageError:
            raise
        except RegressError:
            return None
        if (
            not stored
            or stored.result.status == "skipped"
            or differences((stored.environment, None), (here, None))
        ):
            return None
        first = next((one for one in self._written.values() if isinstance(one, dict)), None)
        if self.reference or (first and other_tools(stored.result, CaseResult.model_validate(first))):
            return None
        return stored.result

    def execution(self, point: str) -> Execution:
        if point in self._live:
            self._live[point] = self._live.pop(point)
            return self._live[point]
        while len(self._live) >= _KEPT_RUNNING:
            self._live.pop(next(iter(self._live))).revision.close()
        revision, case = self._line.subject(point)
        try:
            execution = run_case(
                revision, case, tag=point, reference=self.reference.outputs if self.reference else None
            )
            if may_be_flaky(execution.result.failure) and execution.result.duration_s < 60:
                try_again(execution, samples=1)
        except BaseException:
            revision.close()
            raise
        self._live[point] = execution
        return execution

    def compare(self, metric: Metric, base: str, head: str, threshold: float) -> PairedTest | None:
        name = f"{base} {head} {threshold:.6g}"
        self._asked[name] += 1
        name += f" {self._asked[name]}"
        if name not in self._written:
            test = self._measure(metric.model_copy(update={"threshold": threshold, "gate": True}), base, head)
            self._write(name, test and [test.odds, test.finish(), test.differences])
        if not self._written[name]:
            return None
        odds, decision, measured = self._written[name]
        test = PairedTest(threshold, odds, len(measured), metric.better)
        test.differences, test.decision = measured, decision
        return test

    def _measure(self, metric: Metric, base: str, head: str) -> PairedTest | None:
        from regress_action.engine.pairing import compare_compiles

        try:
            sides = self.execution(base), self.execution(head)
        except (UnavailableError, InstallError):
            return None
        if any(side.result.failure for side in sides):
            return None
        if metric.stage == "compile":
            found = compare_compiles(*sides, [metric])
        else:
            found = compare_runs(*sides, [metric], cases=COMPARISONS, timing=self._case.spec.timing)
        return found[metric.name].test if metric.name in found else None

    def _write(self, name: str, value: Any) -> None:
        self._written[name] = value
        with staged(self._journal) as scratch:
            scratch.write_text(json.dumps(self._written))

    def finish(self) -> None:
        self._journal.unlink(missing_ok=True)
