"""The default branch: commits, tags, their runs, and the points and blocks of those."""

import random
from collections.abc import Iterator, Sequence

import numpy as np
from django.db.models import F
from django.utils import timezone

from benchmarks.records.verdict import Judgement, Verdict
from dashboard.operations.synthetic import words
from dashboard.operations.synthetic.pulls import SyntheticPulls
from dashboard.operations.synthetic.runs import RUN_TIME, FinishedRun, store_runs
from dashboard.operations.synthetic.setup import SyntheticSetup
from dashboard.operations.synthetic.templates import RunTemplate, RunTemplates
from dashboard.operations.synthetic.true_history import NOTHING, TrueHistory
from dashboard.operations.synthetic.writing import Row, write, write_numbered
from dashboard.services.results.history import BLOCK_POSITIONS, RECORD, segment_number
from dashboard.storage.projects.models import Tag
from dashboard.storage.results.models import Block, Point, Series
from dashboard.storage.runs.models import Run

_WITH_RESULTS = 400  # the newest runs, besides those of commits that changed something
_WITH_SAMPLES = 8
_MOST_TAGS = 40


class SyntheticBranch:
    def __init__(
        self,
        setup: SyntheticSetup,
        history: TrueHistory,
        templates: RunTemplates,
        pulls: SyntheticPulls,
        seed: int,
    ) -> None:
        self._setup, self._history, self._templates = setup, history, templates
        self._pulls, self._draws = pulls, random.Random(f"subjects {seed}")
        project = setup.project
        assert project.config.reference
        subject, reference = project.config.subject.label, project.config.reference.label
        kinds = [("time", "s", subject), ("memory", "B", subject), ("time", "s", reference)]
        shared = {"project_id": project.pk, "testbed_id": setup.testbed.pk}
        rows = [
            {**shared, "case": case.id, "metric": metric, "unit": unit, "framework": framework}
            for case in setup.cases
            for metric, unit, framework in kinds
        ]
        self._series = write_numbered(project.series.all(), rows)

    def grow(self, positions: range) -> None:
        """Store the commits at these positions, which must share no block with another call's."""
        project = self._setup.project
        numbers = write_numbered(project.commits.all(), [self._commit(at) for at in positions])
        measured = list(self._runs(positions))
        store_runs(self._setup, [*self._pulls.store(positions), *(run for _, run in measured)])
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
        history = self._history
        gap = max(90, history.commits // _MOST_TAGS)
        Tag.objects.bulk_create(
            Tag(
                project=self._setup.project,
                name=f"v{count // 10}.{count % 10}.0",
                sha=history.sha(position),
                dated=history.date(position),
            )
            for count, position in enumerate(range(gap, history.commits - gap // 4, gap), start=1)
        )

    def _commit(self, position: int) -> Row:
        history, pull = self._history, self._pulls.merged_at(position)
        return {
            "project_id": self._setup.project.pk,
            "sha": history.sha(position),
            "parent": history.sha(position - 1) if position > 1 else "",
            "position": position,
            "subject": f"{pull.title} (#{pull.number})" if pull else words.title(self._draws),
            "committed_at": history.date(position),
        }

    def _runs(self, positions: range) -> Iterator[tuple[int, FinishedRun]]:
        history = self._history
        for position, values in zip(positions, history.measure(positions), strict=True):
            age, at = history.commits - position, history.date(position)
            fields = {
                "kind": Run.Kind.BRANCH,
                "priority": Run.Priority.BRANCH,
                "head": history.sha(position),
            }
            yield (
                position,
                FinishedRun(
                    self._templates.of(history.seen_effect(position), has_base=position > 1),
                    values,
                    history.segment(position),
                    at,
                    fields | {"base": history.sha(position - 1) if position > 1 else ""},
                    has_results=age < _WITH_RESULTS or position in history.effects,
                    has_samples=age < _WITH_SAMPLES,
                ),
            )
            if position + 1 in history.segment_starts:
                segment = history.segment(position + 1)
                alone = self._templates.of(NOTHING, has_base=False)
                values = history.measure([position], in_segment_of=position + 1)[0]
                fields = fields | {"for_segment": segment}
                yield position, FinishedRun(alone, values, segment, at + RUN_TIME, fields)

    def _points(self, commit: int, run: FinishedRun) -> Iterator[Row]:
        shared = {"commit_id": commit, "run_id": run.id, "segment": run.segment}
        values, changes = run.values.ravel().tolist(), _proven(run.template)
        for series, value, change in zip(self._series, values, changes, strict=True):
            yield {**shared, "series_id": series, "value": value, "proven_change": change}

    def _blocks(self, measured: Sequence[tuple[int, FinishedRun]]) -> Iterator[Row]:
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


def _proven(template: RunTemplate) -> list[float | None]:
    def called(judgement: Judgement | None) -> float | None:
        is_called = judgement and judgement.verdict in (Verdict.SLOWER, Verdict.FASTER)
        return judgement.change if judgement and is_called else None

    return [
        change
        for case in template.cases
        for change in (called(case.outcome.time), called(case.outcome.memory), None)
    ]
