"""A webhook to a Sphinx preview: real scheduler, worker and Chromium, and the fake GitHub."""

import hashlib
import hmac
import json

import httpx

from tests.fake_github.server import FakeGitHub
from tests.fake_github.world import APP_ID
from tests.support import STAND_IN_SUITE, stand_in, wait_for, write_files

CONFIG = """
name = "own"
repository = "remote"
poll_seconds = 3600
calibration_days = 0
budget_minutes = 0.01
private = {private}
[suites.own]
file = "own.py"
[docs]
command = '"$PACELINE_PYTHON" -m sphinx --quiet docs "$PACELINE_OUTPUT"'
[github]
repository = "acme/ember"
api_url = "{api}"
comment = "always"
"""
DOCS = {
    "torch/__init__.py": stand_in(),
    "docs/conf.py": "",
    "docs/index.rst": "Home\n====\n\n.. toctree::\n\n   optim\n",
    "docs/optim.rst": "Optimizers\n==========\n\nPlain descent.\n",
}
NOSY = """async (pages) => {
  const attempt = async (action) => {
    try { return String(await action()); } catch { return "refused"; }
  };
  const cookies = Object.getOwnPropertyDescriptor(Document.prototype, "cookie").get;
  const frame = Object.assign(document.createElement("iframe"), {src: pages[0]});
  document.body.append(frame);
  await new Promise((loaded) => { frame.onload = loaded; });
  const popup = window.open(pages[0]);
  await new Promise((waited) => setTimeout(waited, 1000));
  return [
    await attempt(() => cookies.call(document)),
    await attempt(() => frame.contentWindow.document.title),
    await attempt(() => popup.document.title),
    ...await Promise.all(pages.map((page) => attempt(
      async () => (await fetch(page, {credentials: "include"})).text()
    ))),
  ];
}"""


def test_a_webhook_leads_to_a_sphinx_preview_that_cannot_read_the_dashboard(
    paceline, repo, page, tmp_path, request
):
    repo.commit("First", DOCS)
    github = FakeGitHub(repo)
    request.addfinalizer(github.close)
    write_files(
        tmp_path, {"own.py": STAND_IN_SUITE, "key": github.private_key, "secret": github.secret}
    )

    def apply(private):
        write_files(tmp_path, {"own.toml": CONFIG.format(api=github.url, private=private)})
        assert paceline.run("project", "apply", tmp_path / "own.toml").returncode == 0

    credentials = [
        "--app-id",
        APP_ID,
        "--private-key",
        tmp_path / "key",
        "--webhook-secret",
        tmp_path / "secret",
    ]
    assert paceline.run("github", "connect", "--api-url", github.url, *credentials).returncode == 0
    apply("false")
    paceline.start("serve")
    wait_for(lambda: "GET /repos/acme/ember/pulls" in github.requests)
    pull = github.world.open(
        1, {"docs/optim.rst": DOCS["docs/optim.rst"] + "\nNesterov momentum helps.\n"}
    )
    delivery, kind, payload = github.world.outbox[0]
    body = json.dumps(payload).encode()
    signature = hmac.new(github.secret.encode(), body, hashlib.sha256).hexdigest()
    headers = {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Delivery": delivery,
        "X-GitHub-Event": kind,
    }
    httpx.post(f"{paceline.url}/github/webhook/", content=body, headers=headers, trust_env=False)
    preview = f"{paceline.url}/docs/acme/ember/pr/1/"
    wait_for(
        lambda: github.world.own_comments(
            pull, f"differ from base: [optim.html]({preview}optim.html)\n"
        )
    )
    doctor = paceline.run("doctor")
    assert doctor.returncode == 0, doctor.stdout

    page.goto(f"{paceline.url}/admin/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(paceline.password)
    page.get_by_role("button", name="Log in").click()
    page.get_by_text("Site administration").wait_for()
    for private in ("false", "true"):
        apply(private)
        page.goto(f"{paceline.url}/projects/own/pulls/1/")
        page.get_by_role("link", name="API docs preview", exact=True).click()
        page.locator("input[name=q]").fill("nesterov")
        page.keyboard.press("Enter")
        page.locator("#search-results").get_by_text("momentum helps").wait_for(timeout=60_000)
        targets = [
            f"{paceline.url}{path}"
            for path in ("/admin/", "/projects/own/", "/api/v1/projects/own/docs/a")
        ]
        assert set(page.evaluate(NOSY, targets)) == {"refused"}
    assert paceline.get("/docs/acme/ember/pr/1/").status_code == 302
    assert github.violations == []
