# .github/workflows/wheel.yml: builds the wheel that `[builds] artifact = "wheel"` measures.
name: Wheel

on:
  pull_request:
  push:
    branches: [master, "release/*"]

permissions:
  contents: read

# A newer push cancels a pull request's build. Every commit of a branch is built, as a later base.
concurrency:
  group: wheel-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  wheel:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4 # for a pull request, its trial merge
        with:
          submodules: recursive
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10" # that of `subject.python` on the workers
      - run: python -m pip wheel --no-deps --wheel-dir dist .
      - name: Say which commit this is
        run: git rev-parse HEAD > dist/paceline-commit
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/
          retention-days: 30
