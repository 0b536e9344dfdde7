"""Puts a report where people see it: the summary, annotations, the comment and the commit status."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from regress_action import progress
from regress_action.action.context import Context
from regress_action.action.inputs import Inputs
from regress_action.action.step import Step
from regress_action.model.errors import RegressError
from regress_action.model.keys import key_of
from regress_action.model.verdicts import Report
from regress_action.report import markdown, words
from regress_action.report.escaping import plain


class Publisher:
    def __init__(self, inputs: Inputs, context: Context, step: Step) -> None:
        self._inputs, self._context, self._event, self._step = inputs, context, context.event, step
        self._place = inputs.comment_place

    def post_report(self, report: Report, fails: bool, command: str) -> None:
        event, title, collects = self._event, self._inputs.title, command == "report"
        # Each dispatch of `compare` is a question of its own, about other commits than the workflow's.
        is_question = command == "compare" and event.name == "workflow_dispatch"
        if collects and report.base:
            # A fork wrote the file, and must not choose where our link leads.
            is_commit = re.fullmatch(r"[0-9a-f]{40,64}", report.base.id)
            report.base.url = f"{event.repository_url}/commit/{report.base.id}" if is_commit else ""
        self._step.summarise(markdown.render(report, title=title))
        if event.name != "workflow_run":
            self._step.annotate_report(report, "error" if fails else "warning")
        text = markdown.render(report, markdown.COMMENT_BYTES, event.run_url, title=title)
        if text.count("\n") > 1:
            start = "From" if is_question else f"For {plain(event.head_sha[:7])}, from"
            text += f"\n<sub>{start} [this run]({event.run_url}).</sub>\n"
        key = self._key(event.run[0]) if is_question else self._key()
        is_current = self._comment(text, key, event.name == "workflow_run")
        if collects and (is_current or event.name == "merge_group"):
            with self._excused("commit status"):
                name = f"regress ({title[:200]})" if title else "regress"
                state = "failure" if fails else "success"
                self._context.api.set_status(
                    event.head_sha, state, name, words.headline(report), event.run_url
                )

    def post_answer(self, text: str, unless_run_spoke: bool = False) -> None:
        """Each run of a search gets a comment of its own, where a number was given."""
        if self._place is not True:
            shown = text.encode()[: markdown.COMMENT_BYTES].decode(errors="ignore")
            shown += f"\n\nFrom [this run]({self._event.run_url})."
            self._comment(shown, self._key(self._event.run[0]), unless_run_spoke)

    def _key(self, *more: object) -> str:
        inputs, event = self._inputs, self._event
        step = [event.environ.get(f"GITHUB_{name}") for name in ("WORKFLOW", "JOB", "ACTION")]
        matrix = inputs.matrix.replace(inputs.shard, inputs.shard.partition(":")[0])
        return key_of(step, event.get("workflow_run", "name"), inputs.title, matrix, *more)[:16]

    def _comment(self, text: str, key: str, unless_run_spoke: bool) -> bool:
        """False where another word on this pull request stands."""
        if self._place is False:
            return True
        from regress_action.github import comment

        with self._excused("comment"):
            number = self._context.pull_number() if self._place is True else self._place
            if number is None:
                if self._event.name == "workflow_run":
                    self._step.summarise("There is no comment: no pull request has this commit as its head.")
            elif not comment.keep(self._context.api, number, key, self._event.run, text, unless_run_spoke):
                self._step.summarise("The comment is left as it is: it shows this run, or a later one.")
                return False
        return True

    @contextmanager
    def _excused(self, what: str) -> Iterator[None]:
        """The verdict stands where it cannot be posted, unless posting is all that the job is for."""
        from regress_action.github.retry import ForbiddenError

        try:
            yield
        except RegressError as error:
            if self._event.name == "workflow_run":
                raise
            why = f"{error.message}. {error.remedy}"
            if isinstance(error, ForbiddenError):
                why = f"the token is read-only, as on a fork's pull request. {error.remedy}"
                why += " For forks, add the fork-comment workflow."
            else:
                self._step.annotate("warning", f"There is no {what}: {why}")
            progress.warn(f"There is no {what}: {why}")
            self._step.summarise(f"There is no {what}: {plain(why)}")
