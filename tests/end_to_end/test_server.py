"""The server's commands and API, through real processes."""

import json
import subprocess
import sys
import zipfile

import httpx
import pytest

from tests.support import require, results_csv, wait_for, write_files, zipped
from tools.throwaway import PostgreSQL

CONFIG = 'name = "ember"\nrepository = "remote"\npoll_seconds = 1\nuploads_only = true\n'
API = "/api/v1/projects/ember"
SCOPES = [f"--scope={scope}" for scope in ("read", "upload", "docs", "run", "triage")]


@pytest.fixture
def server(paceline, repo, tmp_path):
    """With a history that steps, and one pull request."""
    repo.commit("First")
    shas = repo.commit_many(40)
    paceline.head = repo.propose("refs/pull/7/head", "融合 the optimizer")
    rows = [{"commit": sha, "value": 1 + (n > 20) / 5 + n % 3 / 1000} for n, sha in enumerate(shas)]
    write_files(tmp_path, {"ember.toml": CONFIG, "history.csv": results_csv(rows).decode()})
    paceline.run("project", "apply", tmp_path / "ember.toml")
    paceline.token = paceline.run("token", "create", "ci", *SCOPES).stdout.strip()
    paceline.env["PACELINE_UPLOADS_PER_MINUTE"] = "9999"
    paceline.start("serve", "--no-worker")
    paceline.ci = {"PACELINE_URL": paceline.url, "PACELINE_TOKEN": paceline.token}
    assert (
        "40 results, stored"
        in paceline.run("upload", tmp_path / "history.csv", **paceline.ci).stdout
    )
    wait_for(lambda: paceline.get(f"{API}/alerts").json()["items"])
    return paceline


def test_ci_uploads_and_an_embedded_install_moves_to_postgresql_and_back(server, repo, tmp_path):
    require(PostgreSQL.is_installed(), "PostgreSQL")
    base = repo.git("rev-parse", "main").strip()
    repo.git("switch", "--detach")
    repo.git("merge", "--no-ff", "--no-edit", server.head)
    event = {"pull_request": {"number": 7, "head": {"sha": server.head}}}
    write_files(
        tmp_path,
        {
            "event.json": json.dumps(event),
            "new.csv": "name,framework,value,unit\nconv,Ember,1800,ms",
        },
    )
    actions = {
        "GITHUB_SHA": repo.git("rev-parse", "HEAD").strip(),
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
        "GITHUB_WORKSPACE": str(repo.path),
    }
    receipt = json.loads(
        server.run("upload", "--json", tmp_path / "new.csv", **server.ci, **actions).stdout
    )
    assert (receipt["commit"], receipt["pull_request"], receipt["verdict"]) == (
        server.head,
        "7",
        "slower",
    )
    assert base[:10] in server.get("/projects/ember/pulls/7/").text
    headers = {"Authorization": f"Bearer {server.token}"}
    docs = zipped({"index.html": "The manual"})
    httpx.put(
        f"{server.url}{API}/docs/{server.head}", content=docs, headers=headers, trust_env=False
    )

    def seen():
        paths = [
            f"{API}/export/results.csv",
            f"{API}/export/uploaded.json",
            "/projects/ember/history/data.json?series=1",
        ]
        return [server.get(path).text for path in [*paths, "/docs/git/ember/pr/7/"]]

    before = seen()
    assert server.run("backup", tmp_path / "first.zip").returncode == 0
    assert "in use" in server.run("restore", tmp_path / "first.zip").stderr
    server.stop()
    with PostgreSQL(fast=True) as database:
        server.env |= {"DATABASE_URL": database.url, "PACELINE_HOME": str(tmp_path / "moved")}
        assert "not a whole backup" in server.run("restore", tmp_path / "new.csv").stderr
        assert server.run("restore", tmp_path / "first.zip").returncode == 0
        assert server.run("backup", tmp_path / "second.zip").returncode == 0
        server.start("serve", "--no-worker")
        assert seen() == before
        ci = server.ci | {"PACELINE_URL": server.url}
        assert server.run("upload", tmp_path / "new.csv", "--commit", base, **ci).returncode == 0
        database.stop()
        assert server.get("/healthz").status_code == 503
        server.stop()
    back = {"DATABASE_URL": "", "PACELINE_HOME": str(tmp_path / "back")}
    assert "holds nothing" in server.run("backup", tmp_path / "second.zip", **back).stderr
    assert server.run("restore", tmp_path / "second.zip", **back).returncode == 0
    assert server.run("backup", tmp_path / "third.zip", **back).returncode == 0
    first, third = (zipfile.ZipFile(tmp_path / f"{name}.zip") for name in ("first", "third"))
    for name in first.namelist():
        rows = (
            [[json.loads(line) for line in each.open(name)] for each in (first, third)]
            if name.endswith("jsonl")
            else [0, 0]
        )
        assert rows[0] == rows[1], name
    assert sorted(first.namelist()) == sorted(third.namelist())


def test_schemathesis_finds_no_server_error_and_no_answer_off_the_schema(server, tmp_path):
    known = '"path.project" = "ember"\n"path.alert" = 1\n"path.series" = 1\n"path.upload" = 1\n'
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{known}")
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    options = [f"--checks={checks}", "--seed=1", "--max-examples=8", "--request-timeout=30"]
    options += ["--phases=fuzzing", f"--header=Authorization: Bearer {server.token}"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/openapi.json"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert " passed" in done.stdout


@pytest.mark.parametrize(
    ("command", "name", "url", "cause"),
    [
        ("doctor", "REDIS_URL", "redis://:hunter2/x@localhost/0", "percent-encode"),
        ("doctor", "DATABASE_URL", "postgresql://me:12/hunter2@localhost/db", "percent-encode"),
        ("worker", "PACELINE_URL", "http://localhost:port", "check its port"),
        ("createsuperuser", "DATABASE_URL", "sqlite:////no/such/folder/db", "cannot use the data"),
    ],
)
def test_a_bad_address_is_named_without_its_password(paceline, command, name, url, cause):
    done = paceline.run(command, **{name: url})
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert name in done.stderr and cause in done.stderr and "hunter2" not in done.stderr


def test_check_deploy_is_clean_and_no_secret_is_built_in(paceline, tmp_path):
    checked = paceline.run(
        "check", "--deploy", "--fail-level=WARNING", PACELINE_URL="https://pace.example"
    )
    assert "no issues (0 silenced)" in checked.stdout
    paceline.run("check", PACELINE_HOME=str(tmp_path / "other"))
    assert len({(tmp_path / home / "secret-key").read_text() for home in ("home", "other")}) == 2
