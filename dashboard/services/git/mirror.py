"""The server's own copy of a project's repository."""

import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path

from django.conf import settings

from benchmarks.digest import digest
from benchmarks.git import GitError, GitStalled, Repository
from dashboard.storage.projects.models import Project, PullRequest

_MIRROR_WAIT_SECONDS = 10


def mirror_path(project: Project) -> Path:
    first_name = [*project.former_names, project.name][0]
    path: Path = settings.PACELINE_HOME / "mirrors" / f"{digest(first_name)}.git"
    path.parent.mkdir(exist_ok=True)
    return path


def mirror_with(project: Project, commits: Mapping[str, str]) -> Repository:
    """The mirror, after fetching those of the commits that it lacks. Each comes with its ref."""
    mirror = Repository(path := mirror_path(project))
    for commit, ref in commits.items():
        for source in dict.fromkeys(filter(None, (ref, commit))):
            if path.exists() and mirror.resolve(commit):
                break
            with Repository.mirror(path, _MIRROR_WAIT_SECONDS):
                try:
                    mirror.fetch(project.config.repository, f"+{source}:refs/kept/{digest(source)}")
                except GitError as error:  # a ref may have gone, and the commit still be there
                    if isinstance(error, GitStalled) or source == commit:
                        raise
    return mirror


def digest_change(pull: PullRequest) -> str:
    """A digest of a pull request's diff."""
    return digest_diff(mirror_with(pull.project, {pull.head: pull.ref}), pull.base, pull.head)


@functools.lru_cache(maxsize=4096)
def digest_diff(mirror: Repository, base: str, head: str) -> str:
    """A digest of a diff, which survives a rebase, a squash or a merge from the target branch.

    `git patch-id` would overlook a change of indentation.
    """
    diff = mirror.run("diff-tree", "-p", "-U0", "--binary", "--no-renames", base, head)
    # Line numbers and the hashes of whole files move with the base.
    kept = [line for line in diff.split("\n") if not line.startswith(("@@", "index "))]
    return hashlib.sha256("\n".join(kept).encode()).hexdigest()
