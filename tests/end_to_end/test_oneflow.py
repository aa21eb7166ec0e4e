"""Opt-in: all 13 cases with real OneFlow against PyTorch. docs/measuring.md says how to run it."""

import os
import re

import pytest

from tests.support import wait_for, write_files

ONEFLOW_PYTHON = os.environ.get("PACELINE_ONEFLOW_PYTHON")
# Linking the installed release stands in for unpacking the wheel that CI made.
# The builds differ in one harmless file, or they would be the same code and go unmeasured.
CONFIG = f"""
name = "oneflow"
repository = "remote"
budget_minutes = {os.environ.get("PACELINE_ONEFLOW_MINUTES", "20")}

[subject]
framework = "oneflow"
python = "{ONEFLOW_PYTHON}"
build = '''
site=$("$PACELINE_PYTHON" -c 'import site; print(site.getsitepackages()[0])')
ln -s "$site/oneflow" "$PACELINE_OUTPUT/oneflow"
cp version.py "$PACELINE_OUTPUT"
'''

[reference]

[pools.default]
profile = "quick"
"""


@pytest.mark.skipif(not ONEFLOW_PYTHON, reason="opt-in: set PACELINE_ONEFLOW_PYTHON")
def test_all_13_cases_reach_the_page(paceline, repo, tmp_path):
    repo.commit("Release 0.9.0", {"version.py": "BUILD = 1"})
    repo.propose("refs/pull/1/head", "Count this build", {"version.py": "BUILD = 2"})
    write_files(tmp_path, {"oneflow.toml": CONFIG})
    assert paceline.run("project", "apply", tmp_path / "oneflow.toml").returncode == 0
    paceline.start("serve")

    def finished():
        log = (tmp_path / "home/logs/worker.log").read_text()
        return f"at {repo.git('rev-parse', 'main')[:10]}" in log  # the next run has begun

    wait_for(finished, 3600, pause=5)
    comment = paceline.get("/runs/1/comment.md").text
    page = paceline.get("/projects/oneflow/pulls/1/").text
    run_page = paceline.get("/runs/1/").text
    print(comment, *re.findall(r"\d+ s: imports[^<]*", run_page), sep="\n")
    assert len(re.findall(r"^\| \S+ \| (?:unchanged|inconclusive) \|", comment, re.MULTILINE)) == 13
    for line in ("OneFlow .* time:", "PyTorch .* time:", "Relative speed:"):
        assert len(re.findall(line, page)) == 13
    assert re.search(r"<strong>head</strong>\s+0\.9\.0", run_page)
