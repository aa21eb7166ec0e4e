"""The set-up page, `paceline github connect` and `paceline doctor`."""

import html
import json
import re

import pytest

from benchmarks.commands.dispatch import dispatch
from dashboard.services.queue.sweeper import sweep
from dashboard.storage.github.models import Connection
from dashboard.web.github_setup import api_url_of
from paceline.cli import COMMANDS
from tests.fake_github.world import APP_ID
from tests.support import write_files


@pytest.fixture
def paceline(db, capsys, monkeypatch):
    monkeypatch.setattr("dashboard.commands.database.call_command", lambda *_, **__: None)
    return lambda *words: (
        dispatch("paceline", COMMANDS, list(map(str, words))),
        "".join(capsys.readouterr()),
    )


@pytest.mark.parametrize(
    ("address", "api"),
    [
        ("https://github.com", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.example:8443", "https://git.example:8443/api/v3"),
    ],
)
def test_each_kind_of_github_has_its_api(address, api):
    assert api_url_of(address) == api


def test_the_manifest_flow_creates_an_app(github, client, admin_client, settings):
    settings.PACELINE_URL = "https://pace.example"
    assert "/login/" in client.get("/github/setup/").url
    page = admin_client.post(
        "/github/setup/", {"address": github.site, "organisation": "acme"}
    ).text
    state = re.search(
        rf'action="{github.site}/organizations/acme/settings/apps/new\?state=(.+?)"', page
    )[1]
    manifest = json.loads(html.unescape(re.search(r'name="manifest" value="(.*?)"', page)[1]))
    assert manifest["hook_attributes"]["url"] == "https://pace.example/github/webhook/"
    assert manifest["default_permissions"]["contents"] == "read"

    def come_back(code, state):
        return admin_client.get(
            "/github/setup/done/", {"code": code, "state": state}, follow=True
        ).text

    assert "not begun in this browser" in come_back("good", "other")
    assert "404" in come_back("stale", state)
    assert not Connection.objects.exists()
    done = come_back("good", state)
    assert "apps/paceline/installations/new" in done
    assert github.secret not in done
    connection = Connection.objects.get()
    assert (connection.app_id, connection.api_url, connection.private_key) == (
        APP_ID,
        github.url,
        github.private_key,
    )


def test_credentials_by_hand_are_checked_before_they_replace_others(github, paceline, tmp_path):
    write_files(tmp_path, {"key": github.private_key, "token": "robot-token\r\n", "bad": "wrong"})

    def connect(*options):
        return paceline("github", "connect", "--api-url", github.url + "/", *options)

    assert "as paceline[bot]" in connect("--app-id", APP_ID, "--private-key", tmp_path / "key")[1]
    for options, cause in [
        (["--token", tmp_path / "bad"], "Bad credentials"),
        (["--token", "ghp_secret"], "takes the path"),
        (["--app-id", APP_ID, "--private-key", tmp_path / "bad"], "not the PEM file"),
        (["--app-id", 1, "--private-key", tmp_path / "key"], "401"),
        (["--app-id", APP_ID], "give either"),
    ]:
        status, message = connect(*options)
        assert (status, cause in message, "ghp_secret" in message) == (2, True, False), message
    assert Connection.objects.get().app_id == APP_ID
    assert connect("--token", tmp_path / "token")[0] == 0
    assert Connection.objects.get().login == "robot"


def test_the_doctor_names_each_fault_and_its_mend(bot, github, paceline, monkeypatch):
    monkeypatch.setattr("dashboard.operations.doctor._get", lambda url: "")
    bot.configure(switches="merge = true")
    bot.worker.hello()
    assert "fault  scheduler: silent" in paceline("doctor")[1]
    sweep()
    assert paceline("doctor")[0] == 0
    github.permissions["contents"] = "read"
    status, message = paceline("doctor")
    assert status == 1
    assert re.search(r"fault .* lacks contents: write\n +-> grant", message)
    github.permissions = None
    assert "installations/new" in paceline("doctor")[1]
    Connection.objects.all().delete()
    assert "/github/setup/" in paceline("doctor")[1]
