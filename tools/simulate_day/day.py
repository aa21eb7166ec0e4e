"""The day's people and CI, the server's part, and the figures."""

import functools
import json
import random
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import httpx
import numpy as np

from benchmarks.config.reading import parse_project
from dashboard.forges.github.connecting import connect
from dashboard.forges.github.events import handle_events
from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.services.configuration import apply_project
from dashboard.storage.github.models import Connection, Event
from dashboard.storage.runs.models import Run, State
from tests.fake_github.server import FakeGitHub
from tests.fake_github.world import APP_ID
from tests.support import GitRepo
from tools.simulate_day.clock import Actor, Clock
from tools.simulate_day.machines import Machines

_PROJECT = """
name = "day"
repository = "{repository}"
gate.mode = "required"
{builds}
[github]
repository = "acme/ember"
api_url = "{api_url}"
comment = "always"
check = true
remove_label = true
merge = true
"""
_MACHINES = 3
_MERGED_SHARE, _RED_SHARE = 0.7, 0.15  # of pull requests, and of pushes
_IDLE_LABELLED_SHARE = 0.1  # they lack an approval
_TICK_SECONDS = 5


@dataclass(frozen=True)
class Habits:
    seed: int
    open: int
    pulls: int
    hours: float
    day_hours: int
    push_minutes: float
    jobs: int
    build_minutes: float
    no_builds_table: bool
    no_webhooks: bool


def simulate(habits: Habits, folder: Path) -> dict[str, object]:
    clock, repo = Clock(), GitRepo(folder / "remote")
    repo.commit("First")
    repo.commit("Second")
    github = FakeGitHub(repo)
    github.page_size = 100
    in_process = functools.partial(
        httpx.Client, transport=httpx.MockTransport(github.answer_directly)
    )
    with (
        # Models hold on to `timezone.now` itself, so the clock behind it is replaced.
        mock.patch("django.utils.timezone.datetime", SimpleNamespace(now=lambda tz: clock.now)),
        mock.patch("tests.fake_github.world.clock", lambda: clock.now),
        mock.patch("tests.fake_github.schemas.reply", lambda _, given: given),  # only for speed
        mock.patch("httpx.Client", in_process),
    ):
        return _Day(habits, clock, github).play()


class _Day:
    def __init__(self, habits: Habits, clock: Clock, github: FakeGitHub) -> None:
        self._habits, self._clock, self._github, self._world = habits, clock, github, github.world
        self._draws = random.Random(habits.seed)
        self._built_at: dict[str, datetime] = {}
        self._machines = Machines(clock, self._built_at)

    def play(self) -> dict[str, object]:
        clock, github = self._clock, self._github
        self._set_up()
        first_reading, counted, sent = github.spent, [], []
        for number in range(self._habits.pulls):
            start = self._draws.uniform(0, self._habits.hours * 3600)
            clock.start(self._author(self._habits.open + number + 1), start)
        for _ in range(self._habits.day_hours):
            github.spent, github.requests = 0, []
            clock.run_for(hours=1)
            counted.append(github.spent)
            sent.append(len(github.requests))
        return self._figures() | {
            "requests_for_the_first_reading": first_reading,
            "counted_requests_an_hour": {"mean": round(np.mean(counted)), "most": max(counted)},
            "all_requests_an_hour": {"mean": round(np.mean(sent)), "most": max(sent)},
        }

    def _set_up(self) -> None:
        """The idle pull requests are read an hour before the day. They are too old to run."""
        clock, world, github = self._clock, self._world, self._github
        for number in range(1, self._habits.open + 1):
            pull = world.open(number)
            if self._draws.random() < _IDLE_LABELLED_SHARE:
                world.label(pull)
            pull.updated_at = (clock.now - timedelta(days=20)).isoformat()
        for commit in world.repo.git("rev-list", "main").split():
            self._finish_build(commit)
        world.outbox.clear()
        candidate = Connection(api_url=github.url, app_id=APP_ID)
        candidate.private_key = github.private_key
        self._connection = connect(candidate)
        builds = "" if self._habits.no_builds_table else 'builds.check = "wheel"'
        text = _PROJECT.format(repository=world.repo.path, api_url=github.url, builds=builds)
        self._project = apply_project(parse_project(text, str))[0]
        clock.start(self._server())
        for number in range(_MACHINES):
            clock.start(self._machines.work(f"machine{number}"))
        clock.run_for(hours=1)

    def _server(self) -> Actor:
        project, outbox = self._project, self._world.outbox
        while True:
            for delivery, kind, payload in [] if self._habits.no_webhooks else outbox:
                body = json.dumps(payload).encode()
                Event.objects.create(
                    connection=self._connection, delivery=delivery, kind=kind, payload=body
                )
            outbox.clear()
            handle_events()
            if self._clock.now.second < _TICK_SECONDS:
                poll(project)
            refresh_due(project)
            yield _TICK_SECONDS

    def _author(self, number: int) -> Actor:
        draws, world = random.Random(self._draws.random()), self._world
        pull = world.open(number)
        for _ in range(draws.randint(1, 3)):
            self._clock.start(self._ci(pull, is_red=draws.random() < _RED_SHARE))
            yield 60 * draws.expovariate(1 / self._habits.push_minutes)
            world.comment(pull, "Please look again.", "reviewer")
            world.push(pull)
        self._clock.start(self._ci(pull, is_red=False))
        if draws.random() < _MERGED_SHARE:
            world.review(pull)
            world.label(pull)
            while not pull.merged:
                yield 60
            yield 60 * self._habits.build_minutes
            self._finish_build(pull.merge_commit)

    def _ci(self, pull: Any, *, is_red: bool) -> Actor:
        """A third of the jobs start with the build, and the rest after it. A push cancels them."""
        world, head, draws = self._world, pull.head, random.Random(self._draws.random())
        build = 60 * self._habits.build_minutes
        events: list[tuple[float, str, str | None]] = [
            (0, "wheel", None),
            (build, "wheel", "success"),
        ]
        for number in range(1, self._habits.jobs):
            start = draws.uniform(1, 60) + build * bool(number % 3)
            ending = "failure" if is_red and number == 1 else "success"
            events += [
                (start, f"job {number}", None),
                (start + draws.uniform(60, 2400), f"job {number}", ending),
            ]
        world.workflow(head, None)
        elapsed = 0.0
        for at, name, conclusion in sorted(events, key=lambda event: event[0]):
            yield at - elapsed
            elapsed = at
            if pull.head != head:
                world.workflow(head, "cancelled")
                return
            if (name, conclusion) == ("wheel", "success"):
                self._finish_build(head)
            else:
                world.job(head, name, conclusion)
        world.workflow(head, "failure" if is_red else "success")

    def _finish_build(self, commit: str) -> None:
        self._built_at[commit] = self._clock.now
        self._world.job(commit, "wheel")

    def _figures(self) -> dict[str, object]:
        runs, gpu_seconds = (
            Run.objects.filter(kind=Run.Kind.PULL_REQUEST),
            self._machines.gpu_seconds,
        )
        judged = [
            (run, run.finished_at) for run in runs.filter(state=State.DONE) if run.finished_at
        ]
        from_push = [(end - run.created_at).total_seconds() / 60 for run, end in judged]
        from_build = [(end - self._built_at[run.head]).total_seconds() / 60 for run, end in judged]
        return {
            "synthetic": True,
            "pushes": runs.count(),
            "superseded": runs.filter(state=State.CANCELLED).count(),
            "verdicts": Counter(run.verdict for run, _ in judged),
            "merges": sum(bool(pull.merged) for pull in self._world.pulls.values()),
            "gpu_hours": round(gpu_seconds.total() / 3600, 2),
            "gpu_hours_by_use": {use: round(each / 3600, 2) for use, each in gpu_seconds.items()},
            "median_minutes_from_push": round(float(np.median(from_push)), 1),
            "p95_minutes_from_push": round(float(np.percentile(from_push, 95)), 1),
            "p95_minutes_from_build": round(float(np.percentile(from_build, 95)), 1),
        }
