import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from ninja.throttling import SimpleRateThrottle

from benchmarks.formats.detect import read_results
from dashboard.forges.polling import poll
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.storage.projects.models import ApiToken
from dashboard.storage.results.models import Point
from dashboard.web import upload_limit
from dashboard.web.api.exports import Table
from tests.dashboard.conftest import TWO_SUITES, History
from tests.support import project_file, results_csv, synthetic_values

API = "/api/v1/projects/demo"


def bearer(project, *scopes):
    token = ApiToken.issue("-".join([project.name, *scopes]), project, scopes)
    return {"Authorization": f"Bearer {token}"}


def download(client, path):
    answer = client.get(path)
    assert answer.status_code == 200
    return b"".join(answer.streaming_content)


def test_an_upload_needs_its_scope_and_is_answered_with_a_receipt(history, client):
    def send(headers):
        body = results_csv([{"value": 1}, {"name": "pool", "value": 0}])
        return client.post(
            f"{API}/uploads?commit={history.shas[0]}", body, "text/csv", headers=headers
        )

    good = bearer(history.project, "upload")
    assert [send(each).status_code for each in ({}, bearer(history.project, "read", "run"))] == [
        401,
        403,
    ]
    first, second = send(good), send(good)
    assert (first.status_code, first.json()["results"], first.json()["broken"]) == (201, 2, 1)
    assert (second.status_code, second.json()["new"], second.json()["id"]) == (
        200,
        False,
        first.json()["id"],
    )
    assert good["Authorization"][7:] not in str(list(ApiToken.objects.values()))
    slip = client.post(f"{API}/uploads?pr=7", "", "text/csv", headers=good)
    assert slip.status_code == 400 and "no parameter 'pr'" in slip.text
    ApiToken.objects.all().delete()
    assert send(good).status_code == 401


def test_uploads_are_rate_limited(history, client, settings):
    settings.PACELINE_UPLOADS_PER_MINUTE, headers = 2, bearer(history.project, "upload")
    answers = [client.post(f"{API}/uploads", b"?", "text/plain", headers=headers) for _ in range(3)]
    assert [each.status_code for each in answers] == [400, 400, 429]
    assert 0 < int(answers[2]["Retry-After"]) <= 61


def test_uploads_that_cross_all_count_and_a_new_minute_starts_afresh(
    settings, tmp_path, monkeypatch
):
    settings.PACELINE_HOME, settings.PACELINE_UPLOADS_PER_MINUTE = tmp_path, 50
    for now, allowed in ((1000, 50), (1059, 0), (1060, 50)):
        monkeypatch.setattr(SimpleRateThrottle, "timer", lambda _, now=now: now)
        with ThreadPoolExecutor(8) as pool:
            tries = [
                pool.submit(upload_limit.check_upload_limit, None, Actor("ci")) for _ in range(80)
            ]
        assert (
            sum(isinstance(each.exception(), upload_limit.TooOften) for each in tries)
            == 80 - allowed
        )
    upload_limit.check_upload_limit(None, Actor("another"))


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("get", "/api/v1/nothing", 404),
        ("get", "/api/v1/projects/%00", 404),
        ("get", f"{API}/runs/99999999999999999999999", 404),
        ("get", f"{API}/runs?limit=0", 400),
        ("delete", API, 405),
        ("patch", f"{API}/alerts/1", 400),
        ("post", f"{API}/uploads", 400),
    ],
)
def test_every_error_has_one_shape(history, client, method, path, status):
    headers = bearer(history.project, *ApiToken.Scope.values)
    answer = client.generic(method.upper(), path, b"{", "application/json", headers=headers)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])


def test_paging_gives_every_point_once(history, client):
    history.add(range(1, 26))
    (series,) = client.get(f"{API}/series?case=conv").json()["items"]
    address, values = f"{API}/series/{series['id']}/points?limit=10", []
    while address:
        page = client.get(address).json()
        values, address = values + [each["value"] for each in page["items"]], page["next"]
    assert values == list(range(25, 0, -1))


def test_runs_are_read_rerun_once_and_cancelled(project, run, worker, client, commit_hooks):
    worker.finish_run(change=0.25, noise=0)
    (case, _) = client.get(f"{API}/runs/{run.pk}").json()["cases"]
    assert (case["verdict"], case["time"]["change"]) == ("slower", pytest.approx(0.25))
    assert client.get(f"{API}/pulls/7").json()["head"] == run.head
    headers = bearer(project, "run")
    (again,) = {
        client.post(f"{API}/runs/{run.pk}/rerun", headers=headers).json()["id"] for _ in range(2)
    }
    cancel = [client.post(f"{API}/runs/{again}/cancel", headers=headers) for _ in range(2)]
    assert (cancel[0].json()["state"], cancel[1].status_code) == ("cancelled", 409)
    assert [each.actor for each in project.actions.all()] == ["token demo-run"] * 2


def test_an_alert_is_read_and_triaged(history, client):
    history.add(synthetic_values((30, 1), (20, 1.1)))
    history.alerts()
    (alert,) = client.get(f"{API}/alerts?status=open").json()["items"]
    assert (alert["until"], alert["steps"][0]["change"]) == (
        history.shas[30],
        pytest.approx(0.1, abs=0.01),
    )
    changes = json.dumps({"status": "intended", "note": "safer"})
    answer = client.patch(
        f"{API}/alerts/{alert['id']}",
        changes,
        "application/json",
        headers=bearer(history.project, "triage"),
    )
    assert (answer.json()["status"], answer.json()["note"]) == ("intended", "safer")


@pytest.fixture
def full(add_project, repo, worker):
    """Measured and uploaded points, an alert, and a title that a spreadsheet would run."""
    shas = repo.commit_many(40)
    repo.propose("refs/pull/7/head", '=HYPERLINK("x") 融合')
    history = History(add_project(), shas)
    worker.finish_run()
    worker.finish_run()
    history.add(synthetic_values((20, 1), (20, 0.8)), name="=1+1", unit="ops/s", device="@gpu")
    history.alerts()
    return history.project


@pytest.mark.parametrize("extension", ["csv", "json"])
def test_an_export_imports_again_to_the_same_values(full, repo, client, extension):
    def points(project):
        fields = ["case", "metric", "unit", "framework", "higher_is_better"]
        columns = ["commit__sha", "segment", "value", *(f"series__{each}" for each in fields)]
        return sorted(Point.objects.filter(series__project=project).values_list(*columns))

    before, content = points(full), download(client, f"{API}/export/results.{extension}")
    file = project_file(TWO_SUITES, repo.path)
    copy = apply_project(
        type(file)(**vars(file) | {"config": file.config.model_copy(update={"name": "copy"})})
    )[0]
    poll(copy)
    for project in (copy, full):
        address, headers = f"/api/v1/projects/{project}/uploads", bearer(project, "upload")
        assert client.post(address, content, "text/plain", headers=headers).status_code == 201
        assert points(project) == before
    assert len(read_results(content).readings) == len(before) == 52


def test_everything_exports_and_no_cell_is_a_formula(full, client):
    for table in Table.__args__:
        header, *rows = csv.reader(
            io.StringIO(download(client, f"{API}/export/{table}.csv").decode("utf-8-sig"))
        )
        assert (
            len(json.loads(download(client, f"{API}/export/{table}.json"))[table]) == len(rows) > 0
        )
        assert {len(row) for row in rows} == {len(header)}
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+"))]
