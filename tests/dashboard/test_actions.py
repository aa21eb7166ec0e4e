from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.records.evidence import Failure, Side
from dashboard.services.automerge.gating import gate_of
from dashboard.services.queue.scheduling import set_priority
from dashboard.storage.projects.models import Action
from dashboard.storage.results.models import Point, StoredLaunch
from dashboard.storage.runs.models import Run, Worker
from tests.dashboard.conftest import hidden_fields


@pytest.fixture(params=["page", "admin"])
def do(request, admin_client):
    """Does the same deed through a page's form or the admin's action."""

    def act(row, page, name, **fields):
        kind = row._meta
        if request.param == "page":
            return admin_client.post(f"/{kind.model_name}s/{row.pk}/{page}/", fields, follow=True)
        fields |= {"action": name, "_selected_action": row.pk}
        return admin_client.post(f"/admin/runs/{kind.model_name}/", fields, follow=True)

    return act


def audit():
    return [(each.actor, each.text.split()[0]) for each in Action.objects.order_by("pk")]


def test_one_suite_is_rerun_once_and_cancelled(run, worker, do):
    worker.finish_run()
    for _ in range(2):
        do(run, "rerun", "rerun", suite="ddp")
    again = Run.objects.get(is_rerun=True)
    assert [job.suite for job in again.jobs.filter(state="queued")] == ["ddp"]
    do(again, "cancel", "cancel")
    assert "is cancelled already" in do(again, "cancel", "cancel").text
    assert audit() == [("admin", "Asked"), ("admin", "Cancelled")]


def test_a_second_suite_joins_a_waiting_rerun(run, worker, do):
    worker.finish_run()
    for suite in ("ddp", "resnet50"):
        do(run, "rerun", "rerun", suite=suite)
    again = Run.objects.get(is_rerun=True)
    assert (again.jobs.filter(state="queued").count(), len(audit())) == (2, 2)
    assert worker.finish_run() == again


def test_a_waiting_rerun_shows_the_verdict_that_stands(project, run, worker, admin_client):
    worker.finish_run(change=0.3)
    admin_client.post(f"/runs/{run.pk}/void/", {"reason": "a slip"})
    assert Run.objects.get(is_rerun=True).verdict == ""
    admin_client.post(f"/voids/{project.voids.get().pk}/restore/")
    assert Run.objects.get(is_rerun=True).verdict == "slower"
    assert (
        f"What run {run.pk} found still stands"
        in admin_client.get(run.pull_request.get_absolute_url()).text
    )
    assert (
        run.project.runs.get(pk=run.pk).worst["gist"]
        in admin_client.get("/projects/demo/pulls/").text
    )


def test_a_run_is_put_first(project, run, worker, do):
    set_priority(run.pk, Run.Priority.RERUN)
    run.jobs.update(turn_at=timezone.now() - timedelta(days=3))
    branch = project.runs.get(kind=Run.Kind.BRANCH)
    do(branch, "priority", "reprioritise", priority=Run.Priority.RERUN.value)
    assert (worker.finish_run(), audit()) == (branch, [("admin", "Gave")])


def test_a_paused_worker_gets_no_job(project, worker, do, client):
    worker.hello()
    do(Worker.objects.get(), "pause", "pause", paused="yes")
    assert worker.claim() is None
    assert "no live worker" in client.get("/workers/").text
    do(Worker.objects.get(), "pause", "resume", paused="no")
    assert worker.claim()
    assert audit() == [("admin", "Paused"), ("admin", "Resumed")]


def test_a_voided_run_keeps_its_samples_passes_nothing_and_is_measured_again(run, worker, do):
    worker.finish_run(change=0.3)
    assert "Reason: This field is required" in do(run, "void", "void").text
    do(run, "void", "void", reason="another job had the GPU")
    assert Run.objects.get(pk=run.pk).verdict == "not measured"
    assert StoredLaunch.objects.count() == 16
    order = worker.claim()
    assert not any(known.launches for known in order.known.values())
    worker.finish(order)
    assert worker.finish_run().verdict == "unchanged"
    assert audit() == [("admin", "Voided")]


def test_the_gate_does_not_pass_on_voided_samples(run, worker, admin_client):
    worker.finish_run()
    admin_client.post(f"/runs/{run.pk}/void/", {"reason": "suspect"})
    admin_client.post(f"/runs/{Run.objects.get(is_rerun=True).pk}/cancel/")
    assert gate_of(run.pull_request).result == "not measured"


def test_a_workers_time_range_is_voided_and_restored(
    project, run, worker, worker_named, do, admin_client
):
    worker.finish_run(
        failures=[Failure(side=Side.HEAD, kind="crash", message="ECC error")], count=0
    )
    worker.finish(worker.claim())
    worker_named("sound").finish_run()
    now, faulty = timezone.now(), Worker.objects.get(name="one")

    def void(start, end):
        span = {
            "start": f"{now + timedelta(hours=start):%F %R}",
            "end": f"{now + timedelta(hours=end):%F %R}",
        }
        return do(faulty, "void", "void", reason="bad memory", **span).text

    assert "no samples in that time" in void(-3, -2)
    assert "must be after the start" in void(1, -1)
    void(-1, 1)
    assert Run.objects.get(pk=run.pk).verdict == "not measured"
    assert {point.series.case for point in Point.objects.all()} == {"ddp/2x3x64x64"}
    admin_client.post(f"/voids/{project.voids.get().pk}/restore/")
    assert (Run.objects.get(pk=run.pk).verdict, Point.objects.count()) == ("broken", 12)


def test_many_runs_are_rerun_at_once(project, worker, admin_client):
    numbers = [worker.finish_run().pk, worker.finish_run().pk]
    for _ in range(2):
        admin_client.post("/projects/demo/runs/change/", {"run": numbers, "do": "rerun"})
    assert project.runs.filter(is_rerun=True).count() == Action.objects.count() == 2


def test_an_alert_is_found_by_any_of_its_cases(history, client):
    history.add([1] * 20 + [1.1] * 20)
    (alert,) = history.alerts()
    history.project.alerts.update(title="Several cases")
    case = alert.change_points.first().series.case
    for text, found in ((case, True), ("no such case", False)):
        assert ("Several cases" in client.get("/projects/demo/alerts/", {"q": text}).text) == found


def test_many_alerts_are_triaged_at_once(history, admin_client):
    history.add([1] * 20 + [1.1] * 20 + [1.3] * 20)
    numbers = [alert.pk for alert in history.alerts()]
    for change in ({"owner": "ana"}, {"status": "intended"}):
        seen = hidden_fields(admin_client, "/projects/demo/alerts/", "triage/")
        admin_client.post("/projects/demo/alerts/triage/", {"alert": numbers, **change, **seen})
    assert [(each.status, each.owner) for each in history.alerts()] == [("intended", "ana")] * 2
