import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.messages import Hello
from benchmarks.records.evidence import Failure, Side
from dashboard.services.queue import claims
from dashboard.services.queue.scheduling import rerun
from dashboard.services.queue.sweeper import sweep
from dashboard.storage.results.models import StoredLaunch
from dashboard.storage.runs.models import Job, Run, Worker
from tests.support import CPU, GPU


def let_time_pass():
    past = timezone.now() - timedelta(seconds=1)
    Job.objects.update(lease_expires_at=past)
    sweep()
    Job.objects.update(not_before=past)


def test_reruns_come_first_then_pull_requests_then_the_branch(project, run, repo, worker):
    assert worker.finish_run() == run
    again = rerun(run, None).run
    assert worker.finish_run() == again
    assert worker.finish_run().kind == Run.Kind.BRANCH
    assert worker.claim() is None


def test_a_job_goes_to_one_worker_of_its_pool(project, worker, worker_named):
    assert worker_named("stranger", "other").claim() is None
    assert worker.claim().job != worker_named("two").claim().job


def test_a_gpu_pool_refuses_a_worker_without_one(add_project, worker_named):
    add_project(tables='[pools.rtx]\ndevice = "cuda"')
    answer = worker_named("cpu", "rtx").hello()
    assert answer.status_code == 409
    assert "needs a GPU" in answer.json()["error"]
    assert worker_named("embedded", "*").claim() is None
    plan = worker_named("gpu", "rtx", GPU).claim().plan
    assert (plan.device, plan.profile) == ("cuda", "full")


def test_a_worker_needs_its_token_and_its_own_job(project, worker, worker_named):
    order = worker.claim()
    assert worker_named("two").report(order).status_code == 409
    for worker.token in ("", "wrong"):
        assert worker.report(order).status_code == 401


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[1", "not a JSON object"),
        ('{"protocol": 1}', "testbed: Field required"),
        (Hello(testbed=GPU, protocol=2), "speaks protocol 1"),
    ],
)
def test_a_bad_message_is_explained(worker, body, message):
    answer = worker.post("claim", body)
    assert answer.status_code == 400
    assert message in answer.json()["error"]


def test_a_report_sent_twice_counts_once(project, worker):
    order = worker.claim()
    evidence = worker.evidence(order, count=3)
    for state in ("running", "running", "done", "done"):
        assert worker.report(order, state, evidence=evidence).status_code == 200
    assert StoredLaunch.objects.count() == 3


def test_a_late_report_counts_until_another_attempt_claims_the_job(project, worker, worker_named):
    order = worker.claim()
    let_time_pass()
    assert worker.report(order, evidence=worker.evidence(order, count=2)).status_code == 200
    let_time_pass()
    second = worker_named("two").claim()
    assert second.job == order.job
    assert [len(each.launches) for each in second.known.values()] == [2]
    assert worker.report(order).status_code == 409


@pytest.mark.django_db(transaction=True)
def test_a_claim_honours_a_delay_that_is_committed_under_it(project, worker, monkeypatch):
    has_read = threading.Event()
    monkeypatch.setattr(claims, "may_take", lambda *_: has_read.set() or True)

    def claim():
        try:
            return claims.claim_job(Worker.objects.get(), CPU)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as rival:
        with transaction.atomic():
            Job.objects.update(not_before=timezone.now() + timedelta(hours=1))
            claimed = rival.submit(claim)
            assert has_read.wait(60)
            time.sleep(0.3)  # for it to run into the lock
        assert claimed.result() is None


def test_a_job_that_keeps_killing_its_worker_fails_visibly(run, worker):
    for _ in range(3):
        assert worker.claim().plan.name == "resnet50"
        let_time_pass()
    finished = worker.finish_run()
    assert (finished, finished.verdict) == (run, "not measured")
    assert "gave up after 3 tries" in run.jobs.first().activity


def test_done_without_results_is_no_pass(run, worker):
    worker.report(worker.claim(), "done")
    assert run.jobs.first().state == "queued"


def test_waiting_for_a_build_holds_no_worker_and_ends_not_measured(run, worker):
    worker.report(worker.claim(), "waiting", activity="no wheel yet")
    assert worker.finish_run().kind == Run.Kind.BRANCH
    Run.objects.update(waiting_since=timezone.now() - timedelta(minutes=181))
    let_time_pass()
    worker.report(worker.claim(), "waiting", activity="no wheel yet")
    run.refresh_from_db()
    assert run.verdict == "not measured"
    assert {job.activity for job in run.jobs.all()} == {
        "the build was not ready after 180 min (no wheel yet)"
    }


def test_a_failed_build_is_not_repeated_for_the_next_suite(run, worker):
    failure = Failure(side=Side.HEAD, kind="build", message="did not build")
    worker.finish(worker.claim(), count=0, failures=[failure])
    assert worker.claim().failed_builds == [failure]


def test_suites_share_the_budget_and_one_error_rate(run, worker):
    first = worker.claim()
    worker.finish(first, spent=100)
    second = worker.claim()
    assert (first.budget.seconds, second.budget.seconds) == (600, 1100)
    assert first.family == second.family == 2


def test_time_left_over_goes_back_to_an_undecided_suite_once(run, worker):
    first = worker.claim()
    worker.finish(first, count=2, spent=600)
    worker.finish(worker.claim(), spent=100)
    extra = worker.claim()
    assert (extra.job, extra.budget.seconds) == (first.job, 500)
    worker.finish(extra, count=0, spent=1)
    run.refresh_from_db()
    assert run.verdict == "inconclusive"


def test_only_a_bad_verdict_shows_before_the_run_ends(run, worker):
    order = worker.claim()
    worker.report(order, evidence=worker.evidence(order))
    run.refresh_from_db()
    assert run.status == "running"
    worker.report(order, evidence=worker.evidence(order, count=30, change=0.5))
    run.refresh_from_db()
    assert run.status == "slower"
