"""A stand-in for GitHub's REST API, on loopback, in the test's own process.

    from standins.github import GitHub

    with GitHub() as github:                    # leaving fails if anything broke GitHub's OpenAPI description
        repository = github.repository          # octo/project; `add_repository` makes more
        pull = repository.open_pull(head_sha, body="...", fork="guest/project", messages=["..."])
        project.regress("check", env=github.env())             # GITHUB_API_URL, GITHUB_TOKEN, ...
        project.regress("check", env=github.env(github.token(READ_ONLY)))
        (comment,) = pull.comments
        assert "broken" in comment.body and len(github.requests) <= 20

State is plain objects (state.py) to read or change between requests: a repository's `pulls`, `issues`,
`statuses`, `releases` and `assets`, and its settings, such as `private` and `immutable`.
`GitHub(enterprise=True)` serves under /api/v3.

Trouble (faults.py):

    github.faults.at_random(seed=1, rate=0.3)
    github.faults.once("502-after", "issues/create-comment")
    github.faults.at_write(2, process.kill, "after")           # or "before", "during"
    github.faults.clear()

It follows GitHub's documentation, and has never been compared with github.com itself.
"""

from standins.github.server import GitHub
from standins.github.state import READ_ONLY, READ_WRITE

__all__ = ["READ_ONLY", "READ_WRITE", "GitHub"]
