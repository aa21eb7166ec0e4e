"""Which suites run where and when, runs on request, and release branches."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.services.alerts.bisecting import advance_bisections, bisect_new_alerts
from dashboard.services.alerts.checking import check_project
from dashboard.services.automerge.gating import gate_of
from dashboard.services.queue.pulls import align_runs
from dashboard.services.queue.schedules import queue_scheduled_runs
from dashboard.services.queue.scheduling import cancel
from dashboard.storage.projects.models import ApiToken, Role
from dashboard.storage.runs.models import UNFINISHED, Job, Run

SUITES = """
[suites.resnet50]
batch_sizes = [2]
[suites.ddp]
batch_sizes = [2]
label = "distributed"
pools = ["big"]
[suites.dataloader]
num_workers = [1]
schedule = "0 2 * * *"
pools = ["default"]
[pools.default]
[pools.big]
"""
pytestmark = pytest.mark.usefixtures("commit_hooks")


def waiting(**filters):
    jobs = Job.objects.filter(state__in=UNFINISHED, **filters)
    return sorted(jobs.values_list("run__pool", "suite", "trigger"))


def drain(worker, change=lambda order: 0):
    while order := worker.claim():
        worker.finish(order, change=change(order))


def next_night(project):
    project.refresh_from_db()
    queue_scheduled_runs(project)
    project.schedule_marks.update(at=timezone.now() - timedelta(days=1))
    for _ in range(2):
        queue_scheduled_runs(project)


def test_a_label_adds_its_suite_in_its_pool_and_its_finding_outlasts_it(
    add_project, repo, worker_named
):
    repo.propose("refs/pull/1/head", "Change")
    project, worker = add_project(tables=SUITES), worker_named(pool="*")
    usual = [(pool, "resnet50", "pull request") for pool in ("big", "default")]
    assert waiting(run__kind="pull request") == usual
    drain(worker)
    pull = project.pull_requests.get()
    assert gate_of(pull).result == "passed"
    pull.labels = ["Distributed"]
    align_runs(pull)
    assert (waiting(), gate_of(pull).result) == ([("big", "ddp", "label")], "pending")
    drain(worker, lambda _: 0.3)
    pull.labels = []
    align_runs(pull)
    assert (waiting(), gate_of(pull).result) == ([], "failed")


def test_a_suite_on_request_is_not_required_so_cancelling_it_traps_nobody(
    add_project, repo, worker_named, member
):
    repo.propose("refs/pull/1/head", "Change")
    project = add_project(tables=SUITES)
    drain(worker_named(pool="*"))
    client = member(project, Role.MAINTAINER)
    assert "Measure it too" in client.get("/projects/demo/pulls/1/").text
    client.post("/projects/demo/run-suite/", {"key": "1", "suite": "dataloader"})
    assert waiting() == [("default", "dataloader", "request")]
    cancel(Run.objects.all(), "enough", by_hand=True)
    assert gate_of(project.pull_requests.get()).result == "passed"


def test_a_pull_request_that_triggers_no_suite_skips_the_gate(add_project, repo, client):
    repo.propose("refs/pull/1/head", "Change")
    project = add_project(tables='[suites.resnet50]\ntriggers = ["branch"]')
    refresh_due(project)
    assert waiting() == [("default", "resnet50", "branch")]
    assert gate_of(project.pull_requests.get()).result == "skipped"
    assert "No suite runs on it without a label" in client.get("/projects/demo/pulls/1/").text


def test_a_nightly_suite_gets_history_an_alert_and_a_bisection(add_project, repo, worker_named):
    project, worker = add_project(tables=SUITES), worker_named(pool="*")
    next_night(project)
    assert waiting(suite="dataloader") == [("default", "dataloader", "schedule")]
    drain(worker)
    next_night(project)
    assert waiting() == []  # nothing is new
    shas = repo.commit_many(6)
    poll(project)
    next_night(project)

    def change(order):
        is_slow = [each in shas[3:] for each in (order.base, order.head)]
        return 0.3 * (order.plan.name == "dataloader" and is_slow == [False, True])

    drain(worker, change)
    check_project(project)
    assert project.alerts.get().commits == 6
    bisect_new_alerts(project)
    for _ in range(6):
        drain(worker, change)
        advance_bisections()
    assert project.bisections.get().culprit == shas[3]


def test_any_commit_or_pair_is_started_from_the_api_and_the_page(
    add_project, repo, worker, client, member
):
    shas = repo.commit_many(3)
    project = add_project(tables=SUITES)
    cancel(Run.objects.all(), "not of interest")
    headers = {"Authorization": f"Bearer {ApiToken.issue('ci', project, ['run'])}"}

    def start(**body):
        return client.post("/api/v1/projects/demo/runs", body, "application/json", headers=headers)

    (run,) = start(head=shas[1][:8], suites=["dataloader"]).json()
    assert (run["kind"], run["base"], run["pool"]) == ("default branch", shas[0], "default")
    assert start(head=shas[1], suites=["dataloader"]).json() == [run]
    drain(worker)
    assert project.series.filter(case__startswith="dataloader").exists()
    for wrong, message in (
        ({"head": "nowhere"}, "is no commit"),
        ({"head": "main", "suites": ["dpp"]}, "choose from resnet50, dataloader, ddp"),
        ({"head": "main", "pool": "small"}, "choose from default, big"),
        ({"head": "main", "base": "main"}, "the same commit"),
    ):
        assert message in start(**wrong).json()["error"]
    form = {"head": "main", "base": shas[0], "pool": "big"}
    member(project, Role.MAINTAINER).post("/projects/demo/runs/start/", form)
    assert waiting(run__kind="comparison") == [("big", "resnet50", "request")]


def test_a_release_branch_has_its_own_history_and_alerts(add_project, repo, worker, client):
    project = add_project(
        'release_branches = ["release/*"]', "[suites.resnet50]\nbatch_sizes = [2]"
    )
    for _ in range(3):
        fork = repo.commit("On main")
        poll(project)
        drain(worker)
    backport = repo.propose("refs/heads/release/1.0", "Backport", {"a": "1"})
    repo.commit("Main goes on")
    poll(project)
    drain(worker)
    slow = repo.propose("refs/heads/release/1.0", "Slow backport", {"a": "2"}, start=backport)
    poll(project)
    drain(worker, lambda _: 0.4)
    check_project(project)
    alert = project.alerts.get()
    assert (alert.branch, alert.since.sha, alert.until.sha) == ("release/1.0", backport, slow)
    assert alert.title.endswith("slower on release/1.0")
    assert "Slow backport" in client.get(alert.get_absolute_url()).text
    assert not project.pull_requests.exists()

    def chart(branch):
        (series,) = client.get(
            "/api/v1/projects/demo/series", {"branch": branch, "metric": "time"}
        ).json()["items"]
        return client.get("/projects/demo/history/data.json", {"series": series["id"]}).json()

    release, main = chart("release/1.0"), chart("")
    assert [round(y, 2) for y in release["lines"][0]["y"]] == [0.1] * 6 + [0.14]
    assert [round(y, 2) for y in main["lines"][0]["y"]] == [0.1] * 6
    (mark,) = [each for each in release["marks"] if "forks from main" in each["text"]]
    assert fork.startswith(release["commits"][str(mark["x"])][0])
    table = client.get("/projects/demo/history/", {"branch": "release/1.0", "view": "table"}).text
    assert "Slow backport" in table
    assert "Main goes on" not in table
    compared = client.get("/projects/demo/compare.md", {"from": fork, "to": "release/1.0"}).text
    assert "+40" in compared or "+39" in compared
    bisect_new_alerts(project)
    drain(worker, lambda _: 0.4)
    advance_bisections()
    assert project.bisections.get().culprit == slow
