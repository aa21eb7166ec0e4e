"""What GitHub Actions' environment says a job has measured."""

import contextlib
import json
import os
import re
from pathlib import Path

from benchmarks.errors import UsageError
from benchmarks.git import GitError, Repository


def describe_job() -> dict[str, str]:
    """The job's `commit`, and any `pull_request` and `base`. Empty outside GitHub Actions."""
    if not (commit := os.environ.get("GITHUB_SHA", "")):
        return {}
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    if not event.startswith("pull_request") and not os.environ.get("GITHUB_REF", "").startswith(
        "refs/pull/"
    ):
        return {"commit": commit}
    # GITHUB_SHA is then a trial merge, which exists nowhere else.
    try:
        pull = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        job = {"commit": str(pull["head"]["sha"]), "pull_request": str(pull["number"])}
    except (OSError, ValueError, LookupError, TypeError):
        raise UsageError(
            "GITHUB_EVENT_PATH does not describe the pull request; unset GITHUB_SHA, "
            "and give --commit and --pull-request"
        ) from None
    with contextlib.suppress(GitError):
        checkout = Repository(Path(os.environ.get("GITHUB_WORKSPACE") or "."))
        header = checkout.run("cat-file", "commit", "HEAD").partition("\n\n")[0]  # shallow too
        parents = re.findall(r"^parent (\w+)$", header, re.M)
        if parents[1:] == [job["commit"]]:
            job["base"] = parents[0]
    return job
