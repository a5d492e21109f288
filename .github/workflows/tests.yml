name: Tests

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
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11"]
        include:
          - os: ubuntu-latest
            python: "3.14"
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - name: Keep line endings as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: python -m pip install -e ".[dev]"
      - if: runner.os == 'Linux'
        run: python -m pip install -e ".[torch]" && python -m pytest -n auto
      # Official grading needs Linux's confinement. These cover what authors and students run.
      - if: runner.os != 'Linux'
        run: >-
          python -m pytest -n auto
          tests/student tests/render tests/authoring tests/checks tests/marking

  course:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
      - run: python -m pip install -e ".[dev,torch]"
      - run: ruff check . && mypy && lint-imports
      - run: grader verify

  # The jobs above get the newest version of each library. This one gets the oldest that we admit.
  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: sed -n '/^dependencies/,/^]/ s/^ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml > lowest.txt
      - run: python -m pip install -c lowest.txt -e ".[dev]"
      - run: python -m pytest -n auto -m "not slow"
