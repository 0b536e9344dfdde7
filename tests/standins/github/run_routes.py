"""Workflow runs, and what decides who may start them, by their names in the OpenAPI description."""

from ruamel.yaml import YAML
from standins.github.calls import Refusal, operation
from standins.github.routes import _repository


@operation("repos/get-collaborator-permission-level", "metadata: read")
def _get_permission(call):
    repository, login = call.repository, call.variables["username"]
    role = repository.roles.get(login, "none" if repository.private else "read")
    if role is None:
        raise Refusal(404, f"{login} is not a user")
    basic = {"maintain": "write", "triage": "read"}.get(role, role)
    return 200, {"permission": basic, "role_name": role, "user": None}


@operation("repos/compare-commits-with-basehead", "contents: read")
def _compare(call):
    base, _, head = call.variables["basehead"].partition("...")
    for pull in call.repository.pulls:
        if (pull.base, pull.head_sha) == (base, head):
            commit = {"sha": pull.merge_base or pull.base_sha, "author": None, "committer": None}
            return 200, {"merge_base_commit": commit}
    raise Refusal(404, "Not Found")


def _run(call, run):
    return {
        "id": run.id,
        "run_attempt": run.attempt,
        "name": run.name,
        "path": f".github/workflows/{run.file}",
        "event": run.event,
        "status": run.status,
        "conclusion": run.conclusion,
        "created_at": run.created_at,
        "head_sha": run.head_sha,
        "head_branch": run.branch,
        "head_repository": _repository(run.head_repository),
        "pull_requests": [{"number": number} for number in run.pulls],
        "html_url": f"{call.page_url}/actions/runs/{run.id}",
    }


def _listed(call, runs):
    filters = [name for name in ("event", "head_sha", "branch") if name in call.query]
    runs = [run for run in reversed(runs) if all(getattr(run, name) == call.query[name] for name in filters)]
    status, page = call.page(runs, _run)
    return status, {"total_count": len(runs), "workflow_runs": page}


def _workflow(call):
    if (file := call.variables["workflow_id"]) not in call.repository.workflows:
        raise Refusal(404, "Not Found")
    return file


@operation("actions/list-workflow-runs-for-repo", "actions: read")
def _list_runs(call):
    return _listed(call, call.repository.runs)


@operation("actions/list-workflow-runs", "actions: read")
def _list_workflows_runs(call):
    file = _workflow(call)
    return _listed(call, [run for run in call.repository.runs if run.file == file])


@operation("actions/get-workflow-run", "actions: read")
def _get_run(call):
    return 200, _run(call, call.one(call.repository.runs, "id", "run_id"))


@operation("actions/re-run-workflow", "actions: write")
def _rerun(call):
    """As on GitHub, this also starts a run that waits for approval."""
    run = call.one(call.repository.runs, "id", "run_id")
    if run.status != "completed":
        raise Refusal(403, "This workflow is already running")
    if run.created_at < "2025-12-03":  # Each comment is from 2 January.
        raise Refusal(403, "Unable to retry this workflow run because it was created over a month ago")
    run.attempt, run.status, run.conclusion = run.attempt + 1, "queued", None
    return 201, {}


@operation("actions/create-workflow-dispatch", "actions: write")
def _dispatch(call):
    file, inputs = _workflow(call), call.body.get("inputs", {})
    if call.github.enterprise and "return_run_details" in call.body:
        raise Refusal(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.')
    workflow = YAML(typ="safe").load(call.repository.workflows[file])
    if unknown := inputs.keys() - workflow["on"]["workflow_dispatch"]["inputs"].keys():
        raise Refusal(422, f"Unexpected inputs provided: {sorted(unknown)}")
    run = call.repository.add_run(
        event="workflow_dispatch",
        name=workflow["name"],
        file=file,
        branch=call.body["ref"].removeprefix("refs/heads/"),
        inputs=inputs,
        status="queued",
        conclusion=None,
    )
    if not call.body.get("return_run_details"):
        return 204, None
    return 200, {"workflow_run_id": run.id, "html_url": _run(call, run)["html_url"]}
