"""CI jobs on one commit: which attempt of each counts."""

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class JobState(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    STOPPED = "stopped"  # cancelled, stale or waiting for a person: no pass, and no failure


@dataclass(frozen=True)
class CiJob:
    """A CiJob is one attempt of a CI job on a commit."""

    name: str
    state: JobState
    url: str = ""
    order: int = 0  # grows with each attempt
    group: str = ""  # its workflow run
    started_at: datetime | None = None
    ended_at: datetime | None = None

    def replaces(self, other: "CiJob") -> bool:
        """Whether this is a retry of `other`. Jobs of one name that run at once both count."""
        if self.name != other.name or self.order <= other.order:
            return False
        if self.group == other.group or other.state is JobState.STOPPED:
            return True
        return bool(other.ended_at and self.started_at and self.started_at >= other.ended_at)


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name equals or glob-matches a pattern, so that `test [cuda]` matches itself."""
    return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def latest_attempts(attempts: Sequence[CiJob]) -> list[CiJob]:
    return [job for job in attempts if not any(other.replaces(job) for other in attempts)]


def passed_on_retry(attempts: Sequence[CiJob]) -> list[CiJob]:
    """The failed attempts of jobs that are green now."""
    green = [job for job in latest_attempts(attempts) if job.state is JobState.PASSED]
    failed = [job for job in attempts if job.state is JobState.FAILED]
    return [job for job in failed if any(later.replaces(job) for later in green)]
