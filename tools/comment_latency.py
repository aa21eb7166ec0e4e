"""Time the way from a stored verdict to the bot's comment, with Redis up and then down.

A real scheduler works on PostgreSQL. A fake GitHub takes a while for each answer, and has so many
idle pull requests that the scheduler is busy reading them throughout. The samples are synthetic.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from tests.fake_github.server import FakeGitHub
from tests.fake_github.world import APP_ID
from tests.support import CPU, GitRepo, synthetic_launches
from tools.drill.waiting import wait_until
from tools.throwaway import PostgreSQL, Redis

_PROJECT = """
name = "latency"
repository = "{repository}"
github = {{ repository = "acme/ember", api_url = "{api_url}", comment = "always", check = true }}
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.comment_latency", description=__doc__)
    parser.add_argument("--open", type=int, default=400, help="idle pull requests")
    parser.add_argument("--verdicts", type=int, default=20, help="with Redis, and again without")
    parser.add_argument("--answer-seconds", type=float, default=0.2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, PostgreSQL() as database, Redis() as broker:
        os.environ.update(PACELINE_HOME=home, DATABASE_URL=database.url, REDIS_URL=broker.url)
        github = _set_up(Path(home), args.open)
        github.delay_seconds, figures = args.answer_seconds, {}
        with subprocess.Popen([sys.executable, "-m", "paceline", "scheduler"]) as scheduler:
            try:
                for name in ("redis_up", "redis_down"):
                    seconds = [_time_one_verdict(github) for _ in range(args.verdicts)]
                    median, p95 = np.percentile(seconds, [50, 95]).round(1)
                    figures[name] = {"median_seconds": median, "p95_seconds": p95}
                    broker.stop(immediate=True)
            finally:
                scheduler.terminate()
    print(json.dumps(figures))


def _set_up(home: Path, idle: int) -> FakeGitHub:
    from dashboard.commands.database import migrate  # It sets Django up.

    # isort: split
    from benchmarks.config.reading import parse_project
    from dashboard.forges.github.connecting import connect
    from dashboard.services.configuration import apply_project
    from dashboard.storage.github.models import Connection

    migrate()
    (repo := GitRepo(home / "remote")).commit("First")
    github = FakeGitHub(repo)
    github.page_size = 100
    for number in range(1, idle + 1):
        github.world.open(number).updated_at = (datetime.now(UTC) - timedelta(days=20)).isoformat()
    connection = Connection(api_url=github.url, app_id=APP_ID)
    connection.private_key = github.private_key
    connect(connection)
    apply_project(parse_project(_PROJECT.format(repository=repo.path, api_url=github.url), str))
    return github


def _time_one_verdict(github: FakeGitHub) -> float:
    from benchmarks.messages import MeasureRequest, Report
    from benchmarks.records.evidence import Evidence
    from dashboard.services.queue.claims import claim_job
    from dashboard.services.queue.reports import receive_report
    from dashboard.storage.projects.models import Project, Refresh
    from dashboard.storage.runs.models import Run, Worker

    world, worker = github.world, Worker.objects.get_or_create(name="one", pool="default")[0]
    with github.lock:
        pull: Any = world.open(len(world.pulls) + 1)
    Refresh.mark(Project.objects.get().pk, str(pull.number))  # as its webhook would
    run = wait_until("it has a run", Run.objects.filter(head=pull.head).first)
    while Run.objects.get(pk=run.pk).unfinished:
        request = claim_job(worker, CPU)
        assert isinstance(request, MeasureRequest)
        cases = [case.id for case in request.plan.cases]
        evidence = {case: Evidence(launches=synthetic_launches(case=case)) for case in cases}
        report = Report(lease=request.lease, state="done", segment="one", evidence=evidence)
        receive_report(worker, request.job, report)
    stored_at = time.monotonic()
    wait_until("the comment has the verdict", lambda: world.own_comments(pull, "Unchanged in 13"))
    return time.monotonic() - stored_at


if __name__ == "__main__":
    main()
