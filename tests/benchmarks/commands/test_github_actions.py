import json

import pytest

from benchmarks.commands.github_actions import describe_job
from benchmarks.errors import UsageError


@pytest.fixture
def job(repo, tmp_path, monkeypatch):
    repo.tip = repo.commit("First")
    repo.head = repo.propose("refs/pull/7/head", "Change")

    def describe(name, event, **options):
        (tmp_path / "event.json").write_text(json.dumps(event))
        variables = {"SHA": repo.tip, "EVENT_NAME": name, "EVENT_PATH": tmp_path / "event.json"}
        for key, value in (variables | {"WORKSPACE": repo.path, "REF": "refs/heads/main"}).items():
            monkeypatch.setenv(f"GITHUB_{key}", str(value))
        return describe_job(**options)

    return describe


@pytest.mark.parametrize(
    ("event", "pulls", "more"),
    [
        ("push", [{"number": 7}], {}),
        ("pull_request", [{"number": 7}], {"pull_request": "7"}),
        ("pull_request", [], {"find_pull_request": "true"}),
    ],
)
def test_a_workflow_run_job_is_about_the_run_that_it_follows(job, repo, event, pulls, more):
    run = {"head_sha": repo.head, "event": event, "pull_requests": pulls}
    assert job("workflow_run", {"workflow_run": run}) == {"commit": repo.head, **more}


@pytest.mark.parametrize("name", ["pull_request_target", "issue_comment"])
def test_a_job_that_starts_on_the_branch_must_have_the_pull_request_checked_out(job, repo, name):
    event = {
        "pull_request": {"number": 7, "head": {"sha": repo.head}},
        "issue": {"number": 7, "pull_request": {}},
    }
    with pytest.raises(UsageError, match="what was measured; give --commit"):
        job(name, event)
    assert job(name, event, is_commit_named=True)["pull_request"] == "7"
    repo.git("switch", "--detach", repo.head)
    assert job(name, event) == {"commit": repo.head, "pull_request": "7"}
