"""Resolves an upload's results to commits, and names their series."""

import bisect
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from benchmarks.errors import UsageError
from benchmarks.formats.readings import Reading
from benchmarks.git import is_full_sha
from dashboard.storage.projects.models import Project
from dashboard.storage.sql import batches

UNNAMED_DEVICE = "unnamed machine"


class BadUpload(UsageError):
    pass


class SeriesKey(NamedTuple):
    case: str
    metric: str
    unit: str
    framework: str
    device: str
    testbed: str  # an export's fingerprint


class Matcher:
    def __init__(self, project: Project, device: str, framework: str) -> None:
        self.project, self._device, self._framework = project, device, framework
        config = project.config
        self._labels = {
            each.casefold(): each for each in (config.subject.label, *config.all_references)
        }
        self.notes: list[str] = []
        self._resolved: dict[str, str] = {}
        self._keys: dict[tuple[object, ...], SeriesKey] = {}
        self._keyed: list[Reading] = []  # so that no other parameters get the ids of theirs

    def sha(self, name: str, line: int | None = None) -> str:
        """The full SHA for a SHA, a tag, or a prefix of a commit on the default branch."""
        if name not in self._resolved:
            try:
                self._resolved[name] = self._resolve(name)
            except BadUpload as problem:
                raise BadUpload(f"line {line}: {problem}" if line else str(problem)) from None
        return self._resolved[name]

    def _resolve(self, name: str) -> str:
        start = name.lower()
        if not name:
            raise BadUpload("no commit is named; give one with the upload, or in a commit column")
        if is_full_sha(start):
            return start
        if tag := self.project.tags.filter(name__iexact=name).first():
            if not self.notes:
                self.notes.append(
                    f"the tag {tag.name} was at {tag.sha[:10]} when the repository was last "
                    "polled; for a tag that has just moved, give the SHA"
                )
            return tag.sha
        if not re.fullmatch(r"[0-9a-f]{7,}", start):
            raise BadUpload(
                f"{name[:70]!r} is no tag that a poll has seen, and no SHA of 7 or more digits"
            )
        first = bisect.bisect_left(self._known, start)
        found = [sha for sha in self._known[first : first + 2] if sha.startswith(start)]
        if len(found) != 1:
            branch = self.project.config.default_branch
            problem = "starts several commits" if found else f"starts no commit seen on {branch}"
            raise BadUpload(f"{name[:70]} {problem}; give the full SHA")
        return found[0]

    @cached_property
    def _known(self) -> list[str]:
        return sorted(self.project.commits.values_list("sha", flat=True))

    def key(self, reading: Reading) -> SeriesKey:
        if (alike := reading.series_key) not in self._keys:
            self._keyed.append(reading)
            framework = reading.framework or self._framework or self.project.config.subject.label
            self._keys[alike] = SeriesKey(
                reading.case,
                reading.metric,
                reading.unit,
                self._labels.get(framework.casefold(), framework),
                self._device or reading.device or UNNAMED_DEVICE,
                "" if self._device else reading.testbed,
            )
        return self._keys[alike]


def positions_of(project: Project, shas: Sequence[str]) -> dict[str, int]:
    """The positions of those commits that are on the default branch."""
    positions: dict[str, int] = {}
    for some in batches(shas):
        positions |= dict(project.commits_on().filter(sha__in=some).values_list("sha", "position"))
    return positions
