"""`paceline worker` as a real process, against a scripted server."""

import fcntl
import json
import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest
import redis
from celery import Celery
from kombu import Connection

from benchmarks.messages import WAKE_TASK, Hello, queue_name
from tests.support import CPU, ROOT, is_alive, require, stand_in, wait_for
from tests.workers.support import do_job, order_for, require_bubblewrap, station_for
from tools.throwaway import Redis
from workers.client import Server
from workers.sources import tidy_up

PACKAGE = "torch/__init__.py"
SECOND_CASE_HANGS = 'def work(case): time.sleep(600 if case["n"] == 2 else 0.002)'


@pytest.fixture
def start(scripted):
    started = []

    def run(*arguments, prefix=(), **env):
        env = {"PACELINE_URL": scripted.url, "PACELINE_WORKER_TOKEN": "token", **env}
        env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "REDIS_URL": ""} | env
        command = [*prefix, sys.executable, "-m", "paceline", "worker", *arguments]
        started.append(
            subprocess.Popen(command, env=env, cwd=ROOT, stderr=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield run
    for worker in started:
        worker.kill()
        worker.wait()
        print(worker.stderr.read())
        worker.stderr.close()


@pytest.fixture
def head(repo):
    return repo.commit("First", {PACKAGE: stand_in()})


def launches(report):
    return [launch for each in report.evidence.values() for launch in each.launches]


def gated(gate):
    return (
        f"[subject]\nbuild = 'until test -e {gate}; do sleep 0.05; done; cp -r * $PACELINE_OUTPUT'"
    )


def test_a_killed_workers_launches_arrive_before_its_next_claim(
    start, scripted, repo, worker_home, monkeypatch
):
    require_bubblewrap(monkeypatch)
    head = repo.commit("First", {PACKAGE: stand_in(SECOND_CASE_HANGS)})
    scripted.orders.append(order_for(repo, head, suite="cases = [{n = 1}, {n = 2}]"))
    scripted.report_status = lambda report: 503
    worker = start()
    wait_for(
        lambda: any("steps_per" in f.read_text() for f in worker_home.glob("spool/*/*/*.json"))
    )
    children = psutil.Process(worker.pid).children(recursive=True)
    assert "bwrap" in {child.name() for child in children}
    worker.kill()
    wait_for(lambda: not any(is_alive(child.pid) for child in children))
    assert list(worker_home.glob("scratch/*"))

    scripted.report_status = lambda report: 404
    worker = start()
    wait_for(lambda: "reports to deliver" in scripted.held_by)
    scripted.calls.clear()
    scripted.report_status = lambda report: 200
    wait_for(lambda: "claim" in scripted.calls)
    assert scripted.calls.index("failed") < scripted.calls.index("claim")
    assert len(launches(scripted.last())) == 1
    assert not [*worker_home.glob("spool/*/*"), *worker_home.glob("scratch/*")]

    scripted.protocol += 1
    assert worker.wait(60) == 2
    assert "paceline worker: the server speaks protocol 2" in worker.stderr.read()


@pytest.mark.parametrize("status", [200, 409])
def test_a_finished_report_outlives_its_worker(scripted, repo, head, short_turns, status, caplog):
    scripted.report_status = lambda report: 503
    server = Server(scripted.url, "token")
    first, second = station_for(server), station_for(server)
    do_job(order_for(repo, head), first)
    second.spool.recover()
    assert not second.spool  # the first still lives
    first.spool._waiting[0]._folder.release()
    second.spool.recover()
    scripted.report_status = lambda report: status
    second.spool.deliver(server)
    assert not list(second.spool.folder.iterdir())
    if status == 200:
        assert (scripted.last().state, len(launches(scripted.last()))) == ("done", 1)
    else:
        assert "report is dropped: the job has moved on" in caplog.text


def test_a_full_disk_loses_nothing_and_blames_no_commit(start, scripted, repo, head, tmp_path):
    def allow(size):
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    scripted.orders.append(order_for(repo, head, gated(tmp_path / "go")))
    worker = start()
    wait_for(lambda: scripted.activity(1) == "building head")
    allow(0)
    (tmp_path / "go").touch()
    report = wait_for(scripted.last)
    assert (report.state, report.evidence) == ("released", {})
    wait_for(lambda: "cannot write to its disk (File too large)" in scripted.held_by)

    def fill_at_the_first_launch(report):
        if launches(report):
            allow(0)
        return 503 if report.state == "running" else 200

    scripted.report_status = fill_at_the_first_launch
    scripted.orders.append(order_for(repo, head, job=2))
    allow(resource.RLIM_INFINITY)
    report = wait_for(lambda: scripted.last(2))
    assert (report.state, len(launches(report))) == ("done", 1)


def test_the_host_lock_is_awaited_and_held_and_sigterm_drains(
    start, scripted, repo, head, tmp_path
):
    scripted.orders += [order_for(repo, head, gated(tmp_path / "go"), job=job) for job in (1, 2)]
    with (tmp_path / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # pytest is an ancestor, which must not be taken for a CI job that holds the lock.
        holder = subprocess.Popen(["sleep", "600"], pass_fds=[lock.fileno()])
    try:
        worker = start(PACELINE_HOST_LOCK=str(tmp_path / "lock"))
        wait_for(lambda: "host lock" in scripted.held_by)
        assert "claim" not in scripted.calls
    finally:
        holder.kill()
        holder.wait()
    wait_for(lambda: scripted.activity(1) == "building head")
    with (tmp_path / "lock").open() as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    worker.send_signal(signal.SIGTERM)
    (tmp_path / "go").touch()
    assert worker.wait(120) == 0
    assert (scripted.last().state, len(scripted.orders)) == ("done", 1)
    assert not scripted.hellos[-1].takes_forks
    message = worker.stderr.read()
    assert "no sandbox (PACELINE_SANDBOX is none)" in message and "job 1 has ended" in message


def test_once_does_one_job_under_a_lock_that_its_caller_holds(
    start, scripted, repo, head, tmp_path, worker_home
):
    assert start("--once").wait(120) == 0
    scripted.orders += [order_for(repo, head, job=job) for job in (1, 2)]
    lock = str(tmp_path / "lock")
    assert start("--once", prefix=["flock", lock], PACELINE_HOST_LOCK=lock).wait(120) == 0
    assert (scripted.last().state, len(scripted.orders)) == ("done", 1)
    assert not (worker_home / "broker.sqlite3").exists()


def test_the_server_is_reached_through_a_proxy(scripted, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", scripted.url)
    assert Server("http://pace.invalid", "token").hello(Hello(testbed=CPU)).worker == "box"


@pytest.fixture
def broker():
    require(Redis.is_installed(), "Redis")
    with Redis() as server:
        yield server


def send_wake(broker):
    with Celery(broker=broker.url, set_as_current=False, fixups=[]) as sender:
        sender.send_task(WAKE_TASK, queue=queue_name("default"))


def await_reader(broker):
    with redis.Redis.from_url(broker.url) as client:
        wait_for(lambda: not client.llen(queue_name("default")), 60)


@pytest.fixture
def busy(start, scripted, broker, repo, head, tmp_path):
    """A worker that holds a message, and a job that lasts until `go` exists."""
    scripted.lease_seconds = 60
    scripted.orders.append(order_for(repo, head, gated(tmp_path / "go")))
    worker = start(REDIS_URL=broker.url)
    send_wake(broker)
    await_reader(broker)
    wait_for(lambda: scripted.activity(1) == "building head")
    return worker


def test_a_job_longer_than_the_visibility_timeout_runs_once(busy, scripted, broker, tmp_path):
    time.sleep(0.5)
    with Connection(broker.url, transport_options={"visibility_timeout": 0.2}) as other_client:
        other_client.default_channel.client.delete("unacked_mutex")
        other_client.default_channel.qos.restore_visible(interval=1)
    send_wake(broker)  # whether or not that brought the message back, it comes twice
    (tmp_path / "go").touch()
    await_reader(broker)
    busy.terminate()
    assert busy.wait(60) == 0
    assert [job for job, report in scripted.reports if report.state != "running"] == [1]
    assert busy.stderr.read().count("job 1: own of demo") == 1


@pytest.mark.parametrize("crash", ["during the job", "after the job"])
def test_a_worker_listens_again_after_the_broker_crashed(
    busy, scripted, broker, repo, head, tmp_path, crash
):
    if crash == "during the job":
        broker.stop(immediate=True)
    (tmp_path / "go").touch()
    wait_for(lambda: scripted.last() and scripted.calls[-1] == "claim")
    time.sleep(0.5)  # idle again, it acknowledges its message
    broker.stop(immediate=True)
    broker.start()
    scripted.orders.append(order_for(repo, head, gated(tmp_path / "go"), job=2))
    send_wake(broker)
    await_reader(broker)
    wait_for(lambda: scripted.last(2))
    busy.terminate()
    assert busy.wait(60) == 0
    assert [job for job, report in scripted.reports if report.state != "running"] == [1, 2]


def test_a_worker_that_holds_a_message_stops_cleanly_without_its_broker(busy, scripted, broker):
    broker.stop(immediate=True)
    busy.send_signal(signal.SIGINT)
    assert busy.wait(60) == 0
    assert scripted.last().state == "released"
    assert "ERROR" not in {json.loads(line)["level"] for line in busy.stderr}


def test_jobs_are_found_while_the_broker_is_down(start, scripted, repo, head, tmp_path):
    worker = start(REDIS_URL=f"redis+socket://{tmp_path}/absent")
    wait_for(lambda: "claim" in scripted.calls)
    scripted.orders.append(order_for(repo, head, gated(tmp_path / "never")))
    wait_for(lambda: scripted.activity(1) == "building head")
    worker.send_signal(signal.SIGINT)
    assert worker.wait(60) == 0
    assert scripted.last().state == "released"


def test_unused_builds_and_refs_go(scripted, repo, head, worker_home, short_turns):
    def age():
        for path in (*worker_home.glob("builds/*/seal.json"), *worker_home.glob("*/*/last-used/*")):
            os.utime(path, (0, time.time() - 15 * 86400))

    def left():
        tidy_up()
        return [len(list(worker_home.glob(each))) for each in ("builds/*/files", "*/*/last-used/*")]

    context = station_for(Server(scripted.url, "token"))
    do_job(order_for(repo, head), context)
    assert left() == [1, 2]
    age()
    do_job(order_for(repo, repo.commit("Second", {"README": ""})), context)
    assert left() == [1, 2]
    age()
    assert left() == [0, 0]
    assert not list(worker_home.glob("sources/*.git"))
