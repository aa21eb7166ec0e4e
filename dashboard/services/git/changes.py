"""Reads what a pull request or a pair of commits changes, once."""

from benchmarks.config.schema import Config
from benchmarks.digest import digest
from benchmarks.git import GitError, Repository
from benchmarks.reach.changes import between_commits
from dashboard.services.git.mirror import mirror_path
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import CodeChange


def code_change(project: Project, config: Config, base: str, head: str) -> CodeChange | None:
    """None if there is no base, or the mirror lacks a commit."""
    if not base:
        return None
    key = digest(project.pk, base, head, config.operator_files)
    if known := CodeChange.objects.filter(key=key).first():
        return known
    try:
        files = between_commits(Repository(mirror_path(project)), base, head, config.operator_files)
    except GitError:
        return None
    stored = [file.model_dump(mode="json", exclude_defaults=True) for file in files]
    return project.code_changes.get_or_create(key=key, defaults={"stored": stored})[0]
