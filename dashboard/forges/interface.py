"""The interface that a forge implements."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Protocol

from benchmarks.config.schema import Config
from dashboard.services.git.remote import Remote
from dashboard.storage.projects.models import Project


class ForgeError(Exception):
    """The forge failed or refused. The work is tried again, not before `until` if that is set."""

    until: datetime | None = None


@dataclass(frozen=True)
class Diagnosis:
    """A Diagnosis is one line of `paceline doctor`, with its remedy in `mend`."""

    level: Literal["ok", "note", "fault"]
    subject: str
    text: str
    mend: str = ""


class Forge(Protocol):
    """A Forge is where a project's pull requests come from, and where their results may go."""

    def serves(self, config: Config) -> bool:
        """Whether the project is on this forge."""

    def pull_refs(self, config: Config) -> str:
        """The prefix of the refs PREFIX/NUMBER/head that each poll fetches. Empty for none."""

    def poll(self, project: Project, remote: Remote, tip: str) -> None:
        """Mark the pull requests that have changed for a refresh. `tip` is the default branch's."""

    def refresh(self, project: Project, key: str) -> timedelta | None:
        """Bring one pull request's runs and state up to date. Returns when to do so again."""

    def look_for_builds(self, project: Project) -> None:
        """Ask the forge's CI about the awaited builds, if the configuration names a sign there."""

    def is_short_of_requests(self, project: Project) -> bool:
        """Whether the rate limit is so near that routine refreshes must wait."""

    def diagnose(self, project: Project) -> Iterator[Diagnosis]:
        """Check the credentials and permissions."""
