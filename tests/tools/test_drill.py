import json
import subprocess
import sys

from tests.support import ROOT, require
from tools.throwaway import PostgreSQL, Redis


def test_nothing_is_lost_or_doubled_when_every_kind_of_fault_strikes():
    require(PostgreSQL.is_installed(), "PostgreSQL")
    require(Redis.is_installed(), "Redis")
    command = [sys.executable, "-m", "tools.drill", "--short"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout.splitlines()[-1])
    assert counts["faults"] == 13 and counts["merged"] and counts["samples_stored"]
    assert [counts[name] for name in ("lost", "doubled", "wrong_merges", "orphans")] == [0] * 4
