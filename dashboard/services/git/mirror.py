"""The server's own copy of a project's repository."""

import hashlib
from pathlib import Path

from django.conf import settings

from benchmarks.digest import digest
from benchmarks.git import Repository
from dashboard.storage.projects.models import Project, PullRequest


def mirror_path(project: Project) -> Path:
    path: Path = settings.PACELINE_HOME / "mirrors" / f"{digest(project.name)}.git"
    path.parent.mkdir(exist_ok=True)
    return path


def digest_change(pull: PullRequest) -> str:
    """A digest of a pull request's diff, which survives a rebase or a merge from its target.

    `git patch-id` would overlook a change of indentation.
    """
    mirror = Repository.mirror(mirror_path(pull.project))
    if not mirror.resolve(pull.head):
        refspec = f"+{pull.ref}:refs/accepted/{pull.pk}"
        mirror.run("fetch", "--quiet", "--no-tags", "--", pull.project.config.repository, refspec)
    diff = mirror.run("diff-tree", "-p", "-U0", "--binary", "--no-renames", pull.base, pull.head)
    # Line numbers and the hashes of whole files move with the base.
    kept = [line for line in diff.split("\n") if not line.startswith(("@@", "index "))]
    return hashlib.sha256("\n".join(kept).encode()).hexdigest()
