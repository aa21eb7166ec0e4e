"""Does what CONTRIBUTING.md says, in a copy of the source, and checks the rules that it states."""

import ast
import os
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import ROOT, write_files

SOURCE = ("benchmarks", "dashboard", "paceline", "workers", "tools")
GUIDE = (ROOT / "CONTRIBUTING.md").read_text()
# The guide says that a new metric needs no other change to get this far.
METRIC_ON_THE_SERVER = """
from dashboard.services.automerge.gating import gate_of

def test_a_new_metric_reaches_the_gate_the_comment_the_api_and_a_chart(project, worker, client):
    while order := worker.claim():
        evidence = worker.evidence(order, metrics={"open files": 30})
        for launch in (launch for each in evidence.values() for launch in each.launches):
            launch.sides["base"].metrics = {"open files": 10}
        worker.report(order, "done", evidence=evidence)
    pull = project.pull_requests.get()
    run = pull.runs.get()
    assert "needs more open files by 200.0%" in gate_of(pull).why
    comment = client.get(f"/runs/{run.pk}/comment.md").text
    assert "More open files in 2 of 2 cases" in comment
    assert "the number of open files: 30 (+200.0%, more)" in comment
    case = client.get(f"/api/v1/projects/demo/runs/{run.pk}").json()["cases"][0]
    assert case["metrics"]["open files"]["verdict"] == "slower"
    assert "data-source" in client.get("/projects/demo/history/?metric=open files").text
"""


def register(root, diff):
    """Each added line goes below the line before it."""
    name, *lines = diff.splitlines()
    file = root / name.removeprefix("--- ")
    text = file.read_text()
    for context, added in zip(lines[::2], lines[1::2], strict=True):
        assert text.count(f"\n{context[1:]}\n") == 1, f"{file.name} has no line {context!r}"
        text = text.replace(f"\n{context[1:]}\n", f"\n{context[1:]}\n{added[1:]}\n")
    file.write_text(text)


@pytest.mark.slow
def test_the_five_examples_work_as_written(tmp_path, migrated):
    for name in (*SOURCE, "tests", "templates", "static"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    files = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL))
    diffs = re.findall(r"```diff\n(.*?)```", GUIDE, re.DOTALL)
    assert (len(files), len(diffs)) == (10, 5)
    write_files(tmp_path, files := files | {"tests/dashboard/test_metric.py": METRIC_ON_THE_SERVER})
    for diff in diffs:
        register(tmp_path, diff)
    tests = sorted(name for name in files if name.startswith("tests/"))
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *tests],
        cwd=tmp_path,
        env=env | {"PYTHONPATH": str(tmp_path), "PACELINE_TEST_MIGRATED": str(migrated)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "6 passed" in done.stdout, done.stdout + done.stderr


def test_no_two_classes_share_a_name():
    files = [
        f for name in SOURCE for f in (ROOT / name).rglob("*.py") if "migrations" not in f.parts
    ]
    names = Counter(
        node.name
        for file in files
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_no_line_of_a_template_is_longer_than_120_characters():
    """djLint leaves a line alone where a break could change the page."""
    files = (ROOT / "templates").rglob("*.html")
    assert [
        (f.name, line) for f in files for line in f.read_text().splitlines() if len(line) > 120
    ] == []
