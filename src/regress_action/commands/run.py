"""`regress run`"""

from regress_action.check.recording import note_result, results_of
from regress_action.commands.base import Options, Outcome, of_results
from regress_action.commands.selecting import selected
from regress_action.engine.revision import Revision
from regress_action.engine.scheduling import run_cases
from regress_action.engine.workspace import Workspace


def main(options: Options) -> Outcome:
    with Workspace(options.environ, options.jobs) as workspace:
        revision = Revision.of_folder(workspace, options.config)
        executions = run_cases(
            revision,
            selected(revision.suite, options),
            asked_targets=options.targets,
            on_result=lambda result: note_result(revision, result),
        )
        results = results_of(revision, executions)
    return of_results(results, int(any(case.failure and not case.failure.expected for case in results.cases)))
