"""From a finding to a fix: the API's one call, what `reproduce` downloads, and the GPU hours."""

from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.records.evidence import Failure, Side
from dashboard.reports.pull_view import view_pull
from dashboard.storage.projects.models import ApiToken
from dashboard.storage.runs.models import Job
from tests.support import GPU, STAND_IN_SUITE

API = "/api/v1/projects/demo"
OWN = "[suites.own]\nfile = 'own.py'\n"


def test_one_call_gives_all_of_a_finding(add_project, repo, worker, client):
    repo.propose("refs/pull/7/head", "Change")
    add_project(tables=OWN + "[suites.resnet50]\nbatch_sizes = [2]")
    crash = Failure(side=Side.HEAD, kind="crash", message="raised", log="Traceback")
    worker.finish(worker.claim(), count=0, failures=[crash])
    order = worker.claim()
    worker.report(order, "done", evidence=worker.evidence(order, change=0.2), journal="building")
    found = client.get("/api/v1/finding", {"project": "demo", "pull_request": "7"}).json()
    (run,) = found["runs"]
    assert found["pull_request"]["gate"]["result"] == "failed"
    assert [(case["case"], case["verdict"]) for case in run["cases"]] == [
        ("own/default", "broken"),
        ("resnet50/2x3x64x64", "slower"),
    ]
    assert run["cases"][0]["failures"][0]["log"] == "Traceback"
    assert (run["jobs"][0]["source"], run["jobs"][1]["log"]) == (STAND_IN_SUITE, "building")
    assert "def setup" in run["jobs"][1]["source"]
    assert run["reproduce"].endswith("/reproduction --case own/default")
    assert client.get("/api/v1/finding", {"run": run["id"]}).json() == found
    assert "give run, or alert" in client.get("/api/v1/finding").json()["error"]


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ("build = 'cp -r ember \"$PACELINE_OUTPUT\"'", 'cp -r ember "$PACELINE_OUTPUT"'),
        ("build = 'make HUSH=hush'", None),
        ("fetch = 'curl -u me:hush'\nbuild = 'cp -r $PACELINE_FETCHED $PACELINE_OUTPUT'", None),
        ("fetch = 'curl -u me:hush'\n[builds]\nlocal = 'bazel build'", "bazel build"),
    ],
)
def test_what_reproduce_downloads_holds_no_secret(add_project, repo, worker, client, keys, told):
    repo.commit("Package", {"ember/__init__.py": ""})
    repo.propose("refs/pull/7/head", "Change")
    pool = "[pools.default]\nenvironment = { KEY = 'hush' }\nmounts = ['/hush']"
    add_project(tables=f"[subject]\npython = '/hush/python'\n{keys}\n{OWN}{pool}")
    answer = client.get(f"{API}/runs/{worker.finish_run(change=0.2).pk}/reproduction")
    assert "hush" not in answer.text
    assert answer.json()["configuration"]["subject"].get("build") == told
    assert answer.json()["suite_files"] == {"own.py": STAND_IN_SUITE}


def test_a_private_projects_command_carries_a_key_to_that_run_alone(
    add_project, repo, worker, client
):
    repo.propose("refs/pull/7/head", "Change")
    project = add_project("private = true")
    run = worker.finish_run()
    url = view_pull(project.pull_requests.get()).reproduce["default"]
    assert client.get(url).status_code == 200
    for wrong in (
        url + "x",
        url.replace(f"runs/{run.pk}/", f"runs/{run.pk + 1}/"),
        url.replace("/reproduction", ""),
    ):
        assert client.get(wrong).status_code == 404


def test_bisections_are_started_read_and_stopped(add_project, repo, client):
    shas = repo.commit_many(4)
    project = add_project()
    headers = {"Authorization": f"Bearer {ApiToken.issue('ci', project, ['run'])}"}
    wanted = {"good": shas[0], "bad": "main", "case": "ddp/2x3x64x64"}
    started = client.post(f"{API}/bisections", wanted, "application/json", headers=headers).json()
    assert (started["bad"], started["state"]) == (shas[-1], "running")
    assert client.get(f"{API}/bisections", {"state": "running"}).json()["items"] == [started]
    stopped = client.post(f"{API}/bisections/{started['id']}/stop", headers=headers).json()
    assert stopped["state"] == "cancelled"


@pytest.mark.parametrize(
    ("path", "known"),
    [
        (f"{API}/pulls?verdict=slow", "slower"),
        (f"{API}/pulls?state=opened", "merged"),
        (f"{API}/runs?verdict=Slower", "unchanged"),
        (f"{API}/series?case=resnet", "resnet50/2x3x64x64"),
        (f"{API}/series?metric=speed", "memory"),
        (f"{API}/series?framework=torch", "PyTorch"),
        (f"{API}/bisections?state=done", "found"),
        ("/projects/demo/pulls/?automerge=on", "blocked"),
        ("/projects/demo/runs/?pool=gpu", "default"),
        ("/projects/demo/alerts/?status=closed", "intended"),
    ],
)
def test_an_unknown_filter_value_is_refused_with_the_known_ones(project, client, path, known):
    answer = client.get(path)
    assert answer.status_code == 400
    assert known in answer.text


def test_gpu_hours_and_waits_are_shown_by_suite_and_trigger(project, worker_named, client):
    worker, now = worker_named(testbed=GPU), timezone.now()
    Job.objects.update(
        queued_at=now - timedelta(minutes=20), not_before=now - timedelta(minutes=12)
    )
    worker.finish(worker.claim())
    order = worker.claim()
    Job.objects.filter(pk=order.job).update(started_at=now - timedelta(minutes=45))
    worker.report(order, "done", evidence=worker.evidence(order), gpus=2)
    page, metrics = client.get("/workers/").text, client.get("/metrics").text
    assert (
        '<td>ddp</td> <td>pull request</td> <td class="number">1</td> <td class="number">1.50<'
        in page
    )
    assert ">12 min<" in page
    labels = 'pool="default",project="demo",suite="ddp",trigger="pull request"'
    assert f"paceline_gpu_seconds_total{{{labels}}} 54" in metrics
    assert 'wait_seconds_bucket{le="300",pool="default",trigger="pull request"} 0' in metrics
    assert 'wait_seconds_bucket{le="900",pool="default",trigger="pull request"} 2' in metrics
