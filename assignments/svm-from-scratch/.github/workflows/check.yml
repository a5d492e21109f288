name: Public checks

on:
  push:
    branches: ["**"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: python checks/install.py
      - name: Hand in, if the repository has the secret GRADER_LINK
        if: ${{ github.ref_name == github.event.repository.default_branch }}
        env:
          GRADER_LINK: ${{ secrets.GRADER_LINK }}
        run: if [ -n "$GRADER_LINK" ]; then grader submit --no-wait; fi
      - name: Check the notebook
        if: ${{ !cancelled() }}
        run: grader check --format github --junit check-results/junit.xml --html check-results/feedback.html
      - name: Keep the feedback page
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: feedback
          path: check-results/
          retention-days: 14
