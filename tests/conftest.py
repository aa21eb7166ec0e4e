import gc
import os
import shutil
import subprocess
import sys

import pytest
from django.db import connection
from filelock import FileLock
from hypothesis import settings

from benchmarks.measuring import conditions, pacing
from tests.support import ROOT, GitRepo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


# These start servers, browsers, measured processes or real frameworks, or simulate many runs.
SLOW = (
    "benchmarks/building/test_builds",
    "benchmarks/commands/test_compare",
    "benchmarks/explaining/test_profiling",
    "benchmarks/gpu_check/",
    "benchmarks/judging/test_timing",
    "benchmarks/measuring/",
    "benchmarks/processes/",
    "benchmarks/test_suites",
    "dashboard/github/",
    "dashboard/test_operations",
    "dashboard/test_scale",
    "end_to_end/",
    "tools/",
    "workers/",
)
LONGEST = (
    "end_to_end/test_week",
    "end_to_end/test_bisection",
    "tools/test_drill",
    "tools/test_queue",
)


def pytest_itemcollected(item):
    if item.nodeid.removeprefix("tests/").startswith(SLOW):
        item.add_marker(pytest.mark.slow)


def pytest_collection_modifyitems(items):
    """Start the longest tests first, or the run would end with one of them on one core."""
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(LONGEST))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk torch, Django and GitHub's schemas


@pytest.fixture
def repo(tmp_path):
    return GitRepo(tmp_path / "remote")


@pytest.fixture
def short_turns(monkeypatch):
    monkeypatch.setattr(pacing, "_SHORTEST_TURN_SECONDS", 0.005)
    monkeypatch.setattr(pacing, "_LONGEST_TURN_SECONDS", 0.01)
    monkeypatch.setattr(pacing, "_SHORTEST_WARMUP_SECONDS", 0)
    monkeypatch.setattr(pacing, "_TIMED_PER_OVERHEAD", 0.5)
    monkeypatch.setattr(pacing, "_LONG_SECONDS", 0)
    monkeypatch.setattr(pacing, "_LONGEST_SECONDS", 0)
    # Whatever else this machine runs.
    monkeypatch.setattr(conditions, "_TOLERATED_SHARE", 2)
    monkeypatch.setattr(conditions, "_TOLERATED_SHARE_ON_GPU", 2)


@pytest.fixture(scope="session")
def migrated(tmp_path_factory, worker_id):
    """An empty SQLite database for all processes to copy, as migrating one takes seconds."""
    own = tmp_path_factory.getbasetemp()
    if given := os.environ.get("PACELINE_TEST_MIGRATED"):  # by a test that runs pytest itself
        return given
    home = (own if worker_id == "master" else own.parent) / "migrated"
    with FileLock(f"{home}.lock"):
        if not home.exists():
            env = os.environ | {
                "PACELINE_HOME": str(home),
                "DJANGO_SETTINGS_MODULE": "dashboard.settings",
            }
            subprocess.run(
                [sys.executable, "-m", "paceline", "migrate", "-v0"], cwd=ROOT, env=env, check=True
            )
    return home / "paceline.sqlite3"


@pytest.fixture(scope="session")
def django_db_keepdb():
    return connection.vendor == "sqlite"


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings_parallel_suffix, request):
    if connection.vendor == "sqlite":
        shutil.copy(request.getfixturevalue("migrated"), connection.settings_dict["TEST"]["NAME"])
