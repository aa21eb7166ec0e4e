"""Shows the gate as a check run, or with a plain token as a commit status."""

from typing import Any

from dashboard.forges.github.events import RERUN_BUTTON
from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.reports.pull_comment import check_title, write_pull_comment
from dashboard.reports.pull_view import PullView, view_pull
from dashboard.services.automerge.gate import Gate, GateResult
from dashboard.services.automerge.gating import gate_of
from dashboard.storage.github.models import PullRequestSync
from dashboard.storage.projects.models import PullRequest

_LONGEST_STATUS = 140
_BUTTON = {
    "label": "Rerun",
    "description": "Measure again, adding evidence",
    "identifier": RERUN_BUTTON,
}
_STRICTEST_FIRST = ["failure", "action_required", None, "neutral", "success", "skipped"]
_STATUS_STATES = {None: "pending", "failure": "failure", "action_required": "error"}


def conclusion(gate: Gate) -> str | None:
    """The check's conclusion, or None while pending. GitHub passes `neutral` and `skipped` too."""
    match gate.result:
        case GateResult.PENDING:
            return None
        case GateResult.PASSED:
            return "success"
        case GateResult.SKIPPED:
            return "skipped"
    if not gate.required:
        return "neutral"
    return "failure" if gate.result is GateResult.FAILED else "action_required"


def publish_check(repo: Repo, pull: PullRequest, sync: PullRequestSync, view: PullView) -> None:
    """Publish the gate on the head, and on its merge-queue groups without measuring them."""
    is_open = pull.state == PullRequest.State.OPEN
    if sync.open_check_id and not (is_open and sync.open_check_head == pull.head):
        with missing_is_fine():
            output = {"title": "Superseded" if is_open else "Closed", "summary": "Not measured."}
            change = {"status": "completed", "conclusion": "cancelled", "output": output}
            repo.write("PATCH", f"/check-runs/{sync.open_check_id}", change)
        _remember_open(sync, None, "")
    if speaker := _strictest_on_head(pull):
        number = _put(repo, speaker, pull.head, view if speaker == pull else view_pull(speaker))
        if speaker == pull:
            _remember_open(sync, None if conclusion(view.gate) else number, pull.head)
    for commit in sync.queue_heads if is_open else []:
        _put(repo, pull, commit, view)


def _strictest_on_head(pull: PullRequest) -> PullRequest | None:
    """The open pull request on this head with the worst gate, as they share the commit's check."""
    alike = pull.project.pull_requests.filter(head=pull.head, state=PullRequest.State.OPEN)
    if len(twins := list(alike.order_by("pk"))) < 2:
        return twins[0] if twins else None
    return min(twins, key=lambda twin: _STRICTEST_FIRST.index(conclusion(gate_of(twin))))


def _put(repo: Repo, pull: PullRequest, commit: str, view: PullView) -> int | None:
    if repo.app_id:
        return _put_check_run(repo, pull, commit, view)
    _put_status(repo, pull, commit, view)
    return None


def _remember_open(sync: PullRequestSync, number: int | None, head: str) -> None:
    sync.open_check_id, sync.open_check_head = number, head
    sync.save(update_fields=["open_check_id", "open_check_head"])


def _put_check_run(repo: Repo, pull: PullRequest, commit: str, view: PullView) -> int:
    name, ending = pull.project.config.check_name, conclusion(view.gate)
    summary = write_pull_comment(view, for_check=True).markdown.strip()
    output = {"title": check_title(view)[:250], "summary": summary}
    body: dict[str, Any] = {"status": "in_progress", "output": output, "details_url": view.url}
    if ending:
        body |= {"status": "completed", "conclusion": ending, "actions": [_BUTTON]}
    ours = [
        run
        for run in repo.check_runs(commit, check_name=name)
        if run.app and run.app.id == repo.app_id
    ]
    latest = max(ours, key=lambda run: run.id, default=None)
    # A completed check run cannot be relied on to take another status or conclusion.
    if latest is None or (latest.status == "completed" and latest.conclusion != ending):
        body |= {"name": name, "head_sha": commit}
        return int(repo.write("POST", "/check-runs", body)["id"])
    if (latest.conclusion, latest.output.model_dump()) != (ending, output):
        repo.write("PATCH", f"/check-runs/{latest.id}", body)
    return latest.id


def _put_status(repo: Repo, pull: PullRequest, commit: str, view: PullView) -> None:
    name = pull.project.config.check_name
    state = _STATUS_STATES.get(conclusion(view.gate), "success")
    # A description may hold no four-byte character.
    text = "".join(each for each in check_title(view) if each <= "\uffff")[:_LONGEST_STATUS].strip()
    ours = [status for status in repo.statuses(commit) if status.context == name]
    latest = max(ours, key=lambda status: status.id, default=None)
    if latest is None or (latest.state, latest.description) != (state, text):
        body = {"state": state, "context": name, "description": text, "target_url": view.url}
        repo.write("POST", f"/statuses/{commit}", body)
