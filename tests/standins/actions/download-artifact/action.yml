name: Stand-in for actions/download-artifact
description: Copies what the stand-in for actions/upload-artifact kept.
inputs:
  name: {description: One artifact, default: ""}
  pattern: {description: Those whose names match, default: ""}
  path: {description: Where to put them, default: "."}
  merge-multiple: {description: All in one folder, default: "false"}
  run-id: {description: Another run. It counts only with a token, default: ""}
  github-token: {description: Needed for another run, default: ""}
  repository: {description: Ignored, default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$STANDIN_PYTHON" -IS "$GITHUB_ACTION_PATH/download.py"'
