"""Every page in Chromium, on a small synthetic project."""

import os
import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from dashboard.operations.synthetic.generating import generate

HOME = "/projects/synthetic/"
CHART = f"{HOME}history/?case=ddp/1x3x224x224"


@pytest.fixture
def site(transactional_db, live_server, admin_user, monkeypatch):
    monkeypatch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright runs a loop
    live_server.project = generate("synthetic", 400, 30)
    return live_server


@pytest.fixture
def browser(site, page):
    problems = []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda asked: asked.url.startswith(site.url) or problems.append(asked.url))
    page.goto(f"{site.url}/accounts/login/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    page.get_by_role("button", name="Sign in").click()
    yield page
    assert problems == []


def test_every_page_is_accessible_fits_a_phone_and_keeps_to_its_policy(site, browser):
    project = site.project
    slower = project.pull_requests.filter(verdict="slower").first()
    records = [slower, slower.runs.last(), project.alerts.first(), project.bisections.first()]
    lists = [
        "",
        "pulls/",
        "compare/",
        "alerts/?status=all",
        "runs/?kind=bisection",
        "uploads/",
        "settings/",
        f"commits/{project.tip}/",
    ]
    paths = [*(HOME + each for each in lists), *(each.get_absolute_url() for each in records)]
    for place, path in enumerate(
        [*paths, CHART, f"{CHART}&view=table", "/workers/", "/api/v1/docs"]
    ):
        browser.set_viewport_size({"width": 360, "height": 700})
        browser.emulate_media(color_scheme=["light", "dark"][place % 2])
        policy = browser.goto(site.url + path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        browser.wait_for_function("() => !document.querySelector('.chart:not([data-drawn])')")
        if path == "/api/v1/docs":
            browser.get_by_text("List Pull Requests").wait_for()
        assert browser.evaluate("document.documentElement.scrollWidth") <= 360, path
        found = Axe().run(browser).response["violations"]
        assert [each["id"] for each in found if each["impact"] in ("serious", "critical")] == [], (
            path
        )


def test_a_chart_zooms_and_leads_to_a_commit_by_mouse_and_by_keyboard(site, browser):
    browser.goto(site.url + CHART)
    canvas = browser.locator("[data-drawn] canvas")
    canvas.drag_to(
        canvas, source_position={"x": 300, "y": 100}, target_position={"x": 500, "y": 100}
    )
    browser.wait_for_url(re.compile(r"from=\d+&to=\d+"))
    first, last = map(int, re.search(r"from=(\d+)&to=(\d+)", browser.url).groups())
    assert 30 < last - first < 150
    browser.wait_for_function("() => document.activeElement.matches('canvas')")
    canvas.click(position={"x": 400, "y": 200})
    browser.locator(".point").get_by_role("link", name=re.compile("^Run ")).first.wait_for()
    for key in ("Home", "ArrowRight", "Enter"):
        canvas.press(key)
    sha = site.project.commits.get(position=first + 1).sha
    browser.locator(".point").get_by_text(sha[:10]).wait_for()
    browser.reload()
    browser.locator(".point").get_by_text(sha[:10]).wait_for()
    ringed = "at => Chart.getChart(document.querySelector('canvas'))?.pinned === at"
    browser.wait_for_function(ringed, arg=first + 1)
    assert browser.locator(".point").bounding_box()["y"] < canvas.bounding_box()["y"]
