import json
import subprocess
import sys

from tests.support import ROOT, require
from tools.gate_mutations import GUARDS
from tools.throwaway import PostgreSQL


def test_racing_workers_get_every_job_once():
    require(PostgreSQL.is_installed(), "PostgreSQL")
    sizes = ["--workers=12", "--jobs=100", "--pace=100"]
    command = [sys.executable, "-m", "tools.claim_race", *sizes]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(done.stdout)
    assert [figures[name] for name in ("jobs", "given_twice", "left")] == [100, 0, 0]


def test_on_a_quiet_day_no_gpu_waits_for_a_build_and_the_pull_request_merges():
    sizes = ["--open=2", "--pulls=1", "--hours=0", "--day-hours=1", "--jobs=3", "--build-minutes=3"]
    command = [sys.executable, "-m", "tools.simulate_day", "--push-minutes=1", *sizes]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert figures["verdicts"] == {"unchanged": figures["pushes"] - figures["superseded"]}
    assert (figures["gpu_hours_by_use"]["looking_for_builds"], figures["merges"]) == (0, 1)


def test_each_guard_that_the_mutations_take_out_is_still_there():
    assert [each for each in GUARDS if (ROOT / each.file).read_text().count(each.code) != 1] == []
