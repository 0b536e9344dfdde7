"""Runs many cases: compiles in parallel, then one measurement at a time on each device."""

from collections.abc import Callable, Collection, Mapping, Sequence

from regress_action import progress
from regress_action.cache.entries import key_of
from regress_action.devices.base import NoDeviceError
from regress_action.engine.execution import Execution
from regress_action.engine.revision import Revision
from regress_action.kinds.base import TensorFile
from regress_action.model.errors import RegressError
from regress_action.model.results import CaseKey, CaseResult, Failure
from regress_action.process.children import in_parallel
from regress_action.suite.model import Case

UNEXPECTED_PASS = "It passes, but the suite expects it to fail: remove its `expect-failure`."


def run_cases(
    revision: Revision,
    cases: Sequence[Case],
    *,
    samples: int | None = None,
    title: str = "",
    asked_targets: Collection[str] = (),
    compile_only: bool = False,
    references: Mapping[CaseKey, Sequence[TensorFile]] | None = None,
    on_result: Callable[[CaseResult], None] = lambda _: None,
) -> list[Execution]:
    """Also runs the cases that they need. A case runs once at a revision: `revision.executions` holds it."""
    wanted = _with_needs(cases)
    pending = [case for case in wanted if case.key not in revision.executions]
    with progress.bar(title or "Running", 2 * len(pending)) as advance:

        def compile_one(execution: Execution) -> None:
            execution.compile()
            if not _has_run(execution):
                on_result(execution.result)
            advance(1)

        def run_one(execution: Execution) -> None:
            has_run = _has_run(execution)
            if not compile_only:
                measure(execution, samples, asked=execution.case.target in asked_targets)
            if has_run:
                on_result(execution.result)
            advance(1)

        while pending:
            ready = [case for case in pending if all(need.key in revision.executions for need in case.needs)]
            wave = [Execution(revision, case) for case in ready]
            for execution in wave:
                execution.reference = (references or {}).get(execution.case.key)
                if execution.case.target in asked_targets and execution.case.spec.run and not compile_only:
                    _require_device(execution)
            in_parallel(compile_one, wave, revision.workspace.jobs)
            on_each_device(run_one, wave)
            revision.executions |= {execution.case.key: execution for execution in wave}
            pending = [case for case in pending if case.key not in revision.executions]
    return [revision.executions[case.key] for case in cases]


def run_case(
    revision: Revision,
    case: Case,
    *,
    tag: str,
    samples: int | None = 1,
    cached: bool = True,
    reference: Sequence[TensorFile] | None = None,
) -> Execution:
    """Runs a case, or a variant of one, anew. It takes the folders of the last execution with this tag."""
    run_cases(revision, case.needs, samples=1)
    execution = Execution(revision, case, tag)
    execution.reference = reference
    execution.compile(cached)
    measure(execution, samples)
    return execution


def measure(execution: Execution, samples: int | None, asked: bool = False) -> None:
    """The run of a case that has been compiled, under its device's lock."""
    case = execution.case
    if _has_run(execution):
        try:
            with execution.revision.workspace.devices.lease(execution.devices()) as device:
                execution.run(device, samples)
        except NoDeviceError as error:
            execution.skip(f"no {case.target_spec.device} device: {error}")
        if asked and execution.result.status == "skipped" and case.target_spec.device != "cpu":
            raise _gone(case, execution.result.skip_reason)
    if execution.passed and case.expected_failures and UNEXPECTED_PASS not in execution.result.notes:
        execution.result.notes.append(UNEXPECTED_PASS)


def on_each_device(work: Callable[[Execution], None], executions: Sequence[Execution]) -> None:
    """As many at once as there are devices of a sort. One sort after another, as all need the CPU."""
    groups: dict[str, list[Execution]] = {}
    counts: dict[str, int] = {}
    for execution in executions:
        try:
            devices = execution.devices() if execution.case.spec.run else []
        except NoDeviceError:
            devices = []
        key = key_of([found.device.identity for found in devices])
        groups.setdefault(key, []).append(execution)
        counts[key] = len(devices)
    for key, group in groups.items():
        in_parallel(work, group, counts[key])


def may_be_flaky(failure: Failure | None) -> bool:
    if failure is None or failure.expected or failure.cause in ("toolchain", "missing"):
        return False
    return failure.cause in ("timeout", "killed") or failure.stage == "run"


def try_again(execution: Execution, samples: int | None) -> None:
    """Once more, alone. Where that passes, the first failure stays in the result as `flaky`."""
    first = execution.result.failure
    progress.say(f"Trying {execution.case.label} again, alone")
    execution.compile()
    measure(execution, samples)
    if execution.passed:
        execution.result.flaky = first
        for other in list(execution.revision.executions.values()):
            if other.result.failure and any(need.key == execution.case.key for need in other.case.needs):
                try_again(other, samples)


def _has_run(execution: Execution) -> bool:
    return execution.passed and bool(execution.case.spec.run or execution.case.spec.check)


def _with_needs(cases: Sequence[Case]) -> list[Case]:
    found: dict[CaseKey, Case] = {}
    for case in cases:
        if case.key not in found:
            found |= {need.key: need for need in _with_needs(case.needs)} | {case.key: case}
    return list(found.values())


def _require_device(execution: Execution) -> None:
    try:
        execution.devices()
    except NoDeviceError as error:
        raise _gone(execution.case, str(error)) from None


def _gone(case: Case, reason: str) -> RegressError:
    return RegressError(
        f"The target `{case.target}` was asked for, but it has no {case.target_spec.device} device: {reason}",
        "This is the runner's fault, not the change's. Repair its device or driver, and run the job again.",
    )
