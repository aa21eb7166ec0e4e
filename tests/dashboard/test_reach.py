"""Reach and recorded metrics on the server, with synthetic traces and samples."""

import pytest

from benchmarks.records.evidence import Recorded
from benchmarks.records.reach import Trace
from dashboard.forges.polling import poll
from dashboard.services.alerts.checking import check_project
from dashboard.services.automerge.gating import gate_of
from dashboard.storage.results.models import StoredLaunch

pytestmark = pytest.mark.usefixtures("commit_hooks")
ADAMW, CODE = "python/flow/adamw.py", "class AdamW:\n    def step(self):\n        return 1\n"
SUITES = "[suites.resnet50]\nbatch_sizes = [2]\n[suites.own]\nfile = 'own.py'\ntriggers = ['{}']\n"


def drain(worker, breaks=lambda commit: None):
    """Only the suite `own` runs AdamW. Returns the suites of pull requests, in their order."""
    suites = []
    while order := worker.claim():
        suites += [order.plan.name] * bool(order.pull_request)
        path = "flow/adamw.py" if order.traces_all else ADAMW
        functions = {path: {"AdamW.step": [0, 1]}} if order.plan.name == "own" else {}
        trace = Trace(functions=functions, imported={file.path: True for file in order.changed})
        evidence = worker.evidence(order, trace=trace)
        for launch in (launch for each in evidence.values() for launch in each.launches):
            for side, commit in (("head", order.head), ("base", order.base)):
                if order.plan.name == "own" and (count := breaks(commit)) is not None:
                    launch.sides[side].recorded = {
                        "graph breaks": Recorded(value=count, exact=True)
                    }
        assert worker.report(order, "done", evidence=evidence).status_code == 200
    return suites


@pytest.fixture
def traced(add_project, repo, worker):
    def add(trigger):
        repo.commit("Add AdamW", {ADAMW: CODE})
        project = add_project(tables=SUITES.format(trigger))
        drain(worker)
        return project

    return add


def propose(project, repo, number, files):
    repo.propose(f"refs/pull/{number}/head", "Change", files)
    poll(project)
    return project.pull_requests.get(key=number)


def test_the_page_comment_and_api_name_what_no_case_ran(traced, repo, worker, admin_client):
    pull = propose(traced("branch"), repo, 1, {ADAMW: CODE.replace("1", "2")})
    assert drain(worker) == ["resnet50"]
    run, page = pull.runs.get(), "/projects/demo/pulls/1/"
    comment = admin_client.get(f"/runs/{run.pk}/comment.md").text
    assert "Unchanged in 1 of 1 case, but none runs the change" in comment
    assert f"No case runs {ADAMW}; the suite `own` does." in comment
    assert admin_client.get(f"/api/v1/projects/demo/runs/{run.pk}").json()["not_run"] == [ADAMW]
    assert 'name="suite" value="own">Run own' in admin_client.get(page).text
    admin_client.post(f"/runs/{run.pk}/rerun/", {"suite": "own"})
    assert drain(worker) == ["own"]
    assert f"1 case runs the change to {ADAMW}." in admin_client.get(page).text


def test_a_suite_runs_first_for_a_change_that_it_reaches_and_else_not_at_all(traced, repo, worker):
    project = traced("reach")
    assert not any("AdamW" in str(each.samples) for each in StoredLaunch.objects.all())
    propose(project, repo, 1, {ADAMW: CODE.replace("1", "2")})
    first, second = worker.claim(), worker.claim()
    assert (first.plan.name, second.plan.name) == ("own", "resnet50")
    assert first.budget.seconds == pytest.approx(3 * second.budget.seconds)
    pull = propose(project, repo, 2, {ADAMW: CODE + "def other():\n    return 2\n"})
    assert drain(worker) == ["resnet50"] and gate_of(pull).result == "passed"


def test_a_suite_that_was_never_traced_runs(add_project, repo, worker):
    repo.propose("refs/pull/1/head", "Change", {ADAMW: CODE})
    add_project(tables=SUITES.format("reach"))
    assert drain(worker) == ["resnet50", "own"]


def test_a_released_worker_gets_no_suite_that_it_cannot_run(add_project, worker):
    add_project(tables="[suites.optimizer]\n[suites.resnet50]")
    worker.revision = 1
    assert (worker.claim().plan.name, worker.claim()) == ("resnet50", None)


def test_an_exact_count_gates_charts_alerts_and_exports(add_project, repo, worker, client):
    project = add_project(tables=SUITES.format("reach") + "paths = ['*']")
    drain(worker, lambda commit: 0)
    pull = propose(project, repo, 1, {ADAMW: CODE})
    drain(worker, lambda commit: 7 * (commit == pull.head))
    assert gate_of(pull).why == "graph breaks went from 0 to 7 in own/default"
    assert "Worse graph breaks in 1 of 2 cases" in client.get("/projects/demo/pulls/1/").text
    worse = repo.commit("Break the graph")
    poll(project)
    drain(worker, lambda commit: 7 * (commit == worse))
    check_project(project)
    alert = project.alerts.get()
    assert (alert.title, alert.until.sha) == ("own/default: graph breaks 0 to 7", worse)
    series, home = project.series.get(metric="graph breaks"), "/projects/demo/"
    assert client.get(f"{home}history/data.json?series={series.pk}").json()["lines"][0]["y"] == [
        0,
        0,
        7,
    ]
    assert "graph breaks" in client.get(f"{home}compare/?from={alert.since.sha}").text
    for path in (
        home,
        alert.get_absolute_url(),
        f"{home}report/",
        f"{home}history/?metric=graph breaks&view=table",
    ):
        assert client.get(path).status_code == 200
    assert b"graph breaks" in client.get(f"/api/v1{home}export/results.csv").getvalue()
