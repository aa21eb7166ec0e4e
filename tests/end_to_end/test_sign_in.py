"""Signing in through a stand-in for GitHub's OAuth, on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from tests.support import write_files

ANSWERS = {
    "/login/oauth/access_token": {"access_token": "granted"},
    "/api/v3/user": {"id": 5, "login": "admin", "name": "Not the admin"},
}


class OAuth(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        query = parse_qs(address.query)
        self.send_response(200 if address.path in ANSWERS else 302)
        if "redirect_uri" in query:
            self.send_header(
                "Location", f"{query['redirect_uri'][0]}?code=a&state={query['state'][0]}"
            )
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(ANSWERS.get(address.path)).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def github_url():
    with HTTPServer(("127.0.0.1", 0), OAuth) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_github_user_gets_an_account_of_their_own_and_then_a_role(
    paceline, repo, github_url, tmp_path
):
    repo.commit("First")
    write_files(tmp_path, {"a.toml": 'name = "a"\nrepository = "remote"\nprivate = true\n'})
    paceline.run("project", "apply", tmp_path / "a.toml")
    paceline.env |= {
        "PACELINE_GITHUB_URL": github_url,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    paceline.env |= {"PACELINE_GITHUB_CLIENT_ID": "id", "PACELINE_GITHUB_CLIENT_SECRET": "secret"}
    paceline.start("serve", "--no-worker")
    guest, admin = (
        httpx.Client(base_url=paceline.url, follow_redirects=True, trust_env=False)
        for _ in range(2)
    )

    def post(client, path, **fields):
        client.get("/accounts/login/")
        return client.post(path, data=fields | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})

    assert "Sign in with GitHub" in guest.get("/accounts/login/").text
    assert (
        "did not sign you in" in guest.get("/accounts/github/login/callback/?code=a&state=b").text
    )
    assert re.search(r"Sign out (\S+)<", post(guest, "/accounts/github/login/").text)[1] != "admin"
    assert guest.get("/projects/a/").status_code == 404
    post(admin, "/accounts/login/", username="admin", password=paceline.password)
    post(admin, "/projects/a/settings/role/", name="@Admin", role=1)
    assert [guest.get(f"/projects/a/{each}").status_code for each in ("", "settings/")] == [
        200,
        403,
    ]
    assert (
        "Sign out"
        in post(
            httpx.Client(base_url=paceline.url, follow_redirects=True, trust_env=False),
            "/accounts/github/login/",
        ).text
    )
