"""CI jobs on one commit: which attempt of each counts."""

import difflib
import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

_AT_ONCE = timedelta(seconds=10)


class JobState(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # a pass, unless a failure before it was the reason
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
        if self.group == other.group:
            return True
        if self.state is JobState.SKIPPED:  # as in a run that a label started: it tried nothing
            return False
        if other.state in (JobState.STOPPED, JobState.SKIPPED):
            return True
        return bool(other.ended_at and self.started_at and self.started_at >= other.ended_at)


@dataclass(frozen=True)
class Workflow:
    """A Workflow is the latest run of one CI workflow on a commit."""

    name: str
    state: JobState
    url: str = ""
    attempt: int = 1
    group: str = ""  # as its jobs have it
    ending: str = ""  # the forge's word for how it ended


def skipped_because(job: CiJob, attempts: Sequence[CiJob]) -> CiJob | None:
    """A failed or stopped job that a skipped one may have needed. The forge does not tell."""
    earlier = [each for each in attempts if each.order < job.order]
    others = [each for each in attempts if each.name != job.name]
    for other in others if job.state is JobState.SKIPPED else []:
        is_bad = other.group == job.group and other.state in (JobState.FAILED, JobState.STOPPED)
        ended_later = other.ended_at and job.ended_at and other.ended_at - job.ended_at > _AT_ONCE
        if is_bad and not ended_later and not any(each.replaces(other) for each in earlier):
            return other
    return None


def near_matches(name: str, names: Iterable[str]) -> list[str]:
    """The names that were perhaps meant, such as `quality (3.10)` for `quality`."""
    known = sorted(set(names))
    holding = [each for each in known if name.casefold() in each.casefold()]
    return list(dict.fromkeys([*holding, *difflib.get_close_matches(name, known, cutoff=0.7)]))[:5]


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
