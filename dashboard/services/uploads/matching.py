"""Resolves an upload's results to commits and series."""

import bisect
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from benchmarks.errors import UsageError
from benchmarks.formats.readings import Reading
from dashboard.services.results.history import repack
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.runs.models import Testbed
from dashboard.storage.sql import one_of, select

UNNAMED_DEVICE = "unnamed machine"
MOST_SERIES = 20_000  # in one upload
_CASES_AT_ONCE = 500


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
        self._resolved: dict[str, str] = {}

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
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", start):
            return start
        if tag := self.project.tags.filter(name__iexact=name).first():
            return tag.sha
        if not re.fullmatch(r"[0-9a-f]{7,}", start):
            raise BadUpload(f"{name[:70]!r} is no tag, and no SHA of at least 7 digits")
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
        framework = reading.framework or self._framework or self.project.config.subject.label
        return SeriesKey(
            reading.case,
            reading.metric,
            reading.unit,
            self._labels.get(framework.casefold(), framework),
            self._device or reading.device or UNNAMED_DEVICE,
            "" if self._device else reading.testbed,
        )

    def series(
        self, keys: Sequence[SeriesKey], readings: Sequence[Reading], *, may_change: bool
    ) -> dict[SeriesKey, int]:
        """Each key's series id, created if new. `may_change` lets a file set `higher_is_better`."""
        higher = {key: each.better == "higher" for key, each in zip(keys, readings, strict=True)}
        stated = {
            key for key, each in zip(keys, readings, strict=True) if each.better_from == "file"
        }
        if len(higher) > MOST_SERIES:
            raise BadUpload(f"it has more than {MOST_SERIES:,} distinct series; split the file")
        testbeds = {place: self._testbed(*place) for place in {key[-2:] for key in higher}}
        wanted = {key: (*key[:4], testbeds[key[-2:]]) for key in higher}
        stored = self._stored({key.case for key in higher})
        if new := [key for key, identity in wanted.items() if identity not in stored]:
            made = [
                Series(
                    project=self.project,
                    case=key.case,
                    metric=key.metric,
                    unit=key.unit,
                    framework=key.framework,
                    testbed_id=testbeds[key[-2:]],
                    higher_is_better=higher[key],
                )
                for key in sorted(new)
            ]
            Series.objects.bulk_create(made, batch_size=_CASES_AT_ONCE, ignore_conflicts=True)
            stored = self._stored({key.case for key in higher})
        for key, identity in wanted.items():
            number, was_higher = stored[identity]
            if may_change and key in stated and was_higher != higher[key]:
                Series.objects.filter(pk=number).update(higher_is_better=higher[key])
                repack([number])
        return {key: stored[identity][0] for key, identity in wanted.items()}

    def _stored(self, cases: set[str]) -> dict[tuple[object, ...], tuple[int, bool]]:
        few = cases if len(cases) <= _CASES_AT_ONCE else set()
        rows = select(
            'SELECT "case", metric, unit, framework, testbed_id, id, higher_is_better '
            "FROM results_series WHERE project_id = %s AND branch = ''"
            + f' AND "case" {one_of(few)}'
            * bool(few),
            self.project.pk,
            *few,
        )
        return {row[:5]: (row[5], bool(row[6])) for row in rows}

    def _testbed(self, device: str, fingerprint: str) -> int:
        known = Testbed.objects.filter(fingerprint=fingerprint).first() if fingerprint else None
        return (known if known and str(known) == device else Testbed.named(device, fingerprint)).pk
