"""Nothing waits for ever, and one project's trouble is not another's."""

import socket
import threading
from datetime import timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.db import connection
from django.utils import timezone

from benchmarks.config.reading import parse_project
from benchmarks.messages import Hello
from dashboard.forges.polling import poll
from dashboard.services.alerts.bisecting import start_bisection
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.services.errors import Declined
from dashboard.services.git.mirror import mirror_path
from dashboard.services.queue.calibrating import queue_calibration
from dashboard.services.queue.sweeper import sweep
from dashboard.storage.locks import exclusive
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Job, Run, Testbed
from tests.dashboard.conftest import TWO_SUITES
from tests.support import GPU


@pytest.fixture
def other(repo):
    def add(more="", repository=repo.path):
        text = f'name = "other"\nrepository = "{repository}"\n{more}\n{TWO_SUITES}'
        poll(project := apply_project(parse_project(text, str))[0])
        return Project.objects.get(pk=project.pk)

    return add


def test_a_silent_remote_is_given_up_and_shown(project, other, client, monkeypatch, repo):
    monkeypatch.setenv("PACELINE_STALL_SECONDS", "0.3")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        stalled = other(repository=f"git://127.0.0.1:{silent.getsockname()[1]}/x")
    assert "made no progress for 0.3 s" in client.get(stalled.get_absolute_url()).text
    health = client.get("/healthz").json()
    assert (health["status"], health["remotes"]) == ("degraded", "stalled")
    assert 'stalled{at="server",project="other"} 1.0' in client.get("/metrics").text
    monkeypatch.delenv("PACELINE_STALL_SECONDS")
    assert not other().is_stalled


def test_locks_that_a_killed_git_left_in_the_mirror_are_cleared(project, repo):
    for name in ("refs/heads/main.lock", "packed-refs.lock"):
        (mirror_path(project) / name).touch()
    tip = repo.commit("Third")
    poll(project)
    project.refresh_from_db()
    assert (project.poll_error, project.tip) == ("", tip)


def test_a_workers_stall_pauses_its_project_alone(project, other, worker, client):
    other()
    first = worker.claim()
    worker.report(first, "failed", "", activity="git fetch made no progress", remote_stalled=True)
    assert [order and order.project for order in (worker.claim() for _ in range(5))] == [
        "other"
    ] * 4 + [None]
    assert "workers' downloads are stalled" in client.get(project.get_absolute_url()).text
    assert "cannot fetch the project" in client.get("/projects/demo/pulls/7/").text
    Project.objects.filter(pk=project.pk).update(jobs_paused_until=timezone.now())
    probe = worker.claim()
    assert (probe.job, worker.claim(), Job.objects.get(pk=probe.job).failed_attempts) == (
        first.job,
        None,
        0,
    )
    worker.finish(probe)
    assert worker.claim().project == "demo"


def test_projects_take_turns_on_a_shared_worker(project, other, worker):
    other()
    served = []
    for _ in range(4):
        served.append((order := worker.claim()).project)
        worker.finish(order)
    assert served == ["demo", "other"] * 2


def test_another_projects_gpu_pool_locks_no_worker_out(project, other, worker, worker_named):
    other('private = true\npools.default.device = "cuda"\npools.big.device = "cuda"')
    assert worker.hello().status_code == 200
    assert worker.claim().project == "demo"
    refusal = worker_named("two", "big").hello()
    assert (refusal.status_code, "other" in refusal.text) == (409, False)


def test_a_run_that_has_begun_follows_its_removed_pool(run, worker, worker_named, add_project):
    worker.finish(worker.claim())
    add_project(tables=TWO_SUITES + "[pools.new]")
    assert not Run.objects.filter(pool="default").exclude(state="cancelled")
    assert worker_named("two", "new").finish_run().head == run.head


def test_a_run_for_retired_hardware_is_cancelled(project, worker):
    worker.hello()
    runs = [
        queue_calibration(project, "default", 50, Testbed.of(each))
        for each in (GPU, worker.testbed)
    ]
    Run.objects.update(created_at=timezone.now() - timedelta(days=4))
    sweep()
    assert [Run.objects.get(pk=run.pk).state for run in runs] == ["cancelled", "queued"]


def test_a_run_that_is_handed_back_is_queued_and_its_worker_stopped(run, worker, client):
    worker.report(worker.claim(), "released")
    worker.post("hello", Hello(testbed=worker.testbed, is_leaving=True))
    assert Run.objects.get(pk=run.pk).state == "queued"
    assert ">stopped<" in client.get("/workers/").text
    assert "no live worker" in client.get(run.get_absolute_url()).text


def test_a_bisection_takes_only_a_case_of_its_workers_profile(project, worker, worker_named):
    shas, full = (
        list(project.commits.order_by("position").values_list("sha", flat=True)),
        "ddp/2x3x224x224",
    )
    worker.hello()
    with pytest.raises(Declined, match="it has resnet50/2x3x64x64, ddp/2x3x64x64"):
        start_bisection(Actor("ana"), project, shas, full, "default", "time")
    (gpu := worker_named("gpu", testbed=GPU)).hello()
    start_bisection(Actor("ana"), project, shas, full, "default", "time")
    worker.finish_run(), worker.finish_run()
    assert (worker.claim(), gpu.claim().plan.cases[0].id) == (None, full)


def test_builds_at_an_address_are_awaited_until_their_time_is_up(
    add_project, repo, worker, tmp_path
):
    (wheels := tmp_path / "wheels").mkdir()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=wheels)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        head = repo.propose("refs/pull/7/head", "Change")
        project = add_project(f'builds.url = "http://127.0.0.1:{server.server_port}/{{sha}}"')
        for commit in (head, project.tip):
            assert worker.claim() is None
            (wheels / commit).touch()
            poll(project)
        server.shutdown()
    assert (worker.finish_run().head, worker.claim()) == (head, None)
    waiting = Job.objects.filter(state="queued")  # the branch's run, whose base was never built
    assert waiting[0].not_before == waiting[0].run.waiting_since + timedelta(minutes=180)


def test_a_lock_is_held_by_one_connection_at_a_time(db):
    def elsewhere():
        def attempt():
            with exclusive("one") as is_ours:
                got.append(is_ours)
            connection.close()

        (thread := threading.Thread(target=attempt)).start()
        thread.join()

    got = []
    with exclusive("one"):
        elsewhere()
    elsewhere()
    assert got == [False, True]
