"""Pages in Chromium, while things change behind them. The server runs in the test's process."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from benchmarks.messages import DocsRequest, Hello
from dashboard.forges.polling import poll
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Job, Run
from tests.dashboard.conftest import (  # noqa: F401  They are fixtures.
    add_project,
    project,
    run,
    worker,
    worker_named,
)

PULL = "/projects/demo/pulls/7/"
pytestmark = pytest.mark.django_db(transaction=True)
# ruff: noqa: F811


@pytest.fixture(autouse=True)
def _database_beside_playwright(monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # its event loop runs in this thread


@pytest.fixture
def visit(live_server, admin_client, page):
    """Opens a page as an admin. `tick` then lets it update once, without the wait."""
    cookie = admin_client.cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": cookie, "url": live_server.url}])
    page.set_default_timeout(30_000)
    expect.set_options(timeout=30_000)
    page.clock.install()
    page.tick = lambda: page.clock.fast_forward(5000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield lambda path: page.goto(live_server.url + path)
    assert errors == []


def test_a_second_click_on_the_next_page_does_nothing(run, worker, visit, page):
    worker.finish_run()
    visit(PULL)
    page.clock.set_fixed_time(timezone.now())
    box = page.get_by_role("button", name="Rerun").bounding_box()
    with page.expect_navigation():
        page.mouse.click(box["x"] + 9, box["y"] + 9)
    # Wherever Cancel lies now, it is put under the pointer.
    page.get_by_role("button", name="Cancel").evaluate(
        "(b, at) => Object.assign(b.style, {position:'fixed', left:at.x+'px', top:at.y+'px'})",
        box,
    )
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    page.reload()
    assert Run.objects.get(is_rerun=True).state == "queued"
    page.clock.set_fixed_time(timezone.now() + timedelta(seconds=2))
    page.get_by_role("button", name="Cancel").click()
    page.get_by_text("Cancelled run").first.wait_for()


def test_a_page_updates_around_a_form_in_use_and_drops_its_old_notice(run, worker, visit, page):
    worker.finish_run()
    visit(PULL)
    page.get_by_role("button", name="Rerun").click()
    expect(page.get_by_role("status")).to_contain_text("is queued")
    suite = page.get_by_label("Suites to rerun")
    suite.select_option("ddp")
    suite.focus()
    worker.finish_run(change=0.9, count=16)
    page.clock.fast_forward(13_000)
    expect(page.locator(".headline h2")).to_contain_text("Slower")
    expect(suite).to_have_value("ddp")
    expect(suite).to_be_focused()
    expect(page.get_by_role("status")).to_have_count(0)


def test_the_list_of_runs_updates_and_a_tick_stays_with_its_run(project, run, repo, visit, page):
    visit("/projects/demo/runs/")
    page.get_by_label(f"Run {run.pk}", exact=True).check()
    repo.propose("refs/pull/8/head", "Newer")
    poll(project)
    page.tick()
    page.get_by_role("link", name="Newer").wait_for()
    assert [box.get_attribute("value") for box in page.locator("input:checked").all()] == [
        str(run.pk)
    ]


def test_a_page_says_when_the_server_is_away_or_access_is_lost(project, add_project, visit, page):
    visit(PULL)
    page.context.set_offline(True)
    page.tick()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    page.tick()
    expect(page.get_by_role("alert")).to_be_hidden()
    page.context.clear_cookies()
    page.tick()
    expect(page.get_by_role("alert")).to_contain_text("signed in or out")
    add_project("private = true")
    page.tick()
    expect(page.get_by_role("alert")).to_contain_text("no longer have access")


def test_open_pages_learn_of_a_stopped_worker_and_a_newer_push(
    project, run, repo, worker, visit, page
):
    worker.hello()
    order = worker.claim()
    visit(run.get_absolute_url())
    worker.report(order, "released")
    worker.post("hello", Hello(testbed=worker.testbed, is_leaving=True))
    page.tick()
    expect(page.locator(".headline")).to_contain_text(
        "Position 1 in the queue, but the pool has no live"
    )
    repo.propose("refs/pull/7/head", "More", start=run.head)
    poll(project)
    page.tick()
    page.get_by_text("This run is superseded").wait_for()


def test_a_failed_docs_build_says_so_and_is_built_again(add_project, repo, worker, visit, page):
    repo.propose("refs/pull/7/head", "Change")
    add_project('docs.command = "make html"')
    order = DocsRequest.model_validate_json(
        worker.post("claim", Hello(testbed=worker.testbed)).content
    )
    worker.report(order, "done", "", activity="did not build", log="No rule to make html")
    visit(Job.objects.get(pk=order.job).run.get_absolute_url())
    expect(page.locator(".headline")).to_contain_text("The docs were not built")
    page.get_by_role("button", name="Rerun").click()
    page.get_by_role("status").wait_for()
    assert Run.objects.get(is_rerun=True).kind == "docs"


def test_no_table_is_cut_off_on_a_phone(project, run, worker, visit, page):
    worker.hello()
    worker.finish_run(change=0.3), worker.finish_run()
    page.set_viewport_size({"width": 360, "height": 740})
    paths = ["", "pulls/", "pulls/7/", "runs/", "settings/"]
    too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
    for path in [*(f"/projects/demo/{each}" for each in paths), "/workers/", f"/runs/{run.pk}/"]:
        visit(path)
        assert page.locator("html, .scroll").evaluate_all(too_wide) == 0, path
    assert page.locator("td[data-label='Peak memory']").first.is_visible()


def test_links_lead_from_an_empty_server_to_a_worker_and_github(repo, visit, page):
    visit("/")
    page.get_by_role("link", name="Add a project").click()
    text = page.get_by_label("Configuration")
    text.fill(text.input_value().replace("https://github.com/OWNER/REPO.git", str(repo.path)))
    page.get_by_role("button", name="Add the project").click()
    page.get_by_label("The machine's name").fill("box")
    page.get_by_role("button", name="Create its token").click()
    page.get_by_text("PACELINE_WORKER_TOKEN=pw_").wait_for()
    page.reload()
    assert (Project.objects.get().name, "pw_" in page.content()) == ("ember", False)
    page.get_by_role("link", name="Create a GitHub App").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Connect GitHub")
