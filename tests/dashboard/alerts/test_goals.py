"""The standing against the references, their upgrades, and the weekly report."""

from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.records.evidence import Imported, Side
from dashboard.forges.polling import poll
from dashboard.reports.weekly import send_due_report
from dashboard.services.alerts.checking import check_project
from dashboard.services.alerts.goals import check_goals
from dashboard.services.automerge.accepting import accept
from dashboard.services.queue.schedules import queue_scheduled_runs

TABLES = "[subject]\nname = 'Ember'\n[suites.resnet50]\nbatch_sizes = [2]\n[reference]\n"
FLOOR = '[pools.default]\nfloors = { "resnet50/2x3x64x64" = 0.9 }'
pytestmark = pytest.mark.usefixtures("commit_hooks")


@pytest.fixture
def measure(worker, repo):
    """Adds commits, and measures all that waits. Base takes 0.1 s."""

    def run(project, commits=1, version="2.13", reference=0.1, change=0.0, segment="one", **fields):
        for _ in range(commits):
            repo.commit("More")
        poll(project)
        while order := worker.claim():
            evidence = worker.evidence(order, reference=reference, change=change)
            imported = {Side.REFERENCE: Imported(file="", version=version, python="3.11")}
            worker.report(order, "done", segment, evidence=evidence, imported=imported, **fields)
        check_project(project)
        check_goals(project)

    return run


def marks(client, project, **query):
    numbers = project.series.filter(metric="time").values_list("pk", flat=True)
    data = client.get("/projects/demo/history/data.json", {"series": numbers, **query}).json()
    return [each["text"] for each in data["marks"]]


@pytest.mark.parametrize("limit", ["goal = 0.9", FLOOR])
def test_an_upgraded_reference_crosses_the_goal_and_cuts_no_history(
    add_project, measure, client, limit
):
    project = add_project(tables=TABLES + limit)
    measure(project, 4)
    assert not project.alerts.exists()
    assert "1.00× PyTorch 2.13" in client.get("/projects/demo/").text
    for _ in range(2):
        measure(project, version="2.14", reference=0.053)
    alert = project.alerts.get()
    assert "0.53 of the speed of PyTorch 2.14" in alert.title
    assert alert.title.endswith("of 0.9, since its upgrade from 2.13")
    overview = client.get("/projects/demo/").text
    assert "1 open alert" in overview
    assert "0.53× PyTorch 2.14" in overview
    assert "<canvas" in client.get(alert.get_absolute_url()).text
    assert (
        marks(client, project) == marks(client, project, y="relative") == ["PyTorch 2.13 to 2.14"]
    )
    measure(project, version="2.15")
    assert project.alerts.get().status == "fixed"


def test_one_low_point_raises_no_alert(add_project, measure):
    project = add_project(tables=TABLES + "goal = 0.9")
    measure(project, 4)
    measure(project, reference=0.05)
    measure(project)
    assert not project.alerts.exists()


def test_a_further_reference_runs_on_its_schedule_with_a_goal_of_its_own(
    add_project, measure, worker, client
):
    project = add_project(
        tables=TABLES + "[references.nightly]\npython = '/opt/nightly'\ngoal = 0.8"
    )
    measure(project)
    queue_scheduled_runs(project)
    project.schedule_marks.update(at=timezone.now() - timedelta(days=1))
    project.refresh_from_db()
    queue_scheduled_runs(project)
    order = worker.claim()
    assert (order.reference.python, order.base) == ("/opt/nightly", None)
    worker.finish(order, reference=0.1, change=1.0)  # the machine is slow today
    check_goals(project)
    assert project.alerts.get().title.startswith("0.50 of the speed of nightly")
    overview = client.get("/projects/demo/").text
    assert "1.00× PyTorch 2.13" in overview
    assert "0.50× nightly" in overview


def test_a_new_segment_says_what_changed(add_project, measure, client):
    project = add_project(tables=TABLES)
    measure(project, versions={"numpy": "2.1", "scipy": "1.0"})
    measure(project, segment="two", versions={"numpy": "2.2", "pillow": "11"})
    assert marks(client, project) == [
        "New segment: numpy 2.1 to 2.2, scipy removed, pillow 11 added"
    ]


def test_an_upgraded_worker_goes_on_with_the_segment_that_it_named_otherwise(add_project, measure):
    project = add_project(tables=TABLES)
    measure(project)
    measure(project, 2, segment="renamed", former_segment="one")
    assert set(project.series.values_list("points__segment", flat=True)) == {"one"}
    assert not project.runs.exclude(for_segment="").exists()


def test_the_weekly_report_names_pull_requests_and_reasons(
    add_project, measure, repo, client, settings
):
    settings.PACELINE_NOTIFY = {"EMAIL": "team@paceline.invalid"}
    project = add_project(tables=TABLES + "goal = 0.9\n[alerts]\nreport = '0 8 * * MON'")
    measure(project, 3)
    repo.propose("refs/pull/5/head", "Check *all* bounds", {"a": "1"})
    measure(project, 0, change=0.4)
    accept(project.pull_requests.get(), "ana", "Safety first")
    repo.commit("Check bounds (#5)", {"a": "1"})
    measure(project, 0, change=0.4)
    report = client.get("/projects/demo/report.md").text
    slower, still_open = (
        report.split("## Slower")[1].split("## Faster")[0],
        report.split("## Still open")[1],
    )
    assert "| PyTorch 2.13 | CPU: Test CPU, 4 cores | 0.9, missed | 0.71 |" in report
    assert "Check \\*all\\* bounds](http" in slower
    assert "accepted by ana: Safety first" in slower
    assert "below the goal of 0.9" in still_open
    step = project.alerts.get(kind="step")
    assert "Accepted by ana: Safety first" in client.get(step.get_absolute_url()).text
    assert "Check *all* bounds</a>" in client.get("/projects/demo/report/").text
    assert "Safety" not in client.get("/projects/demo/report/", {"until": "2020-01-01"}).text
    assert "is not a date" in client.get("/projects/demo/report/", {"until": "soon"}).text
    send_due_report(project, timezone.now())
    project.schedule_marks.update(at=timezone.now() - timedelta(days=8))
    for _ in range(2):
        send_due_report(project, timezone.now())
    assert (
        "by #5 Check *all* bounds; accepted by ana"
        in project.notices.get(key__startswith="report").text
    )
