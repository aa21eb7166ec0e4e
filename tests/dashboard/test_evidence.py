"""A pull request's verdict is that of all its evidence, whichever run gathered it."""

import pytest

from benchmarks.records.evidence import Evidence, Failure, Side
from dashboard.forges.polling import poll
from dashboard.services import actions
from dashboard.services.alerts.watching import watch
from dashboard.services.audit import Actor
from dashboard.services.automerge.gating import gate_of
from dashboard.services.queue.calibrating import queue_calibration
from dashboard.services.queue.scheduling import rerun
from dashboard.storage.projects.models import PullRequest
from dashboard.storage.runs.models import Run
from tests.dashboard.conftest import TWO_SUITES, hidden_fields
from tests.support import CPU, synthetic_launches

ANA, PAGE = Actor("ana"), "/projects/demo/pulls/7/"
OTHER_CPU = CPU.model_copy(update={"cpu": "Another CPU"})
INCONCLUSIVE = {"count": 1, "spent": 600}
pytestmark = pytest.mark.usefixtures("commit_hooks")


def crash(*sides):
    return {
        "count": 0,
        "failures": [Failure(side=s, kind="crash", message="raised") for s in sides],
    }


FINDINGS = {
    "slower": {"change": 0.24},
    "memory": {"peak_bytes": 2**31},
    "other result": {"losses": [9.0] * 3},
    "broken": crash(Side.HEAD),
}


def state():
    pull = PullRequest.objects.get(key="7")
    return pull.verdict, gate_of(pull).result


def test_cancelling_a_rerun_keeps_what_it_found(run, worker, client):
    worker.finish_run(**INCONCLUSIVE)
    assert state() == ("inconclusive", "passed")
    again, order = rerun(run, None).run, worker.claim()
    worker.report(order, evidence=worker.evidence(order, change=0.24))
    actions.cancel(ANA, again)
    assert state() == ("slower", "failed")
    assert "Slower in 1 of 2 cases" in client.get(PAGE).text
    assert f"run {again.pk}</a>: slower" in client.get(run.get_absolute_url()).text


@pytest.mark.parametrize("finding", FINDINGS)
def test_rerunning_another_suite_from_an_earlier_run_lifts_nothing(run, worker, finding):
    worker.finish_run(count=0 if finding == "other result" else 1, spent=600)
    rerun(run, None, "resnet50")
    worker.finish_run(**{"count": 12} | FINDINGS[finding])
    found = state()
    rerun(run, None, "ddp")
    assert state() == found
    worker.finish_run(count=40)
    assert state() == found
    assert found[1] == "failed"


@pytest.mark.parametrize("finding", FINDINGS)
@pytest.mark.parametrize("elsewhere", [{}, {"segment": "new driver"}, {"testbed": OTHER_CPU}])
def test_no_rerun_lifts_a_finding_but_a_void_does(run, worker_named, finding, elsewhere):
    worker_named().finish_run(**FINDINGS[finding])
    rerun(run, None)
    other = worker_named("two", testbed=elsewhere.get("testbed", CPU))
    other.finish_run(count=30, seed=1, segment=elsewhere.get("segment", "one"))
    assert state()[1] == "failed"
    actions.void_run(ANA, run, "another job had the machine")
    assert state() == ("unchanged", "passed")


@pytest.mark.parametrize("elsewhere", [{"segment": "new driver"}, {"testbed": OTHER_CPU}])
def test_a_job_that_goes_on_elsewhere_keeps_its_finding(run, worker, worker_named, elsewhere):
    order = worker.claim()
    worker.report(order, "released", evidence=worker.evidence(order, change=0.24))
    other = worker_named("two", testbed=elsewhere.get("testbed", CPU))
    other.finish_run(segment=elsewhere.get("segment", "one"))
    assert state() == ("slower", "failed")


def test_each_further_testbed_gets_a_tenth_of_the_false_alarms(run, worker, worker_named):
    worker.finish_run()
    rerun(run, None)
    assert (worker.claim().family, worker_named("two", testbed=OTHER_CPU).claim().family) == (2, 20)


def test_a_new_pull_request_of_the_same_commit_inherits_the_finding(project, run, repo, worker):
    worker.finish_run(**crash(Side.HEAD))
    repo.git("update-ref", "refs/pull/8/head", run.head)
    poll(project)
    assert worker.finish_run().verdict == "broken"


def test_cancelling_a_rerun_leaves_a_whole_verdict_whole(run, worker):
    worker.finish_run()
    actions.cancel(ANA, rerun(run, None).run)
    assert state() == ("unchanged", "passed")


def test_a_suite_joins_a_rerun_that_has_just_finished_it(run, worker):
    worker.finish_run()
    rerun(run, None)
    worker.finish(worker.claim(), spent=1200)
    assert [rerun(run, None, "resnet50").adds_work for _ in range(2)] == [True, False]
    orders = [worker.claim(), worker.claim()]
    assert [(each.plan.name, each.rerun) for each in orders] == [("ddp", True), ("resnet50", True)]
    assert orders[1].budget.seconds > 0


def test_a_crash_can_be_accepted_only_once_head_has_run(run, worker, admin_client):
    worker.finish_run(**crash(Side.HEAD))
    assert "accept/" not in admin_client.get(PAGE).text
    rerun(run, None)
    worker.finish_run()
    form = hidden_fields(admin_client, PAGE, "accept/")
    admin_client.post("/projects/demo/accept/", form | {"reason": "an ECC error"})
    assert state() == ("broken", "passed")


def test_a_form_accepts_only_what_it_showed(run, worker, admin_client):
    worker.finish(worker.claim(), change=0.1)
    form = hidden_fields(admin_client, PAGE, "accept/") | {"reason": "worth it"}
    worker.finish(worker.claim(), change=0.9)
    answer = admin_client.post("/projects/demo/accept/", form, follow=True)
    assert ("the gate has changed" in answer.text, state()[1]) == (True, "failed")


@pytest.mark.parametrize("muted", ["", "muted = true"])
def test_a_case_that_is_broken_on_both_sides_blocks_nothing(
    add_project, repo, worker, client, settings, muted
):
    settings.PACELINE_NOTIFY = {"WEBHOOK": "https://chat.invalid/"}
    repo.propose("refs/pull/7/head", "Unrelated")
    project = add_project(tables=TWO_SUITES + muted)
    worker.finish(worker.claim())
    worker.finish(worker.claim(), **crash(Side.HEAD, Side.BASE))
    assert state() == ("base broken", "passed")
    assert "not this pull request&#x27;s fault" in client.get(PAGE).text
    overview = client.get("/").text
    assert ("No slower or broken" in overview, "main is broken" in overview) == (True, True)
    watch(project)
    worker.finish_run(**crash(Side.HEAD))  # the branch's own run
    watch(project)
    assert project.notices.get().text.startswith(f"main is broken at {project.tip[:10]}")


def test_a_head_that_runs_what_base_cannot_is_a_fix(run, worker, client):
    for order in (worker.claim(), worker.claim()):
        (case,) = order.plan.cases
        launches = synthetic_launches(2, case=case.id)
        for launch in launches:
            del launch.sides[Side.BASE]
        evidence = Evidence(launches=launches, failures=crash(Side.BASE)["failures"])
        worker.report(order, "done", evidence={case.id: evidence})
    assert state() == ("base broken", "passed")
    assert "Fixes 2 of 2 cases" in client.get(PAGE).text


def test_voiding_a_calibration_reaches_the_verdicts_that_relied_on_it(project, run, worker):
    queue_calibration(project, "default", Run.Priority.RERUN)
    calibration = worker.finish_run()
    worker.finish_run(count=2, change=0.05, spent=600)
    assert state() == ("slower", "failed")
    actions.void_run(ANA, calibration, "the machine was idle only then")
    assert state() == ("inconclusive", "passed")
    actions.restore(ANA, project.voids.get())
    assert state() == ("slower", "failed")


def test_a_closed_pull_request_is_not_rerun(project, run, repo, worker, admin_client):
    worker.finish_run()
    repo.git("merge", run.head)
    poll(project)
    assert "rerun/" not in admin_client.get(PAGE).text
    assert "is merged" in admin_client.post(f"/runs/{run.pk}/rerun/", follow=True).text
    assert not Run.objects.filter(is_rerun=True).exists()
