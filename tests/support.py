"""Helpers for all tests. Every timing that they make up is synthetic."""

import csv
import io
import os
import random
import subprocess
import textwrap
import time
import zipfile
from pathlib import Path

import psutil
import pytest

from benchmarks.config.plans import CasePlan
from benchmarks.config.reading import parse_project
from benchmarks.records.evidence import Conditions, Evidence, Hardware, Launch, Samples, Side

ROOT = Path(__file__).parent.parent
CPU = Hardware(device="cpu", cpu="Test CPU", cores=4)
GPU = Hardware(device="cuda", cpu="Test CPU", cores=4, gpu="Test GPU", gpus=1, driver="550")

# A stand-in for a framework's package, for tests of the runner that would spend all their time
# importing torch. The built-in suites and the end-to-end tests use the real one.
STAND_IN = """
import os, sys, time
__version__ = "1.0"
def set_num_threads(count): pass
def manual_seed(seed): pass
class distributed:
    def init_process_group(*args, **kwargs): pass
def setup(case): pass
def work(case): time.sleep(0.002)
"""
STAND_IN_SUITE = """
def setup(case, context):
    if case.get("skip"):
        context.skip("not on this device")
    context.framework.setup(case)
    return lambda: context.framework.work(case)
"""


def seeds(usually):
    """The seeds of a long property test. PACELINE_TEST_SEEDS asks for more."""
    return range(int(os.environ.get("PACELINE_TEST_SEEDS", usually)))


def stand_in(override=""):
    return STAND_IN + textwrap.dedent(override)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def project_file(more="", repository="/nowhere", files=None):
    text = f'name = "demo"\nrepository = "{repository}"\n{textwrap.dedent(more)}'
    return parse_project(text, lambda name: (files or {}).get(name, STAND_IN_SUITE))


class GitRepo:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, date=None):
        env = os.environ | {"GIT_CONFIG_GLOBAL": "/dev/null"}
        env |= {"GIT_COMMITTER_DATE": date} if date else {}
        who = ["-c", "user.name=Tests", "-c", "user.email=tests@paceline.invalid"]
        command = ["git", *who, "-C", str(self.path), *arguments]
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    def commit(self, subject, files=None, date=None):
        write_files(self.path, files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject, date=date)
        return self.git("rev-parse", "HEAD").strip()

    def commit_many(self, count):
        """Empty commits on main, oldest first. Far quicker than one by one."""
        tip, now = self.git("rev-parse", "main").strip(), int(time.time())
        script = "".join(
            f"commit refs/heads/main\ncommitter Tests <tests@paceline.invalid> {now} +0000\n"
            f"data <<END\nChange {number} after {tip[:7]}\nEND\n" + f"from {tip}\n" * (number == 0)
            for number in range(count)
        )
        command = ["git", "-C", str(self.path), "fast-import", "--quiet"]
        subprocess.run(command, input=script, text=True, check=True)
        return self.git("rev-list", "--reverse", f"{tip}..main").split()

    def propose(self, ref, subject, files=None, start="main", date=None):
        self.git("switch", "--detach", start)
        commit = self.commit(subject, files, date)
        self.git("update-ref", ref, commit)
        self.git("switch", "main")
        return commit


def case_plan(**fields):
    params = {"model": "resnet50", "input_shape": [16, 3, 224, 224]}
    defaults = {"id": "resnet50/16x3x224x224", "suite": "resnet50", "kind": "training"}
    return CasePlan(**(defaults | {"params": params} | fields))


def synthetic_launches(
    count=6, *, case="case", change=0.0, noise=0.003, seed=0, reference=None, spoiled=(), **head
):
    """Base takes 0.1 s a step. `head` overrides fields of head's samples."""
    draws = random.Random(seed)

    def samples(seconds, **fields):
        turns = [seconds * (1 + draws.gauss(0, noise)) for _ in range(10)]
        usual = {"peak_bytes": 2**30, "losses": [7.0, 6.5, 6.0]}
        return Samples(seconds=turns, order=list(range(10)), steps_per_turn=2, **(usual | fields))

    return [
        Launch(
            case=case,
            segment="one",
            sides={
                Side.BASE: samples(0.1),
                Side.HEAD: samples(0.1 * (1 + change), **head),
                **({Side.REFERENCE: samples(reference)} if reference else {}),
            },
            conditions=Conditions(spoiled=list(spoiled)),
            overhead_seconds=6,
        )
        for _ in range(count)
    ]


def synthetic_evidence(count=6, **options):
    return Evidence(launches=synthetic_launches(count, **options))


def synthetic_values(*levels, noise=0.003, seed=0):
    """`levels` are pairs: how many values, and around what."""
    draws = random.Random(seed)
    return [level * (1 + draws.gauss(0, noise)) for count, level in levels for _ in range(count)]


def results_csv(rows):
    """Of dictionaries. Name, framework and unit have defaults."""
    full = [{"name": "conv", "framework": "Ember", "unit": "s"} | row for row in rows]
    writer = csv.DictWriter(text := io.StringIO(), list({key: 1 for row in full for key in row}))
    writer.writeheader()
    writer.writerows(full)
    return text.getvalue().encode()


def wait_for(condition, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return result


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def require(found, what):
    """A developer's machine may lack a program. CI may not."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found
