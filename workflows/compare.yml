# Runs any two commits, or two releases of a toolchain, against each other in pairs, and finds the causes.
name: regress compare
on:
  workflow_dispatch:
    inputs:
      base: {description: The first commit or tag; by default the branch's tip}
      head: {description: The second; by default the branch's tip}
      pin: {description: A release for the second side as NAME==VERSION}
      cases: {description: Patterns of the cases; leave empty for all. For one that this branch lacks give its target too}
      target: {description: The target (host if the suite names none); leave empty for all}
      issue: {description: The number of an issue or pull request to comment on}
permissions: {}

jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: plan
        uses: org/regress-action@v1 # zizmor: ignore[unpinned-uses]
        with:
          command: plan
          # This branch's suite gives the runners, and it may lack a case of the compared commits.
          cases: ${{ !inputs.target && inputs.cases || '' }}
          target: ${{ inputs.target }}
          args: --shards=1

  compare:
    needs: plan
    name: ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runs-on }}
    timeout-minutes: 1440 # as long as the token lasts; a hosted runner stops at 360
    permissions:
      contents: read
      issues: write # for the comment
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: org/regress-action@v1 # zizmor: ignore[unpinned-uses]
        with:
          command: compare
          cases: ${{ inputs.cases }}
          target: ${{ matrix.target }}
          args: >-
            --pin=${{ toJSON(inputs.pin || '') }}
            -- ${{ toJSON(inputs.base || 'HEAD') }} ${{ toJSON(inputs.head || 'HEAD') }}
          comment: ${{ inputs.issue || 'false' }}
