name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: tests/run
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: .venv/bin/python -m pip install --quiet --requirement .ci/requirements.txt
      - run: .venv/bin/ruff check && .venv/bin/ruff format --check && .venv/bin/mypy
