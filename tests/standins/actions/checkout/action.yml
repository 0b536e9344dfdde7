name: Stand-in for actions/checkout
description: Clones the test's repository, as shallowly as the real action does.
inputs:
  ref: {description: A commit or a ref, default: ""}
  fetch-depth: {description: 0 for all history, default: "1"}
  path: {description: Where to put it, default: "."}
  submodules: {description: Whether to check them out, default: "false"}
  persist-credentials: {description: Ignored as the clone needs none, default: "true"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref || github.sha }}
        DEPTH: ${{ inputs.fetch-depth }}
        FOLDER: ${{ inputs.path }}
        SUBMODULES: ${{ inputs.submodules }}
      run: |
        git init -q -b main "$FOLDER"
        cd "$FOLDER"
        git config remote.origin.url "$STANDIN_ORIGIN"
        git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
        if [ "$DEPTH" = 0 ]; then
          git fetch -q --tags origin
          git fetch -q origin "$REF"
        else
          git fetch -q --no-tags --depth="$DEPTH" origin "$REF"
        fi
        git checkout -q --force --detach FETCH_HEAD
        git clean -qffdx
        if [ "$SUBMODULES" != false ]; then
          git -c protocol.file.allow=always submodule -q update --init --recursive
        fi
