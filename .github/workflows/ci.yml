name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  nox:
    name: ${{ matrix.sessions }} (${{ matrix.os }}, ${{ matrix.python }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.13"]
        sessions: [tests, package]
        include:
          - {os: ubuntu-latest, python: "3.11", sessions: lint types docs}
          - {os: ubuntu-latest, python: "3.11", sessions: oldest}
          - {os: ubuntu-latest, python: "3.11", sessions: kernels}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # pip clones this checkout, to try an install from git
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install nox
      # Tests against R's values skip here, because their data is not in the repository.
      - run: nox -s ${{ matrix.sessions }}
