# Publishing the release v1.2.3 moves the tag v1 to it.
name: Release
on:
  release:
    types: [released]
permissions: {}

jobs:
  move-major-tag:
    if: startsWith(github.event.release.tag_name, 'v')
    runs-on: ubuntu-24.04
    permissions:
      contents: write # for the tag
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: .ci/move-major-tag
        env:
          GH_TOKEN: ${{ github.token }}
