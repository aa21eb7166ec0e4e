import json
import subprocess
import sys

from tests.support import ROOT, require
from tools.gate_mutations import GUARDS
from tools.simulate_day import simulate
from tools.throwaway import PostgreSQL


def test_racing_workers_get_every_job_once():
    require(PostgreSQL.is_installed(), "PostgreSQL")
    sizes = ["--workers=12", "--jobs=100", "--pace=100"]
    command = [sys.executable, "-m", "tools.claim_race", *sizes]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(done.stdout)
    assert [figures[name] for name in ("jobs", "given_twice", "left")] == [100, 0, 0]


def test_on_a_quiet_day_a_verdict_takes_the_build_and_the_longest_job(db):
    figures = simulate(seed=1, pulls=1, hours=0, build_minutes=3)
    assert figures["verdicts"] == {"unchanged": figures["pushes"] - figures["superseded"]}
    assert 8 <= figures["p95_minutes_from_build"] <= 10
    assert figures["gpu_hours_by_use"]["looking_for_builds"] > 0


def test_each_guard_that_the_mutations_take_out_is_still_there():
    assert [each for each in GUARDS if (ROOT / each.file).read_text().count(each.code) != 1] == []
