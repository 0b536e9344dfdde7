"""Changes to a case's checks that let more pass. Thresholds are compared with the metrics, in `cases`."""

from regress_action.suite.files import Tolerance
from regress_action.suite.model import Case

_DEFAULT_ATOL = 1e-4


def loosened(base: Case, head: Case) -> list[str]:
    found = []
    old, new = base.spec.run, head.spec.run
    if old and (old.expect or old.reference):
        if not new or not (new.expect or new.reference):
            found.append("its outputs are no longer checked")
        elif _is_looser(old.tolerance, new.tolerance):
            found.append(f"its tolerance is loosened from {_shown(old.tolerance)} to {_shown(new.tolerance)}")
    if base.spec.check and not head.spec.check:
        found.append("its `check` is removed")
    if any(known not in base.expected_failures for known in head.expected_failures):
        found.append("it has a new `expect-failure`")
    if (base.spec.timing.mode, head.spec.timing.mode) == ("paired", "stored"):
        found.append("its timings are no longer paired")
    return found


def _is_looser(old: Tolerance, new: Tolerance) -> bool:
    return any(after > before for before, after in zip(_slack(old), _slack(new), strict=True))


def _slack(tolerance: Tolerance) -> tuple[float, float, float]:
    if tolerance.equal:
        return 0, 0, 0
    turn = 2 if tolerance.cosine is None else 1 - tolerance.cosine
    if tolerance.atol is None and tolerance.rtol is None:
        return _DEFAULT_ATOL if tolerance.cosine is None else float("inf"), 0, turn
    return tolerance.atol or 0, tolerance.rtol or 0, turn


def _shown(tolerance: Tolerance) -> str:
    given = tolerance.model_dump(exclude_defaults=True)
    return (
        ", ".join(name if value is True else f"{name} {value:g}" for name, value in given.items())
        or "the default"
    )
