# Answers `/regress rerun` and `/regress bisect CASE [METRIC]` on a pull request, from people with write access.
# It checks out and runs nothing of the pull request, and reads the comment as data. It must be on the default branch.
name: regress commands
on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
permissions: {}

jobs:
  reply:
    if: contains(github.event.comment.body, '/regress')
    runs-on: ubuntu-latest # never a self-hosted runner that pull requests run on
    timeout-minutes: 15
    permissions:
      actions: write # to run the check again, and to start the bisection
      contents: read # for the merge base
      issues: write # to say that a command on an issue does nothing
      pull-requests: write # for the reply
    steps:
      - uses: org/regress-action@v1 # zizmor: ignore[unpinned-uses]
        with:
          args: --bisect regress-bisect.yml # add `--check FILE` where your check workflow is not the one that `regress init` wrote
