"""Reads a project's remote, and queues what is new."""

from django.utils import timezone

from benchmarks.git import GitError, GitStalled, Repository
from dashboard.forges.interface import ForgeError
from dashboard.forges.registry import forge_of
from dashboard.services.git.mirror import mirror_path
from dashboard.services.git.remote import Remote
from dashboard.services.git.suites import follow_tip_suites
from dashboard.services.queue.build_news import BuildsUnreachable, check_claims, look_at_url
from dashboard.services.queue.default_branch import follow_default_branch, follow_tags
from dashboard.services.queue.release_branches import follow_release_branches
from dashboard.storage.locks import exclusive
from dashboard.storage.projects.models import EventCounter, Project


def poll(project: Project, *, wait: bool = False) -> None:
    """Fetch a project and queue what is new. Skipped during another poll, unless `wait`."""
    with exclusive(f"poll {project.pk}", wait=wait) as is_ours:
        if is_ours:
            project.refresh_from_db()
            problem = _read(project)
            is_stalled, now = isinstance(problem, GitStalled), timezone.now()
            Project.objects.filter(pk=project.pk).update(
                polled_at=now,
                poll_error=_count(project, problem) if problem else "",
                stalled_since=(project.stalled_since or now) if is_stalled else None,
            )


def _read(project: Project) -> Exception | None:
    """Returns the problem that it met, if any."""
    forge, config, problem = forge_of(project), project.config, None
    try:
        with Repository.mirror(mirror_path(project)) as mirror:
            remote = Remote(mirror, config, forge.pull_refs(config))
            tip = remote.fetch()
        if not project.tip:  # pull requests that are older than the suites need them
            follow_tip_suites(project, tip)
        try:
            forge.poll(project, remote, tip)
        except ForgeError as error:  # the branch needs only git
            problem = error
        follow_default_branch(project, remote, tip)
        follow_release_branches(project, remote)
        follow_tags(project, remote)
        check_claims(project)
        look_at_url(project)
        if not problem:
            forge.look_for_builds(project)
    except (GitError, BuildsUnreachable, ForgeError, OSError) as error:
        return error
    return problem


def _count(project: Project, error: Exception) -> str:
    EventCounter.add(EventCounter.Name.FORGE, project.pk, type(error).__name__)
    return str(error)
