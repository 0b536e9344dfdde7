"""What action.yml runs: chooses a command by the event, runs it, and tells GitHub."""

import ctypes
import json
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

import click

from regress_action.action.collecting import download_reports
from regress_action.action.context import Context
from regress_action.action.events import Event, command_for, require_safe_to_run
from regress_action.action.inputs import PREFIX, Inputs
from regress_action.action.publishing import Publisher
from regress_action.action.step import Step
from regress_action.commands import cli
from regress_action.commands.base import Options, Outcome, of_report
from regress_action.commands.compare import are_saved
from regress_action.commands.selecting import part_of
from regress_action.engine.environment import UNMERGED
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.verdicts import FAILING, Report
from regress_action.report.escaping import block
from regress_action.suite.values import did_you_mean

_JUDGING = ("check", "report", "compare")
_SEARCHES = ("bisect", "explain", "tune")
_PR_SET_DUMPABLE = 4
_HANDED_BASE = "base"


def main(options: Options) -> Outcome:
    # Otherwise a case could read the token in /proc.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    inputs, step = Inputs.read(options.environ), Step(options.environ)
    environ = {name: value for name, value in options.environ.items() if not name.startswith(PREFIX)}
    path = environ.get("GITHUB_EVENT_PATH")
    event = Event(environ, json.loads(Path(path).read_bytes()) if path else {})
    environ |= {UNMERGED: "true"} if event.is_about_unmerged_code(inputs.command.lower()) else {}
    try:
        status = _Action(inputs, Context(event, Path(inputs.config)), step).run()
    except (RegressError, OSError) as caught:
        error = cli.as_regress_error(caught)
        step.annotate("error", str(error))
        step.summarise(_failure(error))
        status = error.exit_status
    return Outcome(lambda: "", status=status)


def _failure(error: RegressError) -> str:
    return f"### ❌ Could not do the job\n{block(str(error))}"


class _Action:
    def __init__(self, inputs: Inputs, context: Context, step: Step) -> None:
        self._inputs, self._context, self._event, self._step = inputs, context, context.event, step
        self._publisher = Publisher(inputs, context, step)

    def run(self) -> int:
        command = command_for(self._event, self._inputs.command.lower() or "auto")
        if command is None:
            cli.print_result("This push is not to a base branch, so nothing is recorded.")
            return 0
        if command in _JUDGING:
            return self._judge(command)
        if command == "reply":
            from regress_action.action.replying import reply

            return reply(self._inputs, self._context, self._step)
        if command == "unanswered":
            self._publisher.post_answer("### ❌ The run ended with no answer", unless_run_spoke=True)
            return 0
        try:
            return self._do(command)
        except (RegressError, OSError) as caught:
            if command in (*_SEARCHES, "plan"):  # Somebody may be waiting for the answer.
                self._publisher.post_answer(_failure(cli.as_regress_error(caught)))
            raise

    def _do(self, command: str) -> int:
        options, function, arguments = self._parse("record" if command == "nightly" else command)
        if command == "nightly":
            from regress_action.action.nightly import Tracker

            arguments["nightly"] = Tracker(self._context.api, options, self._event.run_url, self._step)
        if command == "doctor" and arguments["pull"] is None:
            place = self._inputs.comment_place
            arguments["pull"] = self._event.pull_number if place is True else place or None
        outcome = function(options, **arguments)
        self._show(outcome, options.format)
        self._step.summarise(outcome.shown("markdown") if outcome.markdown else block(outcome.text()))
        if outcome.report:
            self._step.annotate_report(outcome.report, "warning")
        elif outcome.markdown and command in _SEARCHES:
            self._publisher.post_answer(outcome.markdown())
        return outcome.status

    def _parse(self, command: str) -> tuple[Options, Callable[..., Outcome], dict[str, object]]:
        known = cli.regress.commands
        if command not in known:
            hint = did_you_mean(command, ["auto", "nightly", "reply", "unanswered", *known])
            raise UsageError(f"The input `command` is `{command}`; {hint}")
        parameters = {str(parameter.name) for parameter in known[command].params}
        words = self._inputs.arguments(parameters, self._event.environ)
        options = Options(environ=self._event.environ, descriptions=self._context.descriptions)
        try:
            return cli.parse([command, *words], options)
        except click.ClickException as error:
            raise UsageError(
                f"regress {command}: {error.format_message()}", "Correct the step's inputs."
            ) from None

    def _with_base(self, arguments: dict[str, object]) -> dict[str, object]:
        """A merge queue's base can move between two jobs, so a hand-over carries the one that it is for."""
        if arguments.get("base", "") is not None:
            return arguments
        given, taken = arguments["hand_over"], arguments["take_over"]
        if isinstance(taken, Path) and (taken / _HANDED_BASE).is_file():
            commit, _, name = (taken / _HANDED_BASE).read_text("utf-8").partition(" ")
        elif base := self._context.base():
            commit, name = base
        else:
            return arguments
        if isinstance(given, Path):
            given.mkdir(parents=True, exist_ok=True)
            (given / _HANDED_BASE).write_text(f"{commit} {name}", "utf-8")
        return arguments | {"base": commit, "base_name": name}

    def _collect(self) -> None:
        """An earlier step may have downloaded the reports."""
        temp = self._event.environ.get("RUNNER_TEMP")
        if temp and not (folder := Path(temp, "regress-reports")).exists():
            download_reports(self._context.api, self._event.run[0], folder)

    def _judge(self, command: str) -> int:
        failing: Collection[str] = FAILING
        format, error_status = "text", 0
        try:
            failing = self._inputs.failing
            options, function, arguments = self._parse(command)
            if command == "report" and self._event.name == "workflow_run" and not arguments["paths"]:
                self._collect()
            if command == "compare" and not are_saved(cast(Sequence[str], arguments["sides"])):
                require_safe_to_run(self._event)
            outcome, format = function(options, **self._with_base(arguments)), options.format
        except Exception as caught:
            # Also reported, or the comment would go on showing an earlier run's pass.
            error = cli.as_regress_error(caught)
            outcome, error_status = of_report(self._failed_report(error)), error.exit_status
        report, follows = outcome.report, command == "report" and self._event.name == "workflow_run"
        if report and follows and self._event.measuring_failed and not report.fails(failing):
            report.missing.append("The run failed, though no report of it says why.")
        self._show(outcome, format)
        if not report:
            return outcome.status
        fails = report.fails(failing)
        self._publisher.post_report(report, fails, command)
        # The run that measured is the one that turns red.
        return error_status or int(fails and not follows)

    def _failed_report(self, error: RegressError) -> Report:
        inputs, part = self._inputs, None
        with suppress(UsageError):
            part = part_of(Options(targets=inputs.targets, shard=inputs.shard))
        problem = f"{inputs.title or 'The check'} could not be done. {error.message} {error.remedy}"
        return Report(cases=[], missing=[problem.strip()], part=part)

    def _show(self, outcome: Outcome, format: str) -> None:
        cli.print_result(outcome.shown(format), format)
        folder = Path(tempfile.mkdtemp(prefix="regress-", dir=self._event.environ.get("RUNNER_TEMP")))
        files = {
            "report": outcome.report.model_dump_json if outcome.report else outcome.json,
            "results": outcome.results.model_dump_json if outcome.results else None,
        }
        outputs = outcome.outputs | ({"verdict": outcome.report.verdict} if outcome.report else {})
        for name, make in files.items():
            if make:
                outputs[name] = str(folder / f"{name}.json")
                Path(outputs[name]).write_text(make(), "utf-8")
        self._step.set_outputs(outputs)
