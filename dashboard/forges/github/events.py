"""Marks pull requests for a refresh from stored events, and records who pushed or clicked."""

import json
import logging
from datetime import datetime, timedelta
from typing import Annotated

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, Field

from dashboard.forges.github import payloads
from dashboard.forges.github.facts import check_state, status_state, web_link
from dashboard.services.automerge.ci_events import note_job, note_workflow
from dashboard.services.automerge.jobs import CiJob, JobState
from dashboard.services.queue.build_news import BuildNews, ask_again, note_build
from dashboard.storage.github.models import Command, Event, Push, RepositoryLink
from dashboard.storage.projects.models import Project, PullRequest, Refresh
from dashboard.storage.runs.models import Build
from dashboard.storage.storable import storable

log = logging.getLogger(__name__)
_KEPT = timedelta(days=7)  # GitHub redelivers for three
_POLL_AFTER = {"push", "merge_group", "repository"}
RERUN_BUTTON = "rerun"


class _Numbered(BaseModel):
    number: Annotated[int, Field(gt=0, lt=2**31)]
    updated_at: datetime | None = None
    pull_request: object = None  # an issue has it if it is one


class _OnCommit(BaseModel):
    head_sha: str = ""
    name: str | None = None
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    app: payloads.Identified | None = None


class _Payload(BaseModel):
    action: str = ""
    sender: payloads.User | None = None
    repository: payloads.RepositoryDetails | None = None
    pull_request: _Numbered | None = None
    issue: _Numbered | None = None
    check_run: _OnCommit | None = None
    check_suite: _OnCommit | None = None
    workflow_run: _OnCommit | None = None
    workflow_job: _OnCommit | None = None
    sha: str = ""  # this and the next three are a commit status's
    context: str = ""
    state: str = ""
    target_url: str | None = None
    before: Annotated[str, Field(max_length=64)] = ""
    after: Annotated[str, Field(max_length=64)] = ""


def handle_events() -> None:
    for number in Event.objects.filter(handled=False).order_by("pk").values_list("pk", flat=True):
        with transaction.atomic():
            if Event.objects.filter(pk=number, handled=False).update(handled=True):
                _handle(Event.objects.get(pk=number))


def forget_old_events() -> None:
    Event.objects.filter(handled=True, received_at__lt=timezone.now() - _KEPT).delete()


def _handle(event: Event) -> None:
    try:
        payload = _Payload.model_validate(json.loads(bytes(event.payload), object_hook=storable))
    except (ValueError, RecursionError) as error:
        log.warning("ignored %s: %s", event, " ".join(str(error).split())[:300])
        return
    if event.kind.startswith("installation"):
        Project.objects.update(next_poll_at=timezone.now())
    if payload.repository and abs(payload.repository.id) < 2**63:
        for link in event.connection.links.filter(repository_id=payload.repository.id):
            _handle_for(link, event, payload, payload.repository)


def _handle_for(
    link: RepositoryLink, event: Event, payload: _Payload, repository: payloads.RepositoryDetails
) -> None:
    project = link.project
    RepositoryLink.objects.filter(pk=link.pk).update(heard_at=event.received_at)
    if project.why_inactive:
        return
    if event.kind in _POLL_AFTER or repository.full_name != link.full_name:
        Project.objects.filter(pk=project.pk).update(next_poll_at=timezone.now())
    numbered = (
        payload.issue if payload.issue and payload.issue.pull_request else payload.pull_request
    )
    sender = payload.sender.login if payload.sender else ""
    is_own_comment = event.kind == "issue_comment" and sender == event.connection.login
    # A token's login may be a person's, who also gives commands.
    if numbered and not (
        is_own_comment and (event.connection.app_id or payload.action == "edited")
    ):
        Refresh.mark(project.pk, str(numbered.number))
        if payload.action == "synchronize" and sender:
            Push.objects.update_or_create(
                project=project,
                number=numbered.number,
                before=payload.before,
                after=payload.after,
                defaults={"sender": sender, "at": numbered.updated_at or event.received_at},
            )
    check = payload.check_run or payload.check_suite
    on_commit = check or payload.workflow_run or payload.workflow_job
    # A fork's events name no pull request, so the commit decides.
    head = on_commit.head_sha if on_commit else payload.sha
    ours = bool(check and check.app and check.app.id == event.connection.app_id)
    if check and ours and payload.check_run and check.name != project.config.check_name:
        return  # another project's check
    asks_again = ours and payload.action in ("rerequested", "requested_action")
    if ours and not asks_again:
        return
    job = None if ours else _job_of(payload)
    if job and job.name == project.config.check_name:
        return  # our own commit status
    builds = project.config.builds
    if job and (job.name, job.state) == (builds.check, JobState.PASSED) and len(head) <= 64:
        note_build(project, head, BuildNews(Build.Status.READY))
    elif payload.workflow_run and payload.workflow_run.status == "completed":
        ask_again(project, head)
    elif job and job.state is JobState.PASSED and builds.artifact:
        # The artifact may be there long before the workflow's tests have run.
        ask_again(project, head, at_once=False)
    for pull in project.pull_requests.filter(head=head, state=PullRequest.State.OPEN):
        if job:
            note_job(pull, job)
        elif on_commit and on_commit.status and not ours:
            note_workflow(pull, has_ended=on_commit.status == "completed")
        else:
            Refresh.mark(project.pk, pull.key)
        if asks_again:
            Command.objects.get_or_create(
                project=project,
                number=int(pull.key),
                source=f"click {event.delivery}",
                defaults={"author": sender, "lines": [RERUN_BUTTON]},
            )


def _job_of(payload: _Payload) -> CiJob | None:
    if payload.context and payload.state:
        return CiJob(payload.context, status_state(payload.state), web_link(payload.target_url))
    if (run := payload.check_run or payload.workflow_job) and run.name and run.status:
        return CiJob(run.name, check_state(run.status, run.conclusion), web_link(run.html_url))
    return None
