"""A pull request's automerge state and its reasons, as a pure function of the facts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TypedDict

from benchmarks.config.schema import CHECK_PREFIX, Config
from dashboard.services.automerge.gate import Gate, GateResult
from dashboard.services.automerge.jobs import (
    CiJob,
    JobState,
    Workflow,
    latest_attempts,
    matches,
    near_matches,
    skipped_because,
)

_WORKFLOW_ENDINGS = {
    "action_required": "a maintainer must approve before it runs",
    "startup_failure": "failed to start; check its file",
}


class MergePhase(StrEnum):
    OFF = "off"
    WAITING = "waiting"
    BLOCKED = "blocked"
    READY = "ready"
    MERGED = "merged"
    LABEL_REMOVED = "label removed"


class Reason(TypedDict):
    text: str
    url: str


def reason(text: str, url: str = "") -> Reason:
    return Reason(text=text, url=url)


@dataclass(frozen=True)
class MergeFacts:
    """MergeFacts are the inputs to the automerge decision on one pull request."""

    gate: Gate
    labelled: bool
    state: str = "open"
    draft: bool = False
    mergeable: bool | None = True  # None while the forge works it out
    behind: bool = False
    approvals: int = 0
    changes_requested_by: Sequence[str] = ()
    attempts: Sequence[CiJob] = ()  # without Paceline's own check
    workflows: Sequence[Workflow] = ()
    pushed_by_outsider: bool = False  # since the label was put on
    unapproved: bool = False  # a stranger's commit that no writer has vouched for
    removed_for: Sequence[Reason] = ()


@dataclass(frozen=True)
class MergeDecision:
    """A MergeDecision is a pull request's automerge phase, with the reasons for it."""

    phase: MergePhase
    reasons: Sequence[Reason] = ()
    needs_only_update: bool = False
    awaits_people: bool = False
    unsettled: bool = False  # it changed while it was being read


def decide_state(config: Config, facts: MergeFacts) -> MergeDecision:
    if facts.state == "merged":
        return MergeDecision(MergePhase.MERGED)
    if facts.state != "open":
        return MergeDecision(MergePhase.OFF, [reason("the pull request is closed")])
    if not facts.labelled:
        if facts.removed_for:
            return MergeDecision(MergePhase.LABEL_REMOVED, facts.removed_for)
        return MergeDecision(MergePhase.OFF, [reason(f"it has no label {config.automerge.label}")])
    if blockers := list(_blockers(config, facts)):
        return MergeDecision(MergePhase.BLOCKED, blockers)
    people = list(_waits_for_people(config, facts))
    waits = [*_waits_for_machines(config, facts), *people]
    update = [reason("for a branch update")] if config.automerge.up_to_date and facts.behind else []
    if not waits and not update:
        return MergeDecision(MergePhase.READY)
    return MergeDecision(
        MergePhase.WAITING, waits + update, needs_only_update=not waits, awaits_people=bool(people)
    )


def counted_jobs(config: Config, facts: MergeFacts) -> list[CiJob]:
    rules = config.automerge
    return [
        job
        for job in latest_attempts(facts.attempts)
        if job.name in rules.required_checks or not matches(job.name, rules.ignore_jobs)
    ]


def failures_since(config: Config, facts: MergeFacts, labelled_at: datetime) -> list[CiJob]:
    """The failed jobs that remove the automerge label, in the order in which they failed."""
    jobs, gate = counted_jobs(config, facts), facts.gate
    if gate.required and gate.result is GateResult.FAILED:
        jobs.append(CiJob(config.check_name, JobState.FAILED, ended_at=gate.decided_at))
    failed = [job for job in jobs if job.state is JobState.FAILED]
    fresh = [job for job in failed if job.ended_at and job.ended_at > labelled_at]
    return sorted(fresh, key=lambda job: (job.ended_at, job.order))


def _is_needed(config: Config, job: CiJob) -> bool:
    return not config.automerge.required_checks or job.name in config.automerge.required_checks


def _gate_counts(config: Config, facts: MergeFacts) -> bool:
    return facts.gate.required or config.check_name in config.automerge.required_checks


def _merges(config: Config) -> bool:
    return config.github is not None and config.github.merge


def _blockers(config: Config, facts: MergeFacts) -> Iterator[Reason]:
    if facts.draft:
        yield reason("it is a draft")
    if facts.mergeable is False:
        yield reason("it conflicts with its target branch")
    if facts.pushed_by_outsider:
        yield reason("someone without write access pushed after the label was put on")
    for login in facts.changes_requested_by:
        yield reason(f"{login} requested changes")
    for job in counted_jobs(config, facts):
        if job.state is JobState.FAILED and _is_needed(config, job):
            yield reason(f"{job.name} failed", job.url)
        elif job.state is JobState.STOPPED and _is_needed(config, job):
            yield reason(f"{job.name} did not finish; run it again", job.url)
        elif _is_needed(config, job) and (cause := skipped_because(job, facts.attempts)):
            ending = "failed" if cause.state is JobState.FAILED else "did not finish"
            yield reason(
                f"{job.name} was skipped after {cause.name} {ending}; run it again", job.url
            )
    gate = facts.gate
    if _gate_counts(config, facts) and gate.result in (GateResult.FAILED, GateResult.NOT_MEASURED):
        yield reason(f"speed gate {gate.result}: {gate.why}")
    elif _merges(config):  # an advisory gate lets a slowdown by, but no crash
        yield from [reason(each.text) for each in gate.objections if each.is_crash][:1]


def _waits_for_people(config: Config, facts: MergeFacts) -> Iterator[Reason]:
    if (lacking := config.automerge.approvals - facts.approvals) > 0:
        yield reason(f"for {lacking} more approval{'s' if lacking > 1 else ''}")
    if facts.unapproved:
        yield reason("for a maintainer's /paceline approve of this commit of a fork")


def _waits_for_machines(config: Config, facts: MergeFacts) -> Iterator[Reason]:
    required, jobs = config.automerge.required_checks, counted_jobs(config, facts)
    for job in jobs:
        retried = any(job.replaces(earlier) for earlier in facts.attempts)
        if job.state is JobState.PENDING and (retried or _is_needed(config, job)):
            yield reason(f"for {job.name}", job.url)
    for name in required:
        if name != config.check_name and all(job.name != name for job in jobs):
            near = ", ".join(near_matches(name, (job.name for job in facts.attempts)))
            hint = f" (no check has exactly that name; near it: {near})" if near else ""
            yield reason(f"for {name} to start{hint}")
    others = [job for job in jobs if not job.name.startswith(CHECK_PREFIX)]
    if not required and all(job.state is JobState.SKIPPED for job in others):
        yield reason("for a check besides Paceline's")
    yield from _waits_for_workflows(config, facts)
    gate = facts.gate
    needs_verdict = _gate_counts(config, facts) or _merges(config)
    if gate.rerun_pending or (needs_verdict and gate.is_measuring):
        yield reason("for the speed verdict")
    if facts.mergeable is None:
        yield reason("for GitHub to say whether it can merge")


def _waits_for_workflows(config: Config, facts: MergeFacts) -> Iterator[Reason]:
    """A running workflow may yet start jobs, and one that ended badly may have started none."""
    rules, bad = config.automerge, (JobState.FAILED, JobState.STOPPED)
    explained = {job.group for job in latest_attempts(facts.attempts) if job.state in bad}
    for workflow in facts.workflows:
        if matches(workflow.name, rules.ignore_jobs):
            continue
        if workflow.state is JobState.PENDING and (
            workflow.attempt > 1 or not rules.required_checks
        ):
            yield reason(f"for workflow {workflow.name}", workflow.url)
        elif workflow.state in bad and workflow.group not in explained:
            why = _WORKFLOW_ENDINGS.get(workflow.ending, "did not pass; run it again")
            yield reason(
                f"for workflow {workflow.name}, which {why} ({workflow.ending})", workflow.url
            )
