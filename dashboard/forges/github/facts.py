"""Reads the inputs of the automerge decision from GitHub."""

import contextlib
from dataclasses import dataclass, replace
from datetime import datetime

from benchmarks.config.bot import has_label
from benchmarks.config.schema import CHECK_PREFIX
from dashboard.forges.github import payloads
from dashboard.forges.github.client import GitHubRefused
from dashboard.forges.github.pushes import pushed_by_outsider
from dashboard.forges.github.repository import Repo
from dashboard.services.automerge.gating import gate_of
from dashboard.services.automerge.jobs import CiJob, JobState, Workflow
from dashboard.services.automerge.state import MergeFacts
from dashboard.storage.projects.models import PullRequest

_CONCLUSIONS = {
    "success": JobState.PASSED,
    "neutral": JobState.PASSED,
    "skipped": JobState.SKIPPED,
    "failure": JobState.FAILED,
    "timed_out": JobState.FAILED,
    "startup_failure": JobState.FAILED,
}
_STATUSES = {"success": JobState.PASSED, "pending": JobState.PENDING}


def check_state(status: str | None, conclusion: str | None) -> JobState:
    if status != "completed":
        return JobState.PENDING
    return _CONCLUSIONS.get(conclusion or "", JobState.STOPPED)


def status_state(state: str) -> JobState:
    return _STATUSES.get(state, JobState.FAILED)


@dataclass(frozen=True)
class LabelledFacts:
    facts: MergeFacts
    labelled_at: datetime | None = None  # None while GitHub's events lag behind its labels
    unlabelled_by_us: bool = False


def read_facts(
    repo: Repo,
    pull: PullRequest,
    remote: payloads.PullDetails,
    comparison: payloads.Comparison | None,
) -> LabelledFacts:
    """Read a pull request's merge facts. Outside automerge, only its CI jobs are read."""
    config = pull.project.config
    labelled = has_label([label.name for label in remote.labels], config.automerge.label)
    facts = MergeFacts(gate_of(pull), labelled, pull.state)
    was_removed = pull.removals.filter(head=pull.head).exists()
    if pull.state != PullRequest.State.OPEN:
        return LabelledFacts(facts)
    if not (labelled or was_removed):
        with contextlib.suppress(GitHubRefused):  # nothing else needs the permission
            facts = replace(
                facts, attempts=[] if pull.hold == pull.Hold.DORMANT else _attempts(repo, pull)
            )
        return LabelledFacts(facts)
    events = [
        event
        for event in repo.events(remote.number)
        if event.label and has_label([event.label.name], config.automerge.label)
    ]
    labelled_at = max((e.created_at for e in events if e.event == "labeled"), default=None)
    if labelled and (not events or events[-1].event != "labeled"):
        labelled_at = None
    # Workflows first: one that ends between the two reads then still counts as running.
    workflows = _workflows(repo, pull) if labelled else []
    facts = replace(facts, attempts=_attempts(repo, pull))
    if not labelled:
        last = events[-1] if events and events[-1].event == "unlabeled" else None
        return LabelledFacts(
            facts, labelled_at, bool(last and last.actor and last.actor.login == repo.login)
        )
    verdicts = _reviews(repo, remote)
    facts = replace(
        facts,
        draft=remote.draft,
        mergeable=remote.mergeable if labelled_at else None,
        behind=bool(comparison and comparison.behind_by),
        approvals=list(verdicts.values()).count("APPROVED"),
        changes_requested_by=[
            who for who, review in verdicts.items() if review == "CHANGES_REQUESTED"
        ],
        workflows=workflows,
        unapproved=bool(config.github and config.github.merge and not pull.may_run),
        pushed_by_outsider=bool(
            labelled_at and remote.is_from_a_fork and pushed_by_outsider(repo, pull, labelled_at)
        ),
    )
    return LabelledFacts(facts, labelled_at)


def _attempts(repo: Repo, pull: PullRequest) -> list[CiJob]:
    jobs = [
        CiJob(
            run.name,
            check_state(run.status, run.conclusion),
            web_link(run.html_url),
            run.id,
            f"suite {run.check_suite.id if run.check_suite else ''}",
            run.started_at,
            run.completed_at,
        )
        for run in repo.check_runs(pull.head)
    ]
    jobs += [
        CiJob(
            status.context,
            status_state(status.state),
            web_link(status.target_url),
            status.id,
            "status",
            ended_at=status.created_at,
        )
        for status in repo.statuses(pull.head)
    ]
    own = {CHECK_PREFIX + name for name in (pull.project.name, *pull.project.former_names)}
    return sorted((job for job in jobs if job.name not in own), key=lambda job: job.order)


def _workflows(repo: Repo, pull: PullRequest) -> list[Workflow]:
    runs = sorted(repo.workflow_runs(pull.head), key=lambda run: (run.id, run.run_attempt))
    skipped_first = sorted(runs, key=lambda run: run.conclusion != "skipped")  # they tried nothing
    latest = {(run.workflow_id, run.name, run.event): run for run in skipped_first}
    return [
        Workflow(
            run.name or "",
            check_state(run.status, run.conclusion),
            web_link(run.html_url),
            run.run_attempt,
            f"suite {run.check_suite_id}",
            run.conclusion or "",
        )
        for run in runs
        if run.status != "completed" or latest[run.workflow_id, run.name, run.event] is run
    ]


def _reviews(repo: Repo, remote: payloads.PullDetails) -> dict[str, str]:
    """The latest review state of each user with write access. Plain comments do not change it."""
    latest = {
        review.user.login: review.state
        for review in repo.reviews(remote.number)
        if review.user and review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
    }
    return {login: state for login, state in latest.items() if repo.can_write(login)}


def web_link(url: str | None) -> str:
    return url if url and url.startswith(("https://", "http://")) else ""
