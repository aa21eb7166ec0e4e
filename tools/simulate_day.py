"""A synthetic day of pull requests, put through the real queue on a virtual clock.

Nothing is measured: the habits of people, the length of jobs and the samples are made up.
"""

import argparse
import heapq
import itertools
import json
import os
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

import numpy as np

if __name__ == "__main__":
    _home = tempfile.TemporaryDirectory()
    os.environ.update(
        PACELINE_HOME=_home.name, DATABASE_URL="sqlite://:memory:", REDIS_URL="memory://"
    )

from dashboard.commands.database import migrate  # It sets Django up.

# isort: split
from benchmarks.config.reading import parse_project
from benchmarks.messages import MeasureRequest, Report
from benchmarks.records.evidence import Evidence, Hardware
from dashboard.services.configuration import apply_project
from dashboard.services.queue.claims import claim_job
from dashboard.services.queue.pulls import align_runs
from dashboard.services.queue.reports import LeaseLost, receive_report
from dashboard.services.queue.scheduling import queue_commits
from dashboard.storage.projects.models import Commit, PullRequest
from dashboard.storage.runs.models import UNFINISHED, Run, State, Worker
from tests.support import synthetic_launches

_MACHINES = 3
_HARDWARE = Hardware(device="cuda", cpu="Simulated", cores=16, gpu="Simulated", gpus=2)
_JOB_MINUTES = {"resnet50": 7, "ddp": 8, "dataloader": 5}  # together, the whole default budget
_GPUS = {"resnet50": 1, "ddp": 2, "dataloader": 1}
_LOOK_SECONDS = 5  # to find that a build is not ready
_IDLE_SECONDS, _BEAT_SECONDS = 20, 30
_MINUTES_BETWEEN_PUSHES = 90  # on average
_MERGED_SHARE = 0.7
_MORNING = datetime(2030, 1, 7, 8, tzinfo=UTC)

_Actor = Iterator[float]  # it yields the seconds until its next step


class _Day:
    def __init__(self, seed: int, build_minutes: float) -> None:
        self.now, self._draws = _MORNING, random.Random(seed)
        self._build_time = timedelta(minutes=build_minutes)
        self._built_at: dict[str, datetime] = {}
        self._busy: Counter[str] = Counter()  # GPU-seconds
        self._people = 0

    def play(self, pulls: int, hours: float) -> dict[str, object]:
        file = parse_project('name = "day"\nrepository = "/synthetic"', lambda _: "")
        self._project = apply_project(file)[0]
        self._tip = self._commit()
        self._built_at[self._tip] = self.now
        self._people = pulls
        actors = [self._author(number + 1, hours) for number in range(pulls)]
        actors += [self._machine(f"machine{number}") for number in range(_MACHINES)]
        turns = itertools.count()
        due = [(self.now, next(turns), actor) for actor in actors]
        while due:
            self.now, _, actor = heapq.heappop(due)
            if (seconds := next(actor, None)) is not None:
                heapq.heappush(due, (self.now + timedelta(seconds=seconds), next(turns), actor))
        return self._figures()

    def _commit(self) -> str:
        sha = f"{len(self._built_at) + 1:040x}"
        self._built_at[sha] = self.now + self._build_time
        return sha

    def _author(self, number: int, hours: float) -> _Actor:
        draws = random.Random(self._draws.random())
        yield draws.uniform(0, hours * 3600)
        pull = PullRequest(project=self._project, key=str(number), base=self._tip, trusted=True)
        pull.state = PullRequest.State.OPEN
        for push in range(draws.randint(2, 4)):
            yield 60 * draws.expovariate(1 / _MINUTES_BETWEEN_PUSHES) if push else 0
            pull.head, pull.pushed_at = self._commit(), self.now
            pull.save()
            align_runs(pull)
        while pull.runs.filter(state__in=UNFINISHED).exists():
            yield 600
        if draws.random() < _MERGED_SHARE:
            pull.close(PullRequest.State.MERGED)
            merged = Commit(sha=self._commit(), parent=self._tip)
            self._tip = merged.sha
            queue_commits(self._project, [merged])
        self._people -= 1

    def _machine(self, name: str) -> _Actor:
        worker = Worker.objects.create(name=name, pool="default")
        while self._people or Run.objects.filter(state__in=UNFINISHED).exists():
            if not isinstance(order := claim_job(worker, _HARDWARE), MeasureRequest):
                yield _IDLE_SECONDS
                continue
            began, spent_on = self.now, "superseded"
            try:
                if self.now < self._built_at[order.head]:
                    spent_on = "looking_for_builds"
                    yield _LOOK_SECONDS
                    receive_report(worker, order.job, Report(lease=order.lease, state="waiting"))
                else:
                    yield from self._measure(worker, order)
                    spent_on = "measuring"
            except LeaseLost:
                pass
            self._busy[spent_on] += (
                round((self.now - began).total_seconds()) * _GPUS[order.plan.name]
            )

    def _measure(self, worker: Worker, order: MeasureRequest) -> _Actor:
        seconds = 60 * _JOB_MINUTES[order.plan.name]
        for _ in range(seconds // _BEAT_SECONDS):
            yield _BEAT_SECONDS
            receive_report(worker, order.job, Report(lease=order.lease))
        evidence = {
            case.id: Evidence(launches=synthetic_launches(case=case.id))
            for case in order.plan.cases
        }
        last = Report(
            lease=order.lease, state="done", segment="one", evidence=evidence, spent_seconds=seconds
        )
        receive_report(worker, order.job, last)

    def _figures(self) -> dict[str, object]:
        runs = Run.objects.filter(kind=Run.Kind.PULL_REQUEST)
        judged = runs.filter(state=State.DONE)
        minutes = [
            (r.finished_at - r.created_at).total_seconds() / 60 for r in judged if r.finished_at
        ]
        after_build = np.subtract(minutes, self._build_time.total_seconds() / 60)
        return {
            "synthetic": True,
            "pushes": runs.count(),
            "superseded": runs.filter(state=State.CANCELLED).count(),
            "verdicts": Counter(run.verdict for run in judged),
            "merges": PullRequest.objects.filter(state=PullRequest.State.MERGED).count(),
            "gpu_hours": round(self._busy.total() / 3600, 2),
            "gpu_hours_by_use": {use: round(busy / 3600, 2) for use, busy in self._busy.items()},
            "median_minutes_from_push": round(float(np.median(minutes)), 1),
            "p95_minutes_from_push": round(float(np.percentile(minutes, 95)), 1),
            "p95_minutes_from_build": round(float(np.percentile(after_build, 95)), 1),
        }


def simulate(seed: int, pulls: int, hours: float, build_minutes: float) -> dict[str, object]:
    day = _Day(seed, build_minutes)
    # Models hold on to `timezone.now` itself, so the clock behind it is replaced.
    with mock.patch("django.utils.timezone.datetime", SimpleNamespace(now=lambda tz: day.now)):
        return day.play(pulls, hours)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.simulate_day", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pulls", type=int, default=30)
    parser.add_argument("--hours", type=float, default=10, help="in which they are opened")
    parser.add_argument("--build-minutes", type=float, default=80)
    args = parser.parse_args()
    migrate()
    print(json.dumps(simulate(args.seed, args.pulls, args.hours, args.build_minutes)))


if __name__ == "__main__":
    main()
