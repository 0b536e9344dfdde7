"""`regress tune`"""

from pathlib import Path

from regress_action.commands.base import Options, Outcome
from regress_action.engine.checkout import Checkout
from regress_action.engine.workspace import Workspace
from regress_action.model.errors import RegressError, UsageError
from regress_action.tuning.operation import Request, tune
from regress_action.tuning.search import Budget

DEFAULT_TRIALS = 60


def main(
    options: Options,
    case: str,
    trials: int | None,
    time: float | None,
    seed: int,
    sampler: str,
    out: Path | None,
    apply: bool,
    restart: bool,
) -> Outcome:
    if time == 0:
        raise UsageError("--time 0 leaves no time for a trial.", "Give a duration such as 10m.")
    if out and out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file.", "Give --out a folder.")
    budget = Budget(DEFAULT_TRIALS if trials is None and time is None else trials, time)
    with Workspace(options.environ) as workspace:
        checkout = Checkout.of_folder(workspace, options.config)
        wanted = checkout.suite.one(case, options.target)
        answer = tune(checkout, wanted, Request(budget, seed, sampler, out, apply, restart))
    return Outcome(
        lambda: answer.rendered("text"),
        lambda: answer.rendered("markdown"),
        lambda: answer.rendered("json"),
        status=RegressError.exit_status if answer.not_applied else 0,
    )
