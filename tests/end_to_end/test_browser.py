"""Pull request, Celery worker, result and chart: real git, torch, Celery and Chromium."""

from tests.support import write_files

SUITE = """
def setup(case, context):
    import torch
    matrix = torch.randn(case["size"], case["size"]).to(context.device)
    return lambda: context.framework.square(matrix)
"""
FAST = "def square(matrix):\n    return matrix @ matrix\n"
SLOW = "def square(matrix):\n    return [matrix @ matrix for _ in range(4)][-1]\n"
CONFIG = """
name = "ember"
repository = "remote"
poll_seconds = 1
calibration_days = 0
[subject]
module = "ember"
[suites.square]
file = "square.py"
cases = [{size = 256}]
"""
DRAWN = """Chart.getChart(document.querySelector("canvas")).data.datasets
    .filter(set => set.label).map(set => set.data.map(point => point.y))"""


def test_a_slow_pull_request_reaches_the_page_and_the_chart(paceline, repo, page, tmp_path):
    repo.commit("Add Ember", {"ember/__init__.py": FAST})
    write_files(tmp_path, {"ember.toml": CONFIG, "square.py": SUITE})
    paceline.start("serve")
    assert paceline.run("project", "apply", tmp_path / "ember.toml").returncode == 0
    problems, hosts = [], set()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("response", lambda answer: answer.status >= 400 and problems.append(answer.url))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))

    page.goto(paceline.url)
    page.get_by_role("link", name="Add Ember").wait_for()
    page.locator(".badge.skipped").wait_for()  # a first commit has no base
    repo.propose("refs/pull/1/head", "Square it four times", {"ember/__init__.py": SLOW})
    page.get_by_role("link", name="Square it four times").click()
    page.get_by_role("heading", name="Slower in 1 of 1 case", exact=True).wait_for()

    page.locator("figure[data-drawn][data-proposed]").wait_for()
    (main,), (proposed,) = page.evaluate(DRAWN)
    assert proposed > main > 0
    page.get_by_text("Speed stats:").click()
    assert "❌ ember square time:" in page.locator("#stats pre").inner_text()

    page.get_by_role("link", name="Charts", exact=True).click()
    page.locator("[data-steered] figure[data-drawn]").wait_for()
    assert page.evaluate(DRAWN) == [[main]]

    page.go_back()
    page.get_by_role("link", name="Sign in").click()
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(paceline.password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Rerun").click()
    page.get_by_role("status").filter(has_text="is queued").wait_for()
    assert problems == []
    assert hosts == {paceline.url.removeprefix("http://")}
