import html
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.formats.detect import read_results
from benchmarks.records.evidence import Failure, Side
from dashboard.forges.polling import poll
from dashboard.reports.charts.comparing import compare
from dashboard.reports.charts.thinning import BUCKETS, thin
from dashboard.services.git.revisions import find_revision
from dashboard.storage.projects.models import Role
from tests.dashboard.conftest import History
from tests.support import synthetic_values

COMPARE = "/projects/demo/compare/"


@given(st.integers(3, 30_000), st.randoms())
def test_thinning_hides_no_spike_and_no_marked_step(count, draws):
    values = np.random.default_rng(0).normal(1, 0.01, count)
    up, down, step = draws.sample(range(count), 3)
    values[up], values[down] = 5, 0.1
    indices, levels = thin(values, [step])
    assert {0, up, down, step, max(0, step - 1), count - 1} <= set(indices.tolist())
    assert len(levels) == len(indices) <= 2 * BUCKETS + 4


def test_a_long_stretch_is_drawn_from_outlines_that_keep_its_spikes(history, client, monkeypatch):
    monkeypatch.setattr("dashboard.reports.charts.lines._OUTLINED_FROM", 100)
    history.add(synthetic_values((40, 1), (1, 3), (150, 1), (1, 0.2), (108, 1)))
    history.alerts()
    (line,) = chart(history, client, "from=1")["lines"]
    assert (line["count"], round(max(line["y"])), round(min(line["y"]), 1)) == (300, 3, 0.2)
    assert len(line["y"]) < 100
    history.add([9], 100)
    assert max(chart(history, client, "from=1")["lines"][0]["y"]) == pytest.approx(5, abs=0.1)


def chart(history, client, query=""):
    series = "&".join(f"series={each.pk}" for each in history.project.series.all())
    return client.get(f"/projects/demo/history/data.json?{series}&{query}").json()


def test_a_chart_has_its_lines_band_marks_and_commits(history, client):
    history.add(synthetic_values((30, 1), (30, 1.1)), segment="old")
    history.add(synthetic_values((20, 2)), 59, segment="new")
    history.add([3] * 60, framework="PyTorch", segment="old")
    history.alerts()
    data = chart(history, client)
    ember, pytorch = data["lines"]
    assert (ember["label"], len(ember["x"]), pytorch["reference"]) == ("Ember", 80, True)
    assert 0.002 < ember["noise"] < 0.012
    assert [(mark["x"], mark["kind"]) for mark in data["marks"]] == [(33, "alert"), (62, "machine")]
    assert history.shas[30].startswith(data["commits"]["33"][0])
    (relative,) = chart(history, client, "y=relative&from=30&to=70")["lines"]
    assert (relative["x"][0], relative["x"][-1]) == (30, 62)
    assert (relative["y"][0], relative["y"][-1]) == pytest.approx((3, 3 / 1.1), rel=0.02)


@pytest.mark.parametrize(
    ("query", "charts"),
    [
        ("", 3),
        ("overlay=1", 1),
        ("case=conv", 2),
        ("q=POO", 1),
        ("testbed=x&from=-1&page=y", 3),
        ("page=99999999999", 3),
        ("case=none", 0),
    ],
)
def test_the_address_chooses_the_charts(history, client, query, charts):
    for name, device in (("conv", "A"), ("conv", "B"), ("pool", "A")):
        history.add([1, 2], name=name, device=device)
    assert client.get(f"/projects/demo/history/?{query}").text.count("<figure") == charts


def test_the_table_has_every_point(history, client):
    history.add(range(1, 151))
    pages = [client.get(f"/projects/demo/history/?view=table&page={n}").text for n in (1, 2)]
    assert [page.count(" s</td>") for page in pages] == [100, 50]


def test_compare_opens_with_what_changed_since_the_last_release(history, repo, client):
    history.add(synthetic_values((20, 1), (20, 1.2)), 260)
    history.add(synthetic_values((40, 1)), 260, name="pool")
    repo.git("tag", "--annotate", "--message=Release", "v1.0", history.shas[270])
    poll(history.project)
    assert re.findall(r"> (\d+ [a-z]+) </a>", client.get(COMPARE).text) == [
        "1 slower",
        "1 unchanged",
    ]
    assert (
        "| conv | time | Ember | unnamed machine | slower | +"
        in client.get("/projects/demo/compare.md").text
    )
    assert "1 faster" in client.get(f"{COMPARE}?from=2999-01-01&to={history.shas[270][:8]}").text


@pytest.mark.parametrize(
    ("levels", "reference", "message"),
    [
        ([(39, 1), (1, 1.3)], 1, "may be outliers"),
        ([(20, 1), (20, 1.3)], 1.3, "the machine changed"),
        ([(10, 1), (1, 2), (9, 1), (20, 0.9)], 1, "1 faster"),
    ],
)
def test_compare_is_not_fooled_by_an_outlier_or_the_machine(
    history, client, levels, reference, message
):
    history.add(synthetic_values(*levels), 260)
    history.add(synthetic_values((20, 1), (20, reference)), 260, framework="PyTorch")
    assert message in client.get(f"{COMPARE}?from={history.shas[275]}").text


def test_compare_says_when_it_cannot_tell(history, client):
    history.add(synthetic_values((20, 1)), segment="old")
    history.add(synthetic_values((20, 2)), 20, segment="new")
    page = client.get(f"{COMPARE}?from={history.shas[15]}&to={history.shas[44]}").text
    assert "1 inconclusive" in page and "changed in between" in page
    assert f"measured 5 commits before {history.shas[44][:7]}" in page


@pytest.mark.parametrize(
    "name", ["nothing", "--all", "2026-13-01", "1990-01-01", "main~1", "a" * 300]
)
def test_an_unknown_revision_is_explained(history, client, name):
    assert 'class="notice error"' in client.get(COMPARE, {"from": name}).text


def test_an_off_branch_tag_is_measured_on_request_and_a_fork_is_no_base(
    add_project, repo, worker, member
):
    tagged = repo.propose("refs/tags/v0.9.1", "Backport", start="main~1")
    fork = repo.propose("refs/pull/7/head", "From a stranger")
    history = History(add_project(), [])
    client = member(history.project, Role.MAINTAINER)
    assert "Measure this pair" in client.get(COMPARE).text
    refused = client.post(f"{COMPARE}measure/", {"from": fork, "to": "main"}, follow=True)
    assert "may not be a base" in refused.text
    for _ in range(2):
        client.post(f"{COMPARE}measure/", {"from": "v0.9.1", "to": "main"})
    assert worker.finish_run(change=0.2) == history.project.runs.get(kind="comparison", base=tagged)
    assert "Slower in 2 of 2 cases" in client.get(COMPARE).text
    assert "Slower in 2 of 2 cases" in client.get("/projects/demo/compare.md").text


def compared(client, old, new="main", page="compare.md"):
    text = client.get(f"/projects/demo/{page}", {"from": old, "to": new}).text
    return [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")][2:]


def test_compare_judges_every_series_and_pages_after(history, client):
    noise = synthetic_values((16, 1))
    history.upload(
        {
            "name": f"case{case:03}",
            "commit": sha,
            "value": value * (1.5 if case == 159 and at > 7 else 1),
        }
        for case in range(160)
        for at, (sha, value) in enumerate(zip(history.shas[-16:], noise, strict=True))
    )
    rows = compared(client, history.shas[-9])
    assert (len(rows), rows[0][0], rows[0][4]) == (160, "case159", "slower")
    pages = [client.get(COMPARE, {"from": history.shas[-9], "page": n}).text for n in (1, 2)]
    assert [page.count('<th scope="row"') for page in pages] == [100, 60]


def test_later_commits_do_not_explain_a_tags_slowdown_away(history, client):
    history.add(synthetic_values((37, 10), (3, 15), (30, 10)), 230, unit="ms")
    (row,) = compared(client, history.shas[250], history.shas[269])
    assert (row[4], row[7]) == ("slower", "15.0 ms")


def test_cases_without_a_result_come_first_and_say_why(history, client):
    history.add(synthetic_values((60, 1), (40, 1.3)), 200, name="slow")
    history.add([*synthetic_values((48, 1)), *["OOM"] * 52], 200, name="large")
    history.add(synthetic_values((50, 1)), 200, name="old")
    history.add(synthetic_values((41, 1)), 200, name="moved", device="V100")
    history.add(synthetic_values((59, 1)), 241, name="moved", device="A100")
    rows = [(row[0], row[4], row[8]) for row in compared(client, history.shas[240])]
    assert rows[:3] == [
        ("large", "broken", "OOM; its last value is from 52 commits before"),
        ("moved", "missing", "main ran on another machine: A100"),
        (
            "old",
            "stale",
            "it has not been measured for unusually long; measured 50 commits before main",
        ),
    ]
    assert rows[3][:2] == ("slow", "slower")
    assert rows[4][2].endswith("ran on another machine: V100")
    assert compared(client, history.shas[280])[0][4] == "broken"


def test_a_case_that_a_worker_finds_broken_is_broken_in_compare(add_project, repo, worker, client):
    project = add_project()
    good = worker.finish_run().head
    repo.commit("Break it")
    poll(project)
    worker.finish_run(failures=[Failure(side=Side.HEAD, kind="crash", message="out of memory")])
    project.refresh_from_db()
    differences = compare(project, *(find_revision(project, each) for each in (good, "main")))
    assert {each.status for each in differences} == {"broken"}


def test_a_charts_links_and_its_export_keep_the_filters(history, client):
    for name in ("conv", "pool"):
        for framework in ("Ember", "JAX", "PyTorch"):
            history.add([1, 2, 3], name=name, framework=framework)
    query = "?q=con&framework=Ember&from=4"
    page = html.unescape(client.get(f"/projects/demo/history/{query}").text)
    title, export = (re.search(rf'href="([^"]*{each}[^"]*)"', page)[1] for each in ("case=", "csv"))
    assert "framework=Ember" in title and "from=4" in title
    readings = read_results(b"".join(client.get(export).streaming_content)).readings
    assert [(each.name, each.framework, each.value) for each in readings] == [
        ("conv", "Ember", 2),
        ("conv", "Ember", 3),
    ]
    relative = client.get(f"/projects/demo/history/{query}&y=relative").context["page"].rows
    assert [each.framework for each in relative[0].series] == ["Ember", "PyTorch"]
