import gc

import pytest
from hypothesis import settings

from benchmarks.measuring import conditions, pacing
from tests.support import GitRepo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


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
