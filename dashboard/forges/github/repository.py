"""The calls that Paceline makes on one repository."""

import contextlib
import itertools
from collections.abc import Iterator
from datetime import datetime
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from dashboard.forges.github import payloads
from dashboard.forges.github.client import Client, GitHubRefused, Unavailable

Payload = TypeVar("Payload", bound=BaseModel)
_ARTIFACTS_SEARCHED = 300
_DOWNLOAD_SECONDS = 300


def parse(kind: type[Payload], data: Any) -> Payload:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise Unavailable(f"GitHub sent a {kind.__name__} with an unusable {field!r}") from None


@contextlib.contextmanager
def missing_is_fine() -> Iterator[None]:
    try:
        yield
    except GitHubRefused as refusal:
        if refusal.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise


class Repo:
    """A Repo is one repository's API. It caches write access, so make one for each refresh."""

    def __init__(self, client: Client, full_name: str) -> None:
        self.client, self._root = client, f"/repos/{full_name}"
        self.login, self.app_id = client.connection.login, client.connection.app_id
        self._writers: dict[str, bool] = {}

    def read(self, kind: type[Payload], path: str, **query: Any) -> Payload:
        return parse(kind, self.client.call("GET", self._root + path, **query))

    def write(self, method: str, path: str, body: Any = None) -> Any:
        return self.client.call(method, self._root + path, body)

    def _all(self, kind: type[Payload], path: str, inside: str = "", **query: Any) -> list[Payload]:
        return [parse(kind, each) for each in self.client.pages(self._root + path, inside, **query)]

    def can_write(self, login: str) -> bool:
        """Whether a user has write access. `author_association` misreports private members."""
        if login not in self._writers:
            level = "none"
            if login:
                with missing_is_fine():
                    path = f"{self._root}/collaborators/{quote(login, safe='')}/permission"
                    level = self.client.call("GET", path)["permission"]
            self._writers[login] = level in ("admin", "write")
        return self._writers[login]

    def pull(self, number: int) -> payloads.PullDetails:
        return self.read(payloads.PullDetails, f"/pulls/{number}")

    def open_pulls(self) -> list[payloads.PullDetails]:
        return self._all(
            payloads.PullDetails, "/pulls", state="open", sort="created", direction="asc"
        )

    def compare(self, pull: payloads.PullDetails) -> payloads.Comparison | None:
        """Compare head with the target branch as it is now. None if they share no history."""
        try:
            span = f"{quote(pull.base.ref, safe='/')}...{pull.head.sha}"
            return self.read(payloads.Comparison, f"/compare/{span}", per_page=1)
        except GitHubRefused as refusal:
            if "common ancestor" in refusal.message:
                return None
            raise

    def files(self, number: int) -> list[payloads.File]:
        return self._all(payloads.File, f"/pulls/{number}/files")

    def comments(self, number: int) -> list[payloads.IssueComment]:
        return self._all(payloads.IssueComment, f"/issues/{number}/comments")

    def comments_since(self, since: datetime | None) -> Iterator[payloads.ListedComment]:
        """The comments on all issues and pull requests, in the order of their last edit."""
        query = {"since": f"{since:%Y-%m-%dT%H:%M:%SZ}"} if since else {}
        path = f"{self._root}/issues/comments"
        for each in self.client.pages(path, sort="updated", direction="asc", **query):
            yield parse(payloads.ListedComment, each)

    def reviews(self, number: int) -> list[payloads.Review]:
        return self._all(payloads.Review, f"/pulls/{number}/reviews")

    def events(self, number: int) -> list[payloads.IssueEvent]:
        return self._all(payloads.IssueEvent, f"/issues/{number}/events")

    def check_runs(self, commit: str, **query: str) -> list[payloads.CheckRun]:
        path = f"/commits/{commit}/check-runs"
        return self._all(payloads.CheckRun, path, "check_runs", filter="all", **query)

    def statuses(self, commit: str) -> list[payloads.Status]:
        return self._all(payloads.Status, f"/commits/{commit}/statuses")

    def workflow_runs(self, commit: str) -> list[payloads.WorkflowRun]:
        with missing_is_fine():  # an Enterprise Server may have no Actions
            return self._all(
                payloads.WorkflowRun, "/actions/runs", "workflow_runs", head_sha=commit
            )
        return []

    def artifacts(self, name: str) -> list[payloads.Artifact]:
        """The newest artifacts with this name."""
        listed = self.client.pages(f"{self._root}/actions/artifacts", "artifacts", name=name)
        return [parse(payloads.Artifact, a) for a in itertools.islice(listed, _ARTIFACTS_SEARCHED)]

    def artifacts_of(self, run: payloads.WorkflowRun, name: str) -> list[payloads.Artifact]:
        return self._all(
            payloads.Artifact, f"/actions/runs/{run.id}/artifacts", "artifacts", name=name
        )

    def artifact_url(self, number: int) -> str:
        """Where anyone can download an artifact for a minute. Empty if it is gone."""
        with missing_is_fine():
            return self.client.locate(f"{self._root}/actions/artifacts/{number}/zip")
        return ""

    def download(self, artifact: payloads.Artifact) -> Iterator[bytes]:
        path = f"{self._root}/actions/artifacts/{artifact.id}/zip"
        return self.client.download(path, _DOWNLOAD_SECONDS)
