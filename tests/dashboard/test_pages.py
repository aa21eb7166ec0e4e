import gzip
import html
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from benchmarks.config.reading import read_project_file
from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.messages import LEASE_HEADER
from benchmarks.records.evidence import Failure, Side
from benchmarks.records.explanation import Explanation, Share
from dashboard.forges.polling import poll
from dashboard.reports.comment import write_comment
from dashboard.reports.run_view import CaseRow, RunView, TestbedRows
from dashboard.services.configuration import apply_project
from dashboard.services.queue.scheduling import rerun
from tests.support import CPU, case_plan, project_file

PULL = "/projects/demo/pulls/7/"
MARKUP = '<img src=x onerror="alert(1)"> 融合'


def comment(client, run):
    return client.get(f"/runs/{run.pk}/comment.md").text


def test_every_page_works_in_every_state_and_names_the_device(project, run, worker, client):
    pages = ["/", "/projects/demo/", PULL, f"/runs/{run.pk}/", "/projects/demo/history/"]
    assert {client.get(page).status_code for page in pages} == {200}
    order = worker.claim()
    worker.report(order, evidence=worker.evidence(order, count=1))
    assert "measuring" in client.get(PULL).text
    worker.finish(order)
    worker.finish_run()
    worker.finish_run()
    for page in [*pages, "/projects/demo/history/?metric=memory"]:
        assert CPU.label in client.get(page).text


@pytest.mark.parametrize(
    "page",
    ["/projects/x/", "/projects/demo/pulls/8/", "/runs/99999999999999999999/", "/projects/%00/"],
)
def test_what_is_not_there_is_a_404(project, client, page):
    assert client.get(page).status_code == 404


def test_an_empty_site_and_an_unserved_pool_say_what_is_wrong(client, add_project, worker):
    assert "paceline project apply" in client.get("/").text
    add_project()
    assert "no live worker" in client.get("/").text
    worker.hello()
    assert "no live worker" not in client.get("/").text


def test_the_comment_gives_verdict_then_table_then_the_classic_block(run, worker, client):
    worker.finish(worker.claim(), noise=0)
    worker.finish(worker.claim(), noise=0, change=0.25)
    text = comment(client, run)
    assert text.startswith("### ❌ Slower in 1 of 2 cases\n")
    first_row = re.search(r"---: \|\n(.*)", text)[1]
    assert re.fullmatch(
        r"\| ddp/2x3x64x64 \| slower \| \+25.0% \(.* to .*\) \| 125.0 ms \| 100.0 ms \| "
        r"1.00 GiB \(\+0.0%, unchanged\) \| 150.0 ms \| 1.20 \|",
        first_row,
    )
    assert "❌ Ember resnet50 time: 125.0ms (= 20000.0ms / 160, " in text.partition("<details>")[2]


@pytest.mark.parametrize(
    ("side", "verdict", "words"),
    [
        (Side.HEAD, "broken", "Head fails where base does not"),
        (Side.BASE, "base broken", "that base cannot"),
        (Side.REFERENCE, "unchanged", "not this pull request's fault"),
    ],
)
def test_the_comment_says_whose_fault_a_failure_is(run, worker, client, side, verdict, words):
    failure = Failure(side=side, kind="crash", message="raised OSError", log="the last words")
    assert worker.finish_run(failures=[failure]).verdict == verdict
    assert words in comment(client, run)
    assert f"{side} raised OSError" in comment(client, run)
    assert "the last words" in client.get(PULL).text


def test_users_text_stays_text_on_pages(add_project, repo, worker, client):
    repo.commit(f"</script>{MARKUP}")
    repo.propose("refs/pull/7/head", MARKUP)
    add_project()
    worker.finish_run(failures=[Failure(side=Side.HEAD, kind="crash", message=MARKUP, log=MARKUP)])
    worker.finish_run()
    for page in ("/", PULL, "/projects/demo/history/"):
        assert "<img" not in client.get(page).text
    assert "融合" in client.get(PULL).text


@given(
    st.lists(st.sampled_from([*"|`*_[]()<>\\\n!#@~&:$ a", "```", "http://x.y", "www.x.y"])).map(
        "".join
    )
)
def test_users_text_stays_text_in_the_comment(text):
    def tags(words):
        case = case_plan(id=f"a{words}", kind="file", suite="a", params={"name": words})
        totals = {Side.HEAD: Totals(seconds=1, steps=1)}
        outcome = Outcome(case=case, verdict="slower", reason=f"a{words}", totals=totals)
        machine = TestbedRows(CPU, "quick", "", "", [CaseRow(outcome)])
        view = RunView(
            "a", "b", "c", "/", f"a{words}", f"b{words}", "done", "slower", machines=[machine]
        )
        written = write_comment(view, "")
        assert not re.search(r"@\w|#\d|://|www\.", written.summary)
        return re.findall(r"</?\w+", MarkdownIt().enable("table").render(written.markdown))

    assert tags(text) == tags("plain")


def test_the_chart_shows_the_pull_request_beside_the_history(project, worker, client):
    worker.finish_run(change=0.5, noise=0)
    worker.finish_run(noise=0)
    source, proposed = re.search(
        'data-source="(.*?)" data-proposed="(.*?)"', client.get(PULL).text
    ).groups()
    chart = client.get(html.unescape(source)).json()
    assert [chart["commits"][str(x)][2] for x in chart["lines"][0]["x"]] == ["First", "Second"]
    assert float(proposed) == pytest.approx(0.15)


def test_page_and_comment_say_why_and_offer_the_traces_and_the_log(run, worker, client):
    order = worker.claim()
    case = order.plan.cases[0].id
    why = Explanation(
        phases=[Share(name="optimizer", base_seconds=0.01, head_seconds=0.04)],
        operators=[
            Share(name=MARKUP, base_seconds=0, head_seconds=0.03, base_calls=0, head_calls=9)
        ],
    )
    evidence = worker.evidence(order, change=0.3)
    worker.report(order, evidence=evidence, explanations={case: why}, journal="building head")
    headers = {"Authorization": f"Bearer {worker.token}", LEASE_HEADER: order.lease}
    for content, status in ((b"<html>", 400), (gzip.compress(b"{}"), 204)):
        address = f"/worker/v1/jobs/{order.job}/traces/0/head"
        assert (
            client.post(address, content, "application/gzip", headers=headers).status_code == status
        )
    worker.report(order)
    assert "phase optimizer (+30.0 ms a step" in comment(client, run)
    page = client.get(f"/runs/{run.pk}/").text
    assert "9 calls a step, was 0" in page and "<img" not in page and "building head" in page
    trace = client.get(re.search('href="([^"]*/traces/[^"]*)"', page)[1])
    assert gzip.decompress(trace.getvalue()) == b"{}"


def test_only_an_admin_can_rerun_and_a_double_click_queues_one(run, worker, client, admin_client):
    worker.finish_run()
    assert "Rerun</button>" not in client.get(PULL).text
    assert "/login/" in client.post(f"/runs/{run.pk}/rerun/").url
    assert "Rerun</button>" in admin_client.get(PULL).text
    for _ in range(2):
        assert admin_client.post(f"/runs/{run.pk}/rerun/").url == PULL
    assert [each.requested_by.username for each in run.project.runs.filter(is_rerun=True)] == [
        "admin"
    ]


def test_a_signed_in_user_without_the_permission_cannot_rerun(run, client, django_user_model):
    client.force_login(django_user_model.objects.create_user("viewer"))
    assert client.post(f"/runs/{run.pk}/rerun/").status_code == 403


def test_a_superseded_commit_is_not_rerun(project, run, repo, admin_client):
    repo.propose("refs/pull/7/head", "Again")
    poll(project)
    answer = admin_client.post(f"/runs/{run.pk}/rerun/", follow=True)
    assert "A newer commit was pushed" in answer.text


def test_a_repositorys_password_is_not_shown(project, client):
    apply_project(project_file(repository="https://user:secret@git.invalid/a.git"))
    assert "git.invalid" in client.get("/").text
    assert "secret" not in client.get("/").text


def test_the_project_page_needs_no_more_queries_as_it_grows(
    project, repo, worker, client, django_assert_max_num_queries
):
    for number in range(10, 20):
        repo.propose(f"refs/pull/{number}/head", f"Change {number}")
    poll(project)
    for _ in range(5):
        worker.finish_run()
    with django_assert_max_num_queries(15):
        client.get("/projects/demo/")


@pytest.mark.parametrize(
    ("head", "title", "listed"),
    [
        ({"change": -0.5, "losses": [9.0] * 3}, "⚠️ Another result", "computes another result"),
        ({"peak_bytes": 2**31}, "❌ More memory", "peak memory rose by 100.0%"),
    ],
)
def test_the_headline_and_the_list_name_what_changed(run, worker, client, head, title, listed):
    worker.finish_run(**head)
    assert comment(client, run).startswith(f"### {title} in 2 of 2 cases")
    assert listed in client.get("/").text


def test_a_pull_request_that_mends_its_base_is_told_that_it_runs(run, worker, client):
    worker.finish_run(failures=[Failure(side=Side.BASE, kind="crash", message="raised \0")])
    assert comment(client, run).startswith("### ✔️ Fixes 2 of 2 cases")
    assert "Head runs 2 cases" in comment(client, run)
    assert "base broken" in client.get("/").text


def test_a_bad_verdict_stands_while_its_rerun_waits(run, worker, client):
    again = rerun(worker.finish_run(change=0.3), None).run
    assert comment(client, again).startswith("### ❌ Slower in 2 of 2 cases so far")
    assert "slower</span><small>run queued" in client.get("/").text


def test_a_run_that_waits_for_its_build_says_so(run, worker, client):
    worker.report(worker.claim(), "waiting", activity="no wheel yet")
    assert comment(client, run).startswith("### ⏳ Waiting for the build")


@pytest.mark.parametrize("subject", ["", "[subject]\nbuild = 'fetch --key secret'"])
def test_the_first_releases_command_still_gets_its_files_unless_they_may_hold_a_secret(
    add_project, repo, worker, client, subject, tmp_path
):
    repo.propose("refs/pull/7/head", "Change")
    add_project(tables=f"{subject}\n[suites.own]\nfile = 'suites/own.py'")
    address = f"/runs/{worker.finish_run().pk}/configuration.tar"
    answer = client.get(address)
    assert answer.status_code == (404 if subject else 200)
    if not subject:
        subprocess.run(["tar", "-xC", tmp_path], input=answer.content, check=True)
        assert list(read_project_file(tmp_path / "demo.toml").files) == ["suites/own.py"]
