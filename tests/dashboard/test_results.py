import json
from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.records.evidence import Evidence
from dashboard.forges.polling import poll
from dashboard.services.queue.calibrating import queue_calibration
from dashboard.services.queue.scheduling import rerun
from dashboard.services.results.standing import run_outcomes
from dashboard.storage.results.models import Calibration, Point
from dashboard.storage.runs.models import Run, Worker
from tests.support import GPU, ROOT


def launches(run):
    return run_outcomes(run)[0].time.launches


def test_a_rerun_adds_to_the_evidence(run, worker):
    assert worker.finish_run(count=2, spent=600).verdict == "inconclusive"
    rerun(run, None)
    again = worker.finish_run(count=4)
    assert (again.verdict, launches(again)) == ("unchanged", 6)


def test_rerunning_until_green_does_not_work(run, worker):
    assert worker.finish_run(change=0.08).verdict == "slower"
    for seed in range(3):
        rerun(run, None)
        assert worker.finish_run(count=3, change=0.0, seed=seed).verdict == "slower"


def test_other_hardware_or_another_segment_starts_afresh(add_project, repo, worker, worker_named):
    repo.propose("refs/pull/1/head", "Change")
    add_project(tables='[suites.ddp]\n[pools.default]\nprofile = "quick"')
    run = worker.finish_run(count=4)
    rerun(run, None)
    assert launches(worker_named("gpu", testbed=GPU).finish_run(count=5)) == 5
    rerun(run, None)
    assert launches(worker.finish_run(count=6, segment="new driver")) == 6


def test_only_the_default_branch_makes_history(project, worker):
    worker.finish_run(change=0.5)
    assert not Point.objects.exists()
    worker.finish_run(change=0.2)
    points = Point.objects.filter(series__case="ddp/2x3x64x64", series__metric="time")
    found = {(point.series.framework, point.commit.subject): point.value for point in points}
    expected = {("Ember", "First"): 0.1, ("Ember", "Second"): 0.12, ("PyTorch", "Second"): 0.15}
    assert found == pytest.approx(expected, rel=0.01)


def test_a_commits_own_point_outranks_its_turn_as_a_base(add_project, repo, worker):
    project = add_project()
    own = worker.finish_run(change=0.5)
    repo.commit("Third")
    poll(project)
    worker.finish_run()
    assert set(Point.objects.filter(commit__sha=own.head).values_list("run", flat=True)) == {own.pk}


def test_a_first_commit_is_charted_but_not_judged(add_project, repo, worker):
    repo.git("reset", "--hard", "HEAD~1")
    add_project()
    assert worker.finish_run().verdict == "skipped"
    assert Point.objects.exists()


def test_a_calibration_counts_alarms_and_shows_in_page_and_comment(project, run, worker, client):
    worker.finish_run()
    queue_calibration(project, "default", Run.Priority.RERUN)
    order = worker.claim()
    assert (order.head, order.separate_builds, order.reference) == (order.base, True, None)
    worker.finish(order, count=10, change=0.5)  # a testbed that is badly wrong, once
    worker.finish_run(count=10)
    calibration = Calibration.objects.get()
    assert (calibration.false_alarms, calibration.comparisons) == (1, 2)
    summary = "1 false alarm in 2 comparisons of identical code; smallest detectable change: 3%"
    assert summary in client.get(calibration.testbed.get_absolute_url()).text
    assert summary in client.get(f"/runs/{run.pk}/comment.md").text


def test_a_missed_slowdown_raises_the_detectable_change(add_project, worker):
    project = add_project("threshold_percent = 7\nmargin_percent = 8")
    queue_calibration(project, "default", Run.Priority.RERUN)
    worker.finish_run(count=10)
    assert Calibration.objects.get().detectable == 0.1


def test_an_idle_worker_calibrates_once_and_gives_way(add_project, repo, worker):
    project = add_project()
    worker.finish_run()
    worker.hello()
    assert worker.claim() is None
    Worker.objects.update(busy_at=timezone.now() - timedelta(hours=1))
    worker.hello()
    worker.hello()
    assert project.runs.filter(kind=Run.Kind.CALIBRATION).count() == 1
    order = worker.claim()
    assert not worker.report(order).json()["give_way"]
    repo.propose("refs/pull/1/head", "Change")
    poll(project)
    assert worker.report(order).json()["give_way"]


def test_a_calibration_tells_later_runs_the_noise(project, run, worker):
    queue_calibration(project, "default", Run.Priority.RERUN)
    order = worker.claim()
    assert (order.when_same_code, order.plan.cases[0].fewest_launches) == ("measure", 6)
    worker.finish(order)
    worker.finish(worker.claim())
    order = worker.claim()
    (case,) = order.plan.cases
    assert (case.noise.launches, case.noise.deviation < 0.003) == (8, True)
    worker.finish(order, count=2, change=0.05)
    assert Run.objects.get(pk=run.pk).verdict == "slower"


def test_the_same_code_passes_unmeasured_until_a_rerun_asks(project, run, worker, client):
    for _ in range(2):
        order = worker.claim()
        assert order.when_same_code == "stop"
        evidence = {case.id: Evidence(same_code=True) for case in order.plan.cases}
        worker.report(order, "done", evidence=evidence)
    run.refresh_from_db()
    assert (run.state, run.verdict) == ("done", "unchanged")
    comment = client.get(f"/runs/{run.pk}/comment.md").text
    assert "Unchanged: same code" in comment
    assert "Measured on" not in comment
    assert "unchanged (same code)" in client.get(run.get_absolute_url()).text
    assert client.get(f"/api/v1/projects/demo/runs/{run.pk}").json()["cases"][0]["same_code"]
    assert worker.claim().when_same_code == "measure head"  # the default branch
    rerun(run, None)
    assert worker.claim().when_same_code == "measure"


def test_a_released_workers_report_is_judged(run, worker):
    order = worker.claim()
    report = json.loads((ROOT / "tests/released/a417d75/report.json").read_text())
    worker.post(f"jobs/{order.job}/report", json.dumps(report | {"lease": order.lease}))
    assert [outcome.verdict for outcome in run_outcomes(run)] == ["slower"]
