"""The main job: the head against its base, with no silent pass and no false blame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from regress_action.check import identical
from regress_action.check.base_side import BaseSide
from regress_action.check.recording import note_result
from regress_action.engine import provenance
from regress_action.engine.execution import Execution
from regress_action.engine.metrics import metrics_of
from regress_action.engine.revision import Revision, UnavailableError
from regress_action.engine.scheduling import may_be_flaky, measure, on_each_device, run_cases, try_again
from regress_action.git.repository import Repository
from regress_action.judge import accepting, hardware
from regress_action.judge.cases import COSTS, Evidence, judge_case
from regress_action.judge.loosening import loosened
from regress_action.judge.signatures import same_failure
from regress_action.judge.thresholds import effective_threshold
from regress_action.model.errors import RegressError
from regress_action.model.results import CaseKey, CaseResult, Metric
from regress_action.model.verdicts import FAILING, CaseVerdict, Report
from regress_action.readers import Reading
from regress_action.suite.model import Case, Selection


@dataclass
class Check:
    head: Revision
    base: BaseSide
    cases: Sequence[Case]
    selection: Selection
    reports_removed: bool = True
    suspects_only: bool = False
    """For recording: the base runs only to confirm what the stored results suggest."""
    compiled_apart: bool = False
    executions: list[Execution] = field(default_factory=list)
    _evidence: dict[CaseKey, Evidence] = field(default_factory=dict)

    def run(self) -> Report:
        self._run_head()
        live = [
            one
            for one in self.executions
            if not (one.result.failure and one.result.failure.cause == "toolchain")
        ]
        if not self.suspects_only:
            self.base.measure([one.case.key for one in live if self._lacks_baseline(one)])
        self._retry_failures(live)
        self.base.measure([one.case.key for one in live if self._may_be_the_machine(one)], anew=True)
        self._evidence = {
            one.case.key: Evidence(compiled_apart=self.compiled_apart) for one in self.executions
        }
        self._compare_timings(live)
        for execution in live:
            self._confirm_compile_costs(execution)
            self._require_a_real_answer(execution)
        return self._report()

    def _run_head(self) -> None:
        against_base = [
            case.key for case in self.cases if case.spec.run and case.spec.run.reference == "base"
        ]
        self.base.measure([key for key in against_base if key not in self.head.executions])
        for key in against_base:
            if key in self.base.unavailable:
                raise self.base.unavailable[key]
        references = {
            key: base.outputs for key in against_base if (base := self.base.execution(key)) and base.outputs
        }
        self.executions = run_cases(
            self.head,
            self.cases,
            samples=1,
            title="Head",
            asked_targets=self.selection.targets,
            references=references,
            on_result=lambda result: note_result(self.head, result),
        )

    def _lacks_baseline(self, head: Execution) -> bool:
        stored = self.base.stored.get(head.case.key)
        return stored is None or (stored.result.status == "skipped" and head.result.status != "skipped")

    def _retry_failures(self, executions: Sequence[Execution]) -> None:
        for head in executions:
            key = head.case.key
            before = self.base.result(key)
            if before and same_failure(head.result.failure, before.failure):
                continue
            if may_be_flaky(head.result.failure) and not self.suspects_only:
                try_again(head, samples=1)
            if (base := self.base.execution(key)) and may_be_flaky(base.result.failure):
                try_again(base, samples=1)

    def _differences(self, head: Execution, *, with_any_tool: bool = False) -> list[str]:
        stored = self.base.stored.get(head.case.key)
        if not stored:
            return []
        here = self.head.workspace.environment, head.result.device
        found = hardware.differences((stored.environment, stored.result.device), here)
        tools = hardware.other_tools(stored.result, head.result)
        # A tool that the change may have built or chosen is the change's own, and excuses nothing.
        if tools and (with_any_tool or self._tools_are_the_machines):
            found += [f"other {name}" for name in tools]
        return found

    @cached_property
    def _tools_are_the_machines(self) -> bool:
        return provenance.cannot_have_changed_tools(self.base.revision, self.head)

    def _may_be_the_machine(self, head: Execution) -> bool:
        if not self._differences(head):
            return False
        verdict = judge_case(self.base.result(head.case.key), head.result, Evidence(same_hardware=False))
        return verdict.verdict in FAILING

    def _compare_timings(self, executions: Sequence[Execution]) -> None:
        from regress_action.engine.pairing import timed_metrics

        changes = identical.Changes(self.head, self.base.commit)

        def is_settled(head: Execution) -> bool:
            before = self.base.result(head.case.key)
            if not before or before.status != "passed" or not any(m.gate for m in timed_metrics(head)):
                return True
            self._evidence[head.case.key].identical = changes.spare(head, before)
            return self._evidence[head.case.key].identical or (
                self.suspects_only and not self._is_suspect(head)
            )

        open_ = [head for head in executions if head.passed and not is_settled(head)]
        paired = [head for head in open_ if head.case.spec.timing.mode == "paired"]
        self.base.measure([head.case.key for head in paired if self._differences(head)], anew=True)
        self.base.measure([head.case.key for head in paired])
        for head in open_:
            if (base := self.base.execution(head.case.key)) and may_be_flaky(base.result.failure):
                try_again(base, samples=1)
        on_each_device(self._time, [head for head in open_ if not is_settled(head)])

    def _is_suspect(self, head: Execution) -> bool:
        rows = judge_case(self.base.result(head.case.key), head.result).metrics
        return any(row.gate and row.method == "unpaired" and row.leans_worse for row in rows)

    def _time(self, head: Execution) -> None:
        from regress_action.engine.pairing import compare_runs, timed_metrics

        key = head.case.key
        base = self.base.execution(key)
        if not (base and base.passed and base.timed):
            if len(head.samples) < head.case.spec.timing.samples:
                measure(head, None)
            return
        # Counted over the suite, so that the bound on false alarms holds for a fleet's merged report.
        everywhere = Selection(self.selection.patterns)
        timed_cases = sum(
            bool(case.spec.run) and everywhere.takes(case.key) for case in self.head.suite.cases
        )
        for _ in range(2):
            self._evidence[key].paired = compare_runs(base, head, timed_metrics(head), cases=timed_cases)
            failed = [side for side in (base, head) if side.result.failure and not side.result.flaky]
            for side in failed:
                try_again(side, samples=1)
            if not (failed and base.passed and head.passed):
                return

    def _confirm_compile_costs(self, head: Execution) -> None:
        key = head.case.key
        before = self.base.result(key)
        if not before or before.failure or head.result.failure or self.compiled_apart:
            return
        suspects = [metric for name in COSTS if (metric := _suspect_cost(head, before, name))]
        if not suspects:
            return
        from regress_action.engine.pairing import compare_compiles

        self.base.measure([key])
        if base := self.base.execution(key):
            try:
                self._evidence[key].paired |= compare_compiles(base, head, suspects)
            except UnavailableError as error:
                self.base.do_without([key], error)
                return
            head.result.metrics += [metric for metric in suspects if not head.result.metric(metric.name)]

    def _require_a_real_answer(self, head: Execution) -> None:
        case, result, before = head.case, head.result, self.base.result(head.case.key)
        ran_on_base = before and before.device and before.status != "skipped"
        if result.status == "skipped" and case.target in self.selection.targets and ran_on_base:
            raise RegressError(
                f"{case.label} ran on the base but cannot run here: {result.skip_reason}",
                "This is the runner's fault, not the change's. Repair its device, and run the job again.",
            )
        failure = result.failure
        is_shared = before and same_failure(failure, before.failure)
        if failure and is_shared and failure.cause == "missing" and not failure.expected:
            raise RegressError(
                f"{case.label} cannot run here, on the base or the head: {failure.message}",
                "Install the tool or declare it under `toolchains`, or correct the path.",
            )

    def _verdict(self, head: Execution) -> CaseVerdict:
        key = head.case.key
        evidence, stored, before = self._evidence[key], self.base.stored.get(key), self.base.result(key)
        if stored and before is stored.result:
            here = self.head.workspace.environment, head.result.device
            evidence.same_hardware = hardware.same_hardware((stored.environment, before.device), here)
        verdict = judge_case(before, head.result, evidence)
        verdict.place = f"{self.head.config}:{head.case.place.rpartition(':')[2]}"
        if evidence.identical:
            verdict.notes.append(identical.NOTE)
        if error := self.base.unavailable.get(key):
            verdict.notes.append(f"Judged by stored results alone. {error.message}")
        if base_case := self.base.case(key):
            verdict.warnings += loosened(base_case, head.case)
        return verdict

    def _removed(self) -> list[CaseVerdict]:
        suite = self.head.suite
        return [
            CaseVerdict(id=case.id, target=case.target, verdict="removed")
            for case in self.base.revision.suite.cases
            if self.reports_removed
            and case.key not in suite.by_key
            and (
                self.selection if case.target in suite.targets else Selection(self.selection.patterns)
            ).takes(case.key)
        ]

    def _report(self) -> Report:
        workspace, git = self.head.workspace, self.head.git
        runners = [hardware.describe(workspace.environment)]
        for head in self.executions:
            device, before = head.result.device, self.base.result(head.case.key)
            runners += [hardware.describe_device(device)] if device and device.kind != "cpu" else []
            names = dict.fromkeys(filter(None, (before and before.toolchain, head.result.toolchain)))
            runners += [" → ".join(map(str, names))] if names else []
            if differences := self._differences(head, with_any_tool=True):
                runners.append(f"Differs from the baseline's runner: {'; '.join(differences)}")
        return Report(
            base=git.describe(self.base.commit),
            head=git.describe(str(self.head.commit)),
            cases=[*map(self._verdict, self.executions), *self._removed()],
            warnings=self.base.warnings,
            runners=list(dict.fromkeys([*runners, *workspace.devices.warnings])),
        )


def accept(report: Report, git: Repository, descriptions: Callable[[Sequence[str]], list[str]]) -> None:
    if not (report.base and report.fails()):
        return
    base = report.base.id
    texts = [*git.messages(base), *descriptions(git.first_parents("HEAD", f"^{base}"))]
    acceptances, warnings = accepting.read_acceptances(texts)
    report.warnings += warnings
    for case in report.cases:
        accepting.accept(case, acceptances)


def _suspect_cost(head: Execution, base: CaseResult, name: str) -> Metric | None:
    """The head's cost of compiling, where it is a threshold away from the base's."""
    own, has_run = head.result.metric(name), head.case.spec.run and (head.timed or head.passed)
    if name == "peak_rss_bytes" and has_run and (own is None or own.stage == "run"):
        return None
    before, after = (
        metric.value
        if (metric := side.metric(name)) and metric.stage == "compile"
        else side.cached_costs.get(name)
        for side in (base, head.result)
    )
    if not before or not after or (head.result.compile_key and head.result.compile_key == base.compile_key):
        return None
    reading = Reading(name, after, "s" if name == "compile_s" else "B", "lower")
    (metric,) = metrics_of(head.case, "compile", [{name: reading}])
    threshold = effective_threshold(metric.model_copy(update={"value": min(before, after)}))
    return metric if metric.gate and max(before, after) > min(before, after) * (1 + threshold) else None
