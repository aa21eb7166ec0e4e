"""Decides which of CI's many events need a refresh at once. The others share a later one."""

from datetime import timedelta

from benchmarks.config.schema import Config
from dashboard.services.automerge.jobs import CiJob, JobState, matches
from dashboard.services.automerge.state import MergePhase
from dashboard.storage.automerge.models import MergeState
from dashboard.storage.projects.models import PullRequest, Refresh

_POLLS_IN_AUTOMERGE, _POLLS_OTHERWISE = 10, 60


def note_job(pull: PullRequest, job: CiJob) -> None:
    """Show a job's new state on the page. Merges never rely on it: a refresh reads it again."""
    if not (stored := MergeState.objects.filter(pull_request=pull).first()):
        Refresh.mark(pull.project_id, pull.key)
        return
    shown = {"name": job.name, "state": job.state, "url": job.url}
    stored.ci_jobs = [shown, *(each for each in stored.ci_jobs if each["name"] != job.name)]
    stored.save(update_fields=["ci_jobs"])
    _mark(pull, stored, at_once=_may_change_phase(pull.project.config, stored, job))


def note_workflow(pull: PullRequest, *, has_ended: bool) -> None:
    stored = MergeState.objects.filter(pull_request=pull).first()
    if not stored or (has_ended and pull.project.config.docs.artifact):
        Refresh.mark(pull.project_id, pull.key)
        return
    stored.has_running_workflow = not has_ended
    stored.save(update_fields=["has_running_workflow"])
    _mark(pull, stored, at_once=has_ended or stored.state == MergePhase.READY)


def _mark(pull: PullRequest, stored: MergeState, *, at_once: bool) -> None:
    takes_part = stored.state != MergePhase.OFF
    if takes_part and at_once:
        Refresh.mark(pull.project_id, pull.key)
    else:
        polls = _POLLS_IN_AUTOMERGE if takes_part else _POLLS_OTHERWISE
        within = timedelta(seconds=polls * pull.project.config.poll_seconds)
        Refresh.mark_routine(pull.project_id, pull.key, within)


def _may_change_phase(config: Config, stored: MergeState, job: CiJob) -> bool:
    required = config.automerge.required_checks
    if job.name not in required and matches(job.name, config.automerge.ignore_jobs):
        return False
    if job.state is JobState.FAILED or stored.state == MergePhase.READY:
        return True
    states = {each["name"]: each["state"] for each in stored.ci_jobs}
    counted = [name for name in states if not matches(name, config.automerge.ignore_jobs)]
    needed = [name for name in required or counted if name != config.check_name]
    is_last = all(states.get(name, JobState.PENDING) != JobState.PENDING for name in needed)
    return is_last and (job.name in required if required else not stored.has_running_workflow)
