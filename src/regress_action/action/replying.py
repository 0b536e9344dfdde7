"""Does what a comment on a pull request asks, through the API alone, and tells the commenter."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

import click

from regress_action.action.context import Context
from regress_action.action.inputs import Inputs
from regress_action.action.slash_commands import FORMS, Bisect, Command, Mistyped, commands_in
from regress_action.action.step import Step
from regress_action.commands.cli import as_regress_error, print_result
from regress_action.github import comment
from regress_action.github.api import Pull
from regress_action.github.retry import NotFoundError, RejectedError
from regress_action.github.run_api import NoRerunError, WorkflowRun
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.keys import key_of
from regress_action.report.escaping import block, code, link, plain

# With `run-name` in a workflow, its runs have that name, and only the file tells them.
_USUAL_CHECKS = "regress", "regress-check.yml", "regress-fleet.yml"


@dataclass(frozen=True)
class _Workflows:
    checks: Sequence[str]
    bisect: str


@click.command(add_help_option=False)
@click.option("--check", "checks", multiple=True, default=_USUAL_CHECKS)
@click.option("--bisect", default="regress-bisect.yml")
def _workflows(checks: Sequence[str], bisect: str) -> _Workflows:
    return _Workflows(
        [name.removeprefix(".github/workflows/") for name in checks], PurePosixPath(bisect).name
    )


def reply(inputs: Inputs, context: Context, step: Step) -> int:
    """A refusal is an answer like any other. Only a job that could not do its work fails."""
    event = context.event
    if event.name != "issue_comment":
        raise UsageError("`reply` needs the event `issue_comment`.", "Use the comment workflow.")
    is_new = event.get("action") == "created" and event.get("comment", "user", "type") != "Bot"
    commands = commands_in(event.get("comment", "body")) if is_new else []
    if not commands:
        print_result("This is no new `/regress` command from a person, so there is nothing to do.")
        return 0
    asked, answers, status = _Asked(inputs, context), [], 0
    for command in commands:
        try:
            answers.append(asked.answer(command))
        except Exception as caught:
            error = as_regress_error(caught)
            step.annotate("error", str(error))
            answers.append(f"That could not be done.\n\n{block(str(error))}")
            status = error.exit_status
    text = f"@{asked.login} " + "\n\n".join(dict.fromkeys(answers))
    step.summarise(text)
    comment.keep(context.api, asked.number, key_of(event.get("comment", "id"))[:16], event.run, text)
    return status


class _Asked:
    """What one comment asks for. Each answer is Markdown."""

    def __init__(self, inputs: Inputs, context: Context) -> None:
        self._inputs, self._api, self._event = inputs, context.api, context.event
        self.login = self._event.get("comment", "user", "login")
        self.number = int(self._event.get("issue", "number"))

    def answer(self, command: Command) -> str:
        if not self._may_write:
            return "Nothing was started: `/regress` is for people with write access to this repository."
        if isinstance(command, Mistyped):
            return f"Nothing was started. {plain(command.problem)} The commands are:\n\n{block(FORMS)}"
        if "pull_request" not in self._event.payload["issue"]:
            return "Nothing was started: `/regress` works only on a pull request."
        if not self._pull.open:
            return "Nothing was started: this pull request is closed."
        # The event does not name the commit that the commenter saw, but each push starts a check.
        if any(run.created_at >= self._event.get("comment", "created_at") for run in self._checks):
            return (
                f"Nothing was started: the check of {self._head} began after your comment, so there may "
                "have been a push that you have not seen. Look at it, and ask again."
            )
        return self._bisect(command) if isinstance(command, Bisect) else self._rerun()

    @cached_property
    def _may_write(self) -> bool:
        return self._api.settings.may_write(self.login)

    @cached_property
    def _pull(self) -> Pull:
        return self._api.pull(self.number)

    @property
    def _head(self) -> str:
        return code(self._pull.head_sha[:7])

    @property
    def _is_outsiders(self) -> bool:
        """A bot's branch is in the repository, but nobody with write access wrote its code."""
        return self._pull.by_bot or self._pull.head_repository.lower() != self._api.repository.lower()

    @cached_property
    def _workflows(self) -> _Workflows:
        try:
            found: _Workflows = _workflows.main(shlex.split(self._inputs.args), standalone_mode=False)
        except (click.ClickException, ValueError) as error:
            raise UsageError(
                f"The input `args` is wrong: {error}", "`reply` takes --check NAME and --bisect FILE."
            ) from None
        return found

    @cached_property
    def _checks(self) -> list[WorkflowRun]:
        """Gives each workflow's newest run for the head, which another pull request may have too.

        An event such as a new label may have started a run whose jobs were all skipped, and would be again.
        """
        pull, names = self._pull, self._workflows.checks
        runs = self._api.runs.of_pull_requests_at(pull.head_sha)
        newest = {
            run.file: run
            for run in sorted(runs, key=lambda run: (not run.was_skipped, run.id))
            if (run.head_repository, run.branch) == (pull.head_repository, pull.branch)
            and (run.name in names or run.file in names)
            and (not run.pulls or pull.number in run.pulls)
        }
        return list(newest.values())

    def _rerun(self) -> str:
        if not self._checks:
            names = " or ".join(map(code, self._workflows.checks))
            return (
                f"Nothing was started: no workflow named {names} has run for {self._head}. GitHub runs none "
                "while a pull request has conflicts. If yours has another name or a `run-name`, give its "
                "file as `--check` in the comment workflow."
            )
        return "\n\n".join(map(self._run_again, self._checks))

    def _run_again(self, run: WorkflowRun) -> str:
        """A re-run keeps the commit and the rights of its first attempt, so it is safe for a fork."""
        check = f"{link('the check', run.url)} of {self._head}"
        if run.awaits_approval:  # A re-run would start it without that approval.
            return (
                f"Nothing was started: {check} waits for approval. Review the change, and approve it there."
            )
        if not run.has_ended:
            return f"Nothing was started: {check} is still running. Ask again when it has ended."
        if run.was_skipped:
            return f"Nothing was started: {check} was skipped by its workflow's `if`, and would be again."
        try:
            self._api.runs.rerun(run)
        except NoRerunError as error:
            return (
                f"Nothing was started: GitHub will not run {check} again. For a new one, push a commit, "
                f"or close and reopen this pull request.\n\n{block(error.message)}"
            )
        # What a job's token starts may send no `workflow_run`, on which the fork-comment workflow depends.
        stale = " If the report here does not follow, press **Re-run all jobs** there." * self._is_outsiders
        return f"Started {check} again.{stale}"

    def _bisect(self, command: Bisect) -> str:
        pull, file = self._pull, self._workflows.bisect
        good = self._api.settings.merge_base(pull.base, pull.head_sha)
        if self._is_outsiders:
            return (
                f"Nothing was started: this pull request is {'a bot' if pull.by_bot else 'a fork'}'s, and a "
                "bisection would run its code with this repository's rights, secrets and cache. "
                "Once you have reviewed it, run this on a machine of your own:\n\n"
                + block(self._by_hand(command, good), "sh")
            )
        # On its own branch, the code gets no more than a push there gives it. `bad` holds it to this commit.
        given = {"case": command.case, "target": command.target, "metric": command.metric}
        given |= {"good": good, "bad": pull.head_sha, "issue": str(pull.number)}
        try:
            url = self._api.runs.dispatch(file, pull.branch, {k: v for k, v in given.items() if v})
        except (NotFoundError, RejectedError) as error:
            raise RegressError(
                error.message,
                f"{file} must be on the default branch and on {pull.branch}. "
                "`regress init --with bisect` writes it.",
            ) from None
        started = link("a bisection", url or f"{self._event.repository_url}/actions/workflows/{file}")
        return (
            f"Started {started} of {code(command.case)}, from {code(good[:7])} to {self._head}. "
            "Its answer will be posted here."
            + " To follow a timing, name the metric after the case."
            * (not command.metric)
        )

    def _by_hand(self, command: Bisect, good: str) -> str:
        config = "" if self._inputs.config == "regress.yml" else self._inputs.config
        options = {"-c": config, "--target": command.target, "--metric": command.metric, "--good": good}
        words = [word for name, value in options.items() if value for word in (name, value)]
        return (
            f"git fetch origin pull/{self.number}/head &&\n"
            f"git switch --detach {self._pull.head_sha} &&\n"
            + shlex.join(["regress", "bisect", command.case, *words])
        )
