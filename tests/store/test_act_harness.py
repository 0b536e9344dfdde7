"""The harness that other tests run workflows with."""

import pytest
from standins.act import Act
from standins.github import GitHub
from support import Project

pytestmark = pytest.mark.heavy

PIN = "0123456789abcdef0123456789abcdef01234567"
MEASURE = f"""
    name: Measure
    on: [push, pull_request, merge_group]
    permissions: {{contents: read, pull-requests: write}}
    jobs:
      shard:
        runs-on: [self-hosted, board]
        strategy: {{matrix: {{shard: [1, 2]}}}}
        steps:
          - uses: actions/checkout@{PIN} # pinned
          - run: mkdir out && cp value out/${{{{ matrix.shard }}}}.txt && touch "$RUNNER_TOOL_CACHE/kept"
          - uses: actions/upload-artifact@{PIN}
            with: {{name: "part-${{{{ matrix.shard }}}}", path: out}}
      collect:
        needs: shard
        runs-on: ubuntu-latest
        steps:
          - uses: actions/checkout@v5
          - uses: actions/download-artifact@{PIN}
            with: {{pattern: "part-*", merge-multiple: true, path: parts}}
          - id: facts
            run: |
              echo "parts=$(cat parts/1.txt parts/2.txt)" >> "$GITHUB_OUTPUT"
              echo "head=$(git log --format=%H) $GITHUB_SHA $GITHUB_REF" >> "$GITHUB_OUTPUT"
              echo "links=$(ip -br link show up | cut -d' ' -f1)" >> "$GITHUB_OUTPUT"
          - id: post
            if: github.event_name == 'pull_request'
            uses: example/post@v1
"""
FOLLOW = """
    on: {workflow_run: {workflows: [Measure], types: [completed]}}
    permissions: {actions: read, pull-requests: write}
    jobs:
      post:
        runs-on: ubuntu-latest
        steps:
          - uses: actions/download-artifact@v5
            with:
              run-id: ${{ github.event.workflow_run.id }}
              github-token: ${{ github.token }}
          - run: mkdir parts && cp part-1/1.txt parts
          - uses: example/post@v1
"""
POST = """
    name: Post
    description: Comments on the first pull request.
    inputs: {token: {description: A token, default: "${{ github.token }}"}}
    runs:
      using: composite
      steps:
        - shell: bash
          env: {TOKEN: "${{ inputs.token }}"}
          run: |
            echo "## Posting" >> "$GITHUB_STEP_SUMMARY"
            echo "tried=yes" >> "$GITHUB_OUTPUT"
            "$STANDIN_PYTHON" "$GITHUB_ACTION_PATH/post.py"
"""
SCRIPT = """
    import json, os, urllib.request
    url = "{GITHUB_API_URL}/repos/{GITHUB_REPOSITORY}/issues/1/comments".format(**os.environ)
    body = json.dumps({"body": open("parts/1.txt").read()}).encode()
    headers = {"Authorization": "token " + os.environ["TOKEN"]}
    urllib.request.urlopen(urllib.request.Request(url, body, headers))
"""


def test_workflows_share_one_server_and_their_artifacts(tmp_path):
    project = Project(tmp_path / "project")
    workflows = {".github/workflows/measure.yml": MEASURE, ".github/workflows/follow.yml": FOLLOW}
    project.commit()
    base = project.commit(workflows | {"value": "a"})
    action = Project(tmp_path / "post", {"action.yml": POST, "post.py": SCRIPT})
    with GitHub() as github:
        act = Act(github, project, tmp_path / "act", actions={"example/post": action.path})
        run = act.push()
        assert run.passed and len(run.jobs) == 3, run.log
        assert run.outputs("facts") == {
            "parts": "aa",
            "head": f"{base} {base} refs/heads/main",
            "links": "lo",
        }
        assert (act.tool_cache / "kept").exists()

        project.git("switch", "-qc", "change")
        head = project.commit({"value": "b"})
        run = act.pull_request("change", fork="guest/project")
        assert not run.passed and [request.status for request in github.writes] == [403], run.log
        assert run.outputs("facts")["head"] == f"{run.sha} {run.sha} refs/pull/1/merge"
        assert project.git("log", "-1", "--format=%P", run.sha) == f"{base} {head}"
        assert run.outputs("post") == {"tried": "yes"} and run.summary == "## Posting\n"

        followed = act.workflow_run(run)
        assert followed.passed, followed.log
        assert [comment.body for comment in run.pull.comments] == ["b"]

        queued = act.merge_group(run.pull)
        assert queued.passed and queued.outputs("facts")["parts"] == "bb", queued.log
