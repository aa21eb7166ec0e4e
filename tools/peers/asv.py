"""`asv continuous`, with its default sampling, in an environment that borrows ours."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.git import Repository
from tools.peers.methods import ONE_THREAD
from tools.peers.trials import Trial
from tools.peers.workspace import BASE, Workspace

ASV = "asv"
_FACTOR = "1.02"  # Paceline's threshold; its default of 1.1 could call none of the changes
_MARKS = {"+": "slower", "-": "faster"}
_INSTALL = """\
import shutil, sys, sysconfig

for name in sys.argv[1:]:
    shutil.copy(name, sysconfig.get_path("purelib"))
"""
# asv calls `setup` before every sample. Without the cache, each would be a cold first step.
_BENCHMARKS = """\
import functools

import subject


@functools.cache
def warm_step(case):
    step = subject.make_step(*subject.PLANTED.get(case, subject.CHANGE))
    step(), step()
    return step
"""
_BENCHMARK = """

class {name}:
    def setup(self):
        self.step = warm_step("{change}")

    def time_step(self):
        self.step()
"""


class Asv:
    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.folder / "asv"
        self._repository = workspace.repository

    def set_up(self, changes: Sequence[str]) -> None:
        (self._folder / "steps").mkdir(parents=True, exist_ok=True)
        classes = [_BENCHMARK.format(name=change.title(), change=change) for change in changes]
        (self._folder / "steps" / "__init__.py").write_text("".join([_BENCHMARKS, *classes]))
        (self._folder / "install.py").write_text(_INSTALL)
        borrowed = [str(Path(__file__).parents[2]), sysconfig.get_path("purelib")]
        (self._folder / "borrowed.pth").write_text("\n".join(borrowed))
        config = {
            "version": 1,
            "project": "subject",
            "repo": str(self._repository),
            "branches": ["main"],
            "environment_type": "virtualenv",
            "benchmark_dir": "steps",
            "build_command": [],
            "install_command": [
                "in-dir={conf_dir} python install.py borrowed.pth {build_dir}/subject.py"
            ],
            "uninstall_command": [],
        }
        (self._folder / "asv.conf.json").write_text(json.dumps(config))
        self._run("machine", "--yes")
        self._run("setup", accepted=(0, 1))  # it exits 1 on success too

    def measure(self, changes: Sequence[str]) -> list[Trial]:
        shutil.rmtree(self._folder / "results", ignore_errors=True)
        commits = [Repository(self._repository).run("rev-parse", tag) for tag in (BASE, "head")]
        started = time.monotonic()
        # It exits 1 when it finds a slowdown.
        output = self._run("continuous", "--record-samples", *commits, accepted=(0, 1))
        seconds = time.monotonic() - started
        if "failed" in output.lower():
            raise RuntimeError(f"asv continuous failed:\n{output}")
        base, head = (self._medians(commit, changes) for commit in commits)
        verdicts = read_verdicts(self._run("compare", f"--factor={_FACTOR}", *commits))
        return [
            Trial(
                method=ASV,
                change=change,
                seconds=seconds / len(changes),
                verdict=verdicts[change],
                estimate=head[change] / base[change] - 1,
            )
            for change in changes
        ]

    def _medians(self, commit: str, changes: Sequence[str]) -> dict[str, float]:
        [path] = (self._folder / "results").glob(f"*/{commit[:8]}-*.json")
        results = json.loads(path.read_text())["results"]
        return {change: results[f"{change.title()}.time_step"][0][0] for change in changes}

    def _run(self, *arguments: str, accepted: tuple[int, ...] = (0,)) -> str:
        env = os.environ | ONE_THREAD
        if arguments[0] != "setup":  # pip needs the user's own settings
            env["HOME"] = str(self._folder)  # where asv keeps its description of the machine
        command = [sys.executable, "-m", "asv", *arguments]
        done = subprocess.run(command, cwd=self._folder, env=env, capture_output=True, text=True)
        if done.returncode not in accepted:
            raise RuntimeError(f"asv {arguments[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout


def read_verdicts(table: str) -> dict[str, str]:
    rows = re.findall(r"^\|\s*([^|\s]?)\s*\|.*\| (\w+)\.time_step", table, re.MULTILINE)
    return {name.lower(): _MARKS.get(mark, "unchanged") for mark, name in rows}
