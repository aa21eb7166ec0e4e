"""What people do to runs and workers, from a page, the admin or the API. Each is audited.

The caller has checked that they may. All return a sentence that says what happened.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from benchmarks.git import GitError
from benchmarks.messages import ANY_POOL
from dashboard.services.alerts.bisecting import review_trials
from dashboard.services.audit import Actor
from dashboard.services.automerge import accepting
from dashboard.services.automerge.state import Reason
from dashboard.services.automerge.timeline import note
from dashboard.services.broker import wake
from dashboard.services.errors import Declined
from dashboard.services.queue import scheduling, voiding
from dashboard.services.queue.pulls import align_runs, ask_for
from dashboard.services.queue.starting import start_runs
from dashboard.services.uploads import voiding as uploads_voiding
from dashboard.storage.projects.models import Project, PullRequest, Refresh
from dashboard.storage.runs.models import Run, Void, Worker
from dashboard.storage.uploads.models import Upload


@transaction.atomic
def rerun(actor: Actor, run: Run, suite: str | None = None) -> tuple[Run, str]:
    again, adds_work = scheduling.rerun(run, actor.user_id, suite)
    if not adds_work:
        return again, f"Run {again.pk} is already {again.state}."
    _record(actor, again, f"Asked for run {again.pk}" + (f", of suite {suite}" if suite else ""))
    return again, f"Run {again.pk} is {again.state}. It adds to the evidence so far."


@transaction.atomic
def run_suite(actor: Actor, pull: PullRequest, suite: str) -> str:
    scheduling.refuse_inactive(Project.locked(pull.project_id))
    pull.refresh_from_db()
    if pull.hold or pull.state != PullRequest.State.OPEN:
        raise Declined("This pull request is not being measured; its page says why.")
    if not ask_for(pull, suite or None):
        return "That is being measured already."
    note(pull, text := f"Asked for suite {suite}", actor=actor.name)
    return actor.did(pull.project, f"{text} on {pull}")


@transaction.atomic
def cancel(actor: Actor, run: Run) -> str:
    run = _unfinished(run)
    scheduling.cancel([run], f"{actor.name} asked", by_hand=True)
    return _record(actor, run, f"Cancelled run {run.pk}")


def accept(actor: Actor, pull: PullRequest, reason: str, seen: str) -> str:
    """Accept the speed gate's objections, if they are still those that the person was shown."""
    try:
        accepting.remember_change(pull)
    except GitError as error:
        raise Declined(f"Nothing was accepted, as its diff cannot be read: {error}") from None
    with transaction.atomic():
        Project.locked(pull.project_id)
        pull.refresh_from_db()
        answer = accepting.accept(pull, actor.name, reason, seen)
        note(pull, f"Accepted: {reason}", [Reason(text=answer, url="")], actor.name)
        Refresh.mark_on_commit(pull)
        actor.did(pull.project, f"Accepted {pull.head[:10]} of {pull}: {reason}")
    return answer


@transaction.atomic
def reprioritise(actor: Actor, run: Run, priority: Run.Priority, seen: int | None = None) -> str:
    now = _unfinished(run).priority
    if seen is not None and now not in (seen, priority):
        label = Run.Priority(now).label.lower()
        raise Declined(f"Meanwhile, run {run.pk} was given the priority “{label}”. It is kept.")
    scheduling.set_priority(run.pk, priority)
    if priority == Run.Priority.RERUN:
        scheduling.put_first(run)
    return _record(actor, run, f"Gave run {run.pk} the priority “{priority.label.lower()}”")


@transaction.atomic
def void_run(actor: Actor, run: Run, reason: str) -> str:
    if not voiding.void_run(run, actor.name, reason):
        raise Declined(f"Run {run.pk} is void already.")
    review_trials(run.project)
    return _record(actor, run, f"Voided run {run.pk}: {reason}")


@transaction.atomic
def void_upload(actor: Actor, upload: Upload, reason: str, *, all_parts: bool = False) -> str:
    if upload.imported:
        raise Declined("An earlier bot's comment decides nothing, and stays as it was read.")
    uploads = list(upload.parts) if all_parts else [upload]
    what = f"upload {upload.pk}" + f" and its {len(uploads) - 1} other parts" * (len(uploads) > 1)
    if not uploads_voiding.void_uploads(uploads, what.capitalize(), actor.name, reason):
        raise Declined(f"Upload {upload.pk} is void already.")
    return actor.did(upload.project, f"Voided {what}: {reason}")


@transaction.atomic
def void_worker(
    actor: Actor, projects: list[Project], worker: Worker, span: tuple[datetime, datetime], why: str
) -> str:
    sentences = [
        actor.did(project, f"Voided in {project}: {void.what}: {why}")
        for project in projects
        if (void := voiding.void_worker(project, worker, span, actor.name, why))
    ]
    if not sentences:
        raise Declined(f"Worker {worker} has no samples in that time that still count.")
    for project in projects:
        review_trials(project)
    return " ".join(sentences)


@transaction.atomic
def restore(actor: Actor, void: Void) -> str:
    uploads = list(void.uploads.all())
    voiding.restore(void)
    uploads_voiding.recount_soon(uploads)
    return actor.did(void.project, f"Let these samples count again: {void.what}")


@transaction.atomic
def pause(actor: Actor, worker: Worker, *, paused: bool) -> str:
    if not Worker.objects.filter(pk=worker.pk, paused=not paused).update(paused=paused):
        raise Declined(f"Worker {worker} is {'already' if paused else 'not'} paused.")
    wake(worker.pool)
    text = f"{'Paused' if paused else 'Resumed'} worker {worker}"
    served = [
        each for each in Project.objects.all() if worker.pool in (ANY_POOL, *each.config.pools)
    ]
    for project in served:
        actor.did(project, text)
    return text if served else actor.did(None, text)


@transaction.atomic
def approve(actor: Actor, pull: PullRequest, commit: str) -> str:
    """Let a fork's head run. Declined unless it is still `commit`, which the approver was shown."""
    Project.locked(pull.project_id)
    pull.refresh_from_db()
    if pull.head != commit:
        raise Declined(f"The head has moved to {pull.head[:10]}. Read that commit first.")
    if pull.may_run:
        raise Declined(f"{pull.head[:10]} may already run.")
    approve_head(pull, actor.name)
    note(pull, "Approved this commit", actor=actor.name)
    Refresh.mark_on_commit(pull)
    return actor.did(pull.project, f"Approved {pull.head[:10]} of {pull}")


def approve_head(pull: PullRequest, name: str) -> None:
    pull.approvals.create(commit=pull.head, actor=name)
    pull.may_run, pull.hold = True, "" if pull.hold == PullRequest.Hold.APPROVAL else pull.hold
    pull.save(update_fields=["may_run", "hold"])
    align_runs(pull)


@transaction.atomic
def start(
    actor: Actor,
    project: Project,
    head: str,
    base: str = "",
    suites: Sequence[str] = (),
    pool: str = "",
) -> tuple[list[Run], str]:
    runs = start_runs(project, head, base, suites, pool, actor.user_id)
    against = f" against {runs[0].base[:10]}" if runs[0].base else ""
    return runs, actor.did(project, f"Asked to measure {runs[0].head[:10]}{against}")


def _unfinished(run: Run) -> Run:
    if not (run := Run.locked(run.pk)).unfinished:
        raise Declined(f"Run {run.pk} is {run.state} already.")
    return run


def _record(actor: Actor, run: Run, text: str) -> str:
    if run.pull_request:
        note(run.pull_request, text, actor=actor.name)
    return actor.did(run.project, text)
