"""Adds causes to a check's report, within a budget."""

import time

from regress_action.check.checking import Check
from regress_action.diagnose import explaining
from regress_action.kinds.base import Kind
from regress_action.model.verdicts import Report
from regress_action.report.words import causes


def diagnose(report: Report, check: Check, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    _explain_failures(report, check, deadline)
    _show_growth(report, check, deadline)


def _explain_failures(report: Report, check: Check, deadline: float) -> None:
    """One case for each cause, each with its share of the time that is left."""
    firsts = [
        group[0]
        for group in causes(report)
        if group[0].failure and group[0].failure.cause not in ("toolchain", "missing")
    ]
    for index, case in enumerate(firsts):
        failed, left = check.head.executions[case.key], deadline - time.monotonic()
        if left > 0 and failed.stepper.trail:
            folder = explaining.reproducer_folder(failed)
            case.explanation = explaining.explain(
                failed, folder, left / (len(firsts) - index), thorough=False
            )


def _show_growth(report: Report, check: Check, deadline: float) -> None:
    for case in report.cases:
        if time.monotonic() > deadline or not any(
            m.verdict == "regressed" and m.method == "exact" for m in case.metrics
        ):
            continue
        head = check.head.executions[case.key]
        # Naming executables is not worth building the base's compiler for.
        toolchain = check.base.revision.suite.toolchains.get(head.case.spec.toolchain or "")
        is_cheap = check.base.execution(case.key) or not (toolchain and toolchain.kept_paths)
        if type(head.kind).size_steps is not Kind.size_steps and is_cheap:
            check.base.measure([case.key], anew=True)
            if (base := check.base.execution(case.key)) and not base.result.failure:
                explaining.show_growth(case, base, head)
