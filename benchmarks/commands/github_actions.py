"""What GitHub Actions' environment says a job has measured."""

import json
import os
import re
from pathlib import Path
from typing import Any

from benchmarks.errors import UsageError
from benchmarks.git import Repository

_NAME_IT = "give --commit, and --pull-request if it is a pull request's"


def describe_job(*, is_commit_named: bool = False) -> dict[str, str]:
    """The job's `commit`, and what is known of its pull request. Empty outside GitHub Actions."""
    if not (commit := os.environ.get("GITHUB_SHA", "")):
        return {}
    name = os.environ.get("GITHUB_EVENT_NAME", "")
    is_pull = name.startswith("pull_request") or os.environ.get("GITHUB_REF", "").startswith(
        "refs/pull/"
    )
    if not is_pull and name not in ("workflow_run", "issue_comment"):
        return {"commit": commit}
    # In these, GITHUB_SHA is a trial merge or the tip of a branch, and not what was measured.
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        if name == "workflow_run":
            return _triggering(event["workflow_run"])
        if name == "issue_comment":
            return _commented(event["issue"], commit, is_commit_named=is_commit_named)
        head, number = str(event["pull_request"]["head"]["sha"]), event["pull_request"]["number"]
    except (OSError, ValueError, LookupError, TypeError):
        raise UsageError(
            f"GITHUB_EVENT_PATH does not describe the event; unset GITHUB_SHA, and {_NAME_IT}"
        ) from None
    checkout, parents = _checkout()
    is_trial_merge = parents[1:] == [head]
    # Such a job checks out the target branch, unless it asks for the pull request.
    if name == "pull_request_target" and not (
        is_commit_named or is_trial_merge or checkout == head
    ):
        has = f"has {checkout[:10]} checked out" if checkout else "has no checkout"
        raise UsageError(
            f"this pull_request_target job {has}, and the pull request is at {head[:10]}, so it "
            f"is unclear what was measured; {_NAME_IT}"
        )
    job = {"commit": head, "pull_request": str(number)}
    return job | ({"base": parents[0]} if is_trial_merge else {})


def _triggering(run: Any) -> dict[str, str]:
    """What the workflow that this job follows has measured."""
    job = {"commit": str(run["head_sha"])}
    if not run["event"].startswith("pull_request"):
        return job
    # The list is empty for a fork.
    if len(pulls := run.get("pull_requests") or []) == 1:
        return job | {"pull_request": str(pulls[0]["number"])}
    return job | {"find_pull_request": "true"}


def _commented(issue: Any, tip: str, *, is_commit_named: bool) -> dict[str, str]:
    if "pull_request" not in issue:
        return {"commit": tip}
    checkout, parents = _checkout()
    if not is_commit_named and (checkout in ("", tip) or len(parents) > 1):
        raise UsageError(f"an issue_comment job is not told what was measured; {_NAME_IT}")
    return {"commit": checkout, "pull_request": str(issue["number"])}


def _checkout() -> tuple[str, list[str]]:
    """The workspace's commit and its parents, which a shallow clone has too."""
    checkout = Repository(Path(os.environ.get("GITHUB_WORKSPACE") or "."))
    if not (commit := checkout.resolve("HEAD")):
        return "", []
    header = checkout.run("cat-file", "commit", commit).partition("\n\n")[0]
    return commit, re.findall(r"^parent (\w+)$", header, re.M)
