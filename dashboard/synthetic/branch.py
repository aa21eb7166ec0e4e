"""The default branch: commits, tags, their runs, and the points and blocks of those."""

import random
from collections.abc import Iterator, Sequence

import numpy as np
from django.db.models import F
from django.utils import timezone

from benchmarks.judging.verdict import Judgement, Verdict
from dashboard.projects.models import Tag
from dashboard.results.history import BLOCK_POSITIONS, RECORD, segment_number
from dashboard.results.models import Block, Point, Series
from dashboard.runs.models import Run
from dashboard.synthetic import words
from dashboard.synthetic.course import NOTHING, Course
from dashboard.synthetic.pulls import Pulls
from dashboard.synthetic.runs import RUN_TIME, Finished, store_runs
from dashboard.synthetic.setting import Setting
from dashboard.synthetic.specimens import Specimen, Specimens
from dashboard.synthetic.writing import Row, write, write_numbered

_WITH_RESULTS = 400  # the newest runs, besides those of commits that changed something
_WITH_SAMPLES = 8
_MOST_TAGS = 40


class Branch:
    def __init__(
        self, setting: Setting, course: Course, specimens: Specimens, pulls: Pulls, seed: int
    ) -> None:
        self._setting, self._course, self._specimens = setting, course, specimens
        self._pulls, self._draws = pulls, random.Random(f"subjects {seed}")
        project = setting.project
        assert project.config.reference
        subject, reference = project.config.subject.label, project.config.reference.label
        kinds = [("time", "s", subject), ("memory", "B", subject), ("time", "s", reference)]
        shared = {"project_id": project.pk, "testbed_id": setting.testbed.pk}
        rows = [
            {**shared, "case": case.id, "metric": metric, "unit": unit, "framework": framework}
            for case in setting.cases
            for metric, unit, framework in kinds
        ]
        self._series = write_numbered(project.series.all(), rows)

    def grow(self, positions: range) -> None:
        """The stretch must not share a block with another."""
        project = self._setting.project
        numbers = write_numbered(project.commits.all(), [self._commit(at) for at in positions])
        measured = list(self._runs(positions))
        store_runs(self._setting, [*self._pulls.store(positions), *(run for _, run in measured)])
        commits = dict(zip(positions, numbers, strict=True))
        write(Point, (row for at, run in measured for row in self._points(commits[at], run)))
        write(Block, self._blocks(measured))
        Series.objects.filter(project=project).update(
            last_position=positions[-1],
            unchecked_from=positions[0],
            revision=F("revision") + 1,
            changed_at=timezone.now(),
        )

    def tag(self) -> None:
        course = self._course
        gap = max(90, course.commits // _MOST_TAGS)
        Tag.objects.bulk_create(
            Tag(
                project=self._setting.project,
                name=f"v{count // 10}.{count % 10}.0",
                sha=course.sha(position),
                dated=course.date(position),
            )
            for count, position in enumerate(range(gap, course.commits - gap // 4, gap), start=1)
        )

    def _commit(self, position: int) -> Row:
        course, pull = self._course, self._pulls.merged_at(position)
        return {
            "project_id": self._setting.project.pk,
            "sha": course.sha(position),
            "parent": course.sha(position - 1) if position > 1 else "",
            "position": position,
            "subject": f"{pull.title} (#{pull.number})" if pull else words.title(self._draws),
            "committed_at": course.date(position),
        }

    def _runs(self, positions: range) -> Iterator[tuple[int, Finished]]:
        course = self._course
        for position, values in zip(positions, course.measure(positions), strict=True):
            age, at = course.commits - position, course.date(position)
            fields = {
                "kind": Run.Kind.BRANCH,
                "priority": Run.Priority.BRANCH,
                "head": course.sha(position),
            }
            yield (
                position,
                Finished(
                    self._specimens.of(course.seen_effect(position), has_base=position > 1),
                    values,
                    course.segment(position),
                    at,
                    fields | {"base": course.sha(position - 1) if position > 1 else ""},
                    has_results=age < _WITH_RESULTS or position in course.effects,
                    has_samples=age < _WITH_SAMPLES,
                ),
            )
            if position + 1 in course.segment_starts:
                segment = course.segment(position + 1)
                alone = self._specimens.of(NOTHING, has_base=False)
                values = course.measure([position], in_segment_of=position + 1)[0]
                fields = fields | {"for_segment": segment}
                yield position, Finished(alone, values, segment, at + RUN_TIME, fields)

    def _points(self, commit: int, run: Finished) -> Iterator[Row]:
        shared = {"commit_id": commit, "run_id": run.id, "segment": run.segment}
        values, changes = run.values.ravel().tolist(), _proven(run.specimen)
        for series, value, change in zip(self._series, values, changes, strict=True):
            yield {**shared, "series_id": series, "value": value, "proven_change": change}

    def _blocks(self, measured: Sequence[tuple[int, Finished]]) -> Iterator[Row]:
        records = np.zeros(len(measured), RECORD)
        records["position"] = [position for position, _ in measured]
        records["segment"] = [segment_number(run.segment) for _, run in measured]
        numbers = records["position"] // BLOCK_POSITIONS
        values = np.array([run.values.ravel() for _, run in measured])
        for series, own in zip(self._series, values.T, strict=True):
            records["value"] = own
            for number in np.unique(numbers).tolist():
                packed = records[numbers == number].tobytes()
                yield {"series_id": series, "number": number, "packed": packed}


def _proven(specimen: Specimen) -> list[float | None]:
    def called(judgement: Judgement | None) -> float | None:
        is_called = judgement and judgement.verdict in (Verdict.SLOWER, Verdict.FASTER)
        return judgement.change if judgement and is_called else None

    return [
        change
        for case in specimen.cases
        for change in (called(case.outcome.time), called(case.outcome.memory), None)
    ]
