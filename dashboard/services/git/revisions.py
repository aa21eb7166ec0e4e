"""Finds the commit that a person means: by SHA, tag, branch or date."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from benchmarks.git import GitError, Repository
from dashboard.services.git.mirror import mirror_path
from dashboard.storage.projects.models import Commit, Project


class UnknownRevision(Exception):
    pass


@dataclass(frozen=True)
class Revision:
    name: str
    sha: str
    commit: Commit | None

    @property
    def position(self) -> int | None:
        """The commit's position on the default branch, or None if it is not on it."""
        return self.commit.position if self.commit else None


def find_revision(project: Project, name: str) -> Revision:
    name = name.strip()
    if name == project.config.default_branch and project.tip:
        sha = project.tip
    elif tag := project.tags.filter(name=name).first():
        sha = tag.sha
    elif re.fullmatch(r"\d{4}-\d\d-\d\d", name):
        sha = _last_of_day(project, name)
    else:
        sha = _by_sha(project, name.lower()) or _in_mirror(project, name)
    return Revision(name, sha, project.commits.filter(sha=sha).first())


def is_trusted(project: Project, revision: Revision) -> bool:
    """Whether the commit is on a branch or under a tag, which takes write access."""
    if revision.position or project.tags.filter(sha=revision.sha).exists():
        return True
    try:
        arguments = (
            "for-each-ref",
            "--count=1",
            f"--contains={revision.sha}",
            "refs/heads",
            "refs/tags",
        )
        return bool(_mirror(project).run(*arguments))
    except GitError:
        return False


def first_parent_path(project: Project, good: Revision, bad: Revision, most: int) -> list[str]:
    """The first-parent SHAs from `good` to `bad`, both included."""
    if good.position and bad.position:
        commits = project.commits.filter(position__range=(good.position, bad.position))
        path = list(commits.order_by("position").values_list("sha", flat=True)[: most + 1])
    else:
        try:
            span = f"{good.sha}..{bad.sha}"
            listed = _mirror(project).run(
                "rev-list", "--first-parent", "--ancestry-path", "--reverse", span
            )
        except GitError as error:
            raise UnknownRevision(str(error)) from None
        path = [good.sha, *listed.split()]
    if len(path) < 2:
        raise UnknownRevision(f"{good.name} is not an ancestor of {bad.name}.")
    if len(path) > most:
        raise UnknownRevision(f"More than {most:,} commits lie between them; narrow it down.")
    return path


def _mirror(project: Project) -> Repository:
    if not (mirror_path(project) / "HEAD").exists():
        raise GitError("the repository has not been read")
    return Repository(mirror_path(project))


def _last_of_day(project: Project, name: str) -> str:
    try:
        end = datetime.combine(date.fromisoformat(name), time.max, UTC)
    except ValueError:
        raise UnknownRevision(f"{name} is not a date.") from None
    earlier = project.commits.filter(committed_at__lte=end).exclude(position=None)
    if commit := earlier.order_by("-committed_at", "-position").first():
        return commit.sha
    raise UnknownRevision(f"{project.config.default_branch} has no commit as old as {name}.")


def _by_sha(project: Project, start: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{4,64}", start):
        return ""
    # A range can use the index, whatever the database's collation.
    near = project.commits.filter(sha__range=(start, start.ljust(64, "f")), sha__startswith=start)
    if len(found := list(near.values_list("sha", flat=True)[:2])) > 1:
        raise UnknownRevision(f"Several commits start with {start}; give more of it.")
    return found[0] if found else ""


def _in_mirror(project: Project, name: str) -> str:
    try:
        if re.fullmatch(r"[^\s~^:@{}\\]{1,255}", name) and (sha := _mirror(project).resolve(name)):
            return sha
    except GitError:
        pass
    raise UnknownRevision(f"“{name[:100]}” is no commit, tag, branch or date (2026-01-31) here.")
