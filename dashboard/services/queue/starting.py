"""Starts a run of any commit, or of any pair, on request."""

from collections.abc import Sequence

from django.db import transaction

from benchmarks.config.triggers import suites_in
from benchmarks.git import Repository
from dashboard.services.errors import Declined
from dashboard.services.git.mirror import mirror_path
from dashboard.services.git.revisions import Revision, UnknownRevision, find_revision, is_trusted
from dashboard.services.git.suites import configuration_at
from dashboard.services.queue import scheduling
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, JobTrigger, Run


@transaction.atomic
def start_runs(
    project: Project, head: str, base: str, suites: Sequence[str], pool: str, user_id: int | None
) -> list[Run]:
    """Queue a run in each pool that has the suites. Without `base`, it is head's first parent.

    A commit of a branch, against its parent, adds to that branch's history.
    """
    scheduling.refuse_inactive(project := Project.locked(project.pk))
    new = _find(project, head)
    trusted = is_trusted(project, new)
    if not trusted and not project.pull_requests.filter(head=new.sha, may_run=True).exists():
        raise Declined(f"{new.name} is on no branch and under no tag, so it may not run.")
    parent = next(iter(Repository(mirror_path(project)).parents(new.sha)), "")
    old = _find(project, base or parent) if base or parent else None
    if old and old.sha == new.sha:
        raise Declined("Both are the same commit.")
    if old and not is_trusted(project, old):
        raise Declined(f"{old.name} is on no branch and under no tag, so it may not be a base.")
    branch = new.commit.release_branches.first() if new.commit and not new.position else None
    is_history = not base and bool(new.position or branch)
    target = {
        "kind": Run.Kind.BRANCH if is_history else Run.Kind.COMPARISON,
        "branch": branch.name if branch and is_history else "",
        "head": new.sha,
        "base": old.sha if old else "",
    }
    config = (configuration_at(project, new.sha) if trusted else project.measuring).config
    if pool not in ("", *(pools := project.config.measuring_pools)):
        raise Declined(f"There is no pool {pool[:60]!r}; choose from {', '.join(pools)}.")
    offered = {each: suites_in(config, each) for each in pools if pool in ("", each)}
    for suite in suites:
        scheduling.require_suite(suite, {s: None for each in offered.values() for s in each})
    runs = []
    for name, own in offered.items():
        if wanted := [each for each in own if each in suites or not suites]:
            pending = project.runs.filter(pool=name, state__in=UNFINISHED, **target).first()
            if pending:
                runs += [
                    scheduling.rerun(pending, user_id, each).run
                    for each in (wanted if suites else [None])
                ][:1]
                continue
            runs.append(
                scheduling.queue_run(
                    project,
                    name,
                    priority=Run.Priority.RERUN,
                    trigger=JobTrigger.REQUEST,
                    requested_by_id=user_id,
                    trusted=trusted,
                    required_suites=wanted if suites else None,
                    **target,
                )
            )
    if not runs:
        raise Declined("This project has no workers." if not pools else f"No suite runs in {pool}.")
    return runs


def _find(project: Project, name: str) -> Revision:
    try:
        return find_revision(project, name)
    except UnknownRevision as problem:
        raise Declined(str(problem)) from None
