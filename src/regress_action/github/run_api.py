"""The endpoints that list workflow runs and start them."""

import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from regress_action.github.retry import ForbiddenError, RejectedError, Retrier
from regress_action.model.errors import RegressError

_PAGE = 100
_READ, _WRITE = "actions: read", "actions: write"
_ABOUT_THE_RUN = re.compile(r"\bthis workflow\b", re.IGNORECASE)


class NoRerunError(RegressError):
    """GitHub refuses for the run's sake and not the token's, as after 30 days. Both refusals are a 403."""


@dataclass(frozen=True)
class WorkflowRun:
    id: int
    attempt: int
    name: str
    file: str
    url: str
    created_at: str
    """GitHub writes all times in UTC and in one form, so they compare as text. A re-run keeps this one."""
    branch: str
    head_repository: str
    pulls: tuple[int, ...]
    """It is empty for a fork."""
    has_ended: bool
    awaits_approval: bool
    was_skipped: bool


class RunApi:
    def __init__(self, request: Callable[[str, str, dict[str, Any] | None], Any], retry: Retrier) -> None:
        self._request, self._retry = request, retry

    def of_pull_requests_at(self, sha: str) -> list[WorkflowRun]:
        found: list[WorkflowRun] = []
        for number in itertools.count(1):
            found += (page := self._page("", event="pull_request", head_sha=sha, page=number))
            if len(page) < _PAGE:
                break
        return found

    def rerun(self, run: WorkflowRun) -> None:
        """Runs all its jobs again."""
        path = f"/actions/runs/{run.id}"

        def look() -> bool | None:
            now = self._retry("read the run", _READ, lambda: _run(self._request("GET", path, None)))
            return now.attempt > run.attempt or None

        def send() -> Any:
            return self._request("POST", f"{path}/rerun", {})

        try:
            self._retry("run the check again", _WRITE, send, look)
        except ForbiddenError as error:
            if _ABOUT_THE_RUN.search(error.message):
                raise NoRerunError(error.message) from None
            raise

    def dispatch(self, file: str, branch: str, inputs: Mapping[str, str]) -> str:
        """Gives the run's page, or nothing where the server does not name it."""
        workflow = f"/workflows/{quote(file, safe='')}"

        def dispatched() -> list[WorkflowRun]:
            return self._page(workflow, event="workflow_dispatch", branch=branch)

        before = max((run.id for run in dispatched()), default=0)

        def look() -> str | None:
            return next((run.url for run in dispatched() if run.id > before), None)

        def send(**more: bool) -> str:
            body = {"ref": f"refs/heads/{branch}", "inputs": dict(inputs), **more}
            made = self._request("POST", f"/actions{workflow}/dispatches", body)
            return str(made["html_url"]) if made else ""

        try:
            return self._retry(f"start {file}", _WRITE, lambda: send(return_run_details=True), look)
        except RejectedError as error:
            if "return_run_details" not in error.message:  # An older Enterprise server refuses that key.
                raise
        return self._retry(f"start {file}", _WRITE, send, look)

    def _page(self, workflow: str, **query: object) -> list[WorkflowRun]:
        path = f"/actions{workflow}/runs?{urlencode({**query, 'per_page': _PAGE})}"
        page = self._retry("list the workflow's runs", _READ, lambda: self._request("GET", path, None))
        return list(map(_run, page["workflow_runs"]))


def _run(run: Any) -> WorkflowRun:
    return WorkflowRun(
        id=run["id"],
        attempt=run.get("run_attempt", 1),
        name=run.get("name") or "",
        file=run["path"].partition("@")[0].rpartition("/")[2],
        url=run["html_url"],
        created_at=run["created_at"],
        branch=run["head_branch"] or "",
        head_repository=(run["head_repository"] or {}).get("full_name", ""),
        pulls=tuple(pull["number"] for pull in run["pull_requests"] or ()),
        has_ended=run["status"] == "completed",
        awaits_approval="action_required" in (run["status"], run["conclusion"]),
        was_skipped=run["conclusion"] == "skipped",
    )
