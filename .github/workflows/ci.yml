name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  quick:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, ubuntu-22.04]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: .ci/run quick

  full:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: sudo --preserve-env=PIP_EXTRA_INDEX_URL CONDA_EXE="$CONDA/bin/conda" .ci/run
        env:
          PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }} # for the RKNN example's build of PyTorch
