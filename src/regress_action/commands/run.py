"""`regress run`"""

from regress_action.check.recording import results_of
from regress_action.commands.base import Options, Outcome, of_results
from regress_action.commands.selecting import selected
from regress_action.engine.checkout import Checkout
from regress_action.engine.scheduling import run_cases
from regress_action.engine.workspace import Workspace


def main(options: Options) -> Outcome:
    with Workspace(options.environ, options.jobs) as workspace:
        checkout = Checkout.of_folder(workspace, options.config)
        cases = selected(checkout.suite, options)
        runs = run_cases(checkout, cases, asked_targets=options.targets, watch_runs=False)
        results = results_of(checkout, [runs[case.key] for case in cases])
    return of_results(results, int(any(case.failure and not case.failure.expected for case in results.cases)))
