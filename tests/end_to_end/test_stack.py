import re
import shutil
import signal
import subprocess

import pytest

from paceline import stack
from tests.support import STAND_IN_SUITE, is_alive, stand_in, wait_for, write_files

PULLS, SLOW_PULL = "/projects/ember/pulls/", "/projects/ember/pulls/1/"
CONFIG = (
    'name = "own"\nrepository = "remote"\nbudget_minutes = 0.01\n[suites.own]\nfile = "own.py"\n'
)


@pytest.fixture
def apply(paceline, repo, tmp_path):
    def run(tables=""):
        repo.commit("First", {"torch/__init__.py": stand_in()})
        write_files(tmp_path, {"own.toml": CONFIG + tables, "own.py": STAND_IN_SUITE})
        assert paceline.run("project", "apply", tmp_path / "own.toml").returncode == 0

    return run


def run_numbers(paceline):
    return [run["id"] for run in paceline.get("/api/v1/projects/ember/runs").json()["items"]]


def test_the_demo_stops_whole_and_goes_on_where_it_stopped(paceline, migrated):
    (home := paceline.folder / "home/demo").mkdir()
    shutil.copy(migrated, home)
    paceline.start("demo")
    assert len(set(re.findall(r"/ember/pulls/\d+/", paceline.get(PULLS).text))) == 3
    assert "already runs" in paceline.run("demo").stderr
    wait_for(lambda: "1 launch" in paceline.get(SLOW_PULL).text, 600, pause=1)
    assert "waiting</span> <small>for the speed verdict" in paceline.page(PULLS)
    assert "Decay the weights" in paceline.get("/docs/git/ember/pr/3/optim.html").text
    runs, processes = run_numbers(paceline), paceline.descendants()
    assert paceline.stop() == 0
    assert not any(map(is_alive, processes))

    paceline.start("demo")
    assert " launch" in paceline.get(SLOW_PULL).text
    assert run_numbers(paceline) == runs
    wait_for(lambda: "running on embedded" in paceline.page(SLOW_PULL))
    processes = paceline.descendants()
    paceline.stop(signal.SIGKILL)
    assert wait_for(lambda: not any(map(is_alive, processes)))


def test_calibrate_runs_two_builds_on_a_worker_through_redis(paceline, apply, redis_url):
    paceline.env["REDIS_URL"] = redis_url
    apply('[subject]\nbuild = "cp -r torch $PACELINE_OUTPUT"')
    paceline.start("serve")
    done = paceline.run("calibrate")
    assert done.returncode == 0, done.stderr
    assert f"Queued {paceline.url}/runs/" in done.stdout
    assert "own/default (planted 25%)" in done.stdout
    assert "in 1 comparison of identical code" in done.stdout
    assert len(list(paceline.folder.glob("home/builds/*/files"))) == 2


def test_a_worker_for_a_gpu_pool_refuses_to_start_without_one(paceline, apply):
    apply('[pools.rtx]\ndevice = "cuda"')
    token = paceline.run("token", "create", "box", "--pool", "rtx").stdout
    paceline.start("serve", "--no-worker")
    env = {"PACELINE_URL": paceline.url, "PACELINE_WORKER_TOKEN": token, "CUDA_VISIBLE_DEVICES": ""}
    refused = paceline.run("worker", **env)
    assert refused.returncode == 2
    assert "pool rtx needs a GPU" in refused.stderr


def test_a_worker_on_another_broker_still_finds_new_jobs(paceline, apply, tmp_path):
    token = paceline.run("token", "create", "box").stdout
    assert "stops working" not in paceline.run("token", "create", "other").stderr
    assert "stops working" in paceline.run("token", "create", "other").stderr
    paceline.start("serve", "--no-worker")
    env = {"PACELINE_URL": paceline.url, "PACELINE_WORKER_TOKEN": token}
    env = paceline.env | env | {"PACELINE_HOME": str(tmp_path / "elsewhere")}
    log = tmp_path / "worker.log"
    with log.open("w") as output:
        worker = subprocess.Popen([*paceline.command, "worker"], env=env, stderr=output)
    try:
        wait_for(lambda: "ready" in log.read_text())
        apply()
        wait_for(lambda: "done on box" in paceline.page("/runs/1/"), pause=1)
    finally:
        worker.kill()
        worker.wait()
    assert "No project has the pool" in paceline.run("token", "create", "a", "--pool", "b").stderr


def test_a_long_log_is_rotated_under_its_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(stack, "_LOG_BYTES", 5)
    with (log := tmp_path / "web.log").open("ab", buffering=0) as writer:
        for line in (b"oldest\n", b"older\n", b"new\n"):
            writer.write(line)
            stack._rotate(log)
    assert ((tmp_path / "web.log.1").read_text(), log.read_text()) == ("older\n", "new\n")


def test_manage_py_reaches_djangos_commands_too(paceline):
    assert "no issues" in paceline.run("check").stdout
    assert paceline.run("nonsense").returncode == 2
