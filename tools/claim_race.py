"""Simulated workers empty a synthetic queue, over HTTP, through gunicorn and PostgreSQL.

They first claim at a steady pace, and then all at once with no pause. None reports.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.config.plans import count_cases
from benchmarks.config.reading import parse_project
from benchmarks.messages import Hello
from benchmarks.records.evidence import Hardware
from tools.bench_web.serving import gunicorn
from tools.throwaway import PostgreSQL, free_port

_HELLO = Hello(testbed=Hardware(device="cpu", cpu="Simulated", cores=8)).model_dump_json()


@dataclass(frozen=True)
class _Claim:
    milliseconds: float
    status: int
    job: int | None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.claim_race", description=__doc__)
    parser.add_argument("--workers", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--pace", type=float, default=20, help="claims a second, at first")
    args = parser.parse_args()
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, PostgreSQL() as database:
        os.environ.update(PACELINE_HOME=folder, DATABASE_URL=database.url, REDIS_URL="memory://")
        os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
        tokens, queued = _fill_queue(args.workers, args.jobs)
        url, web = f"http://127.0.0.1:{port}", ["--threads=4", "dashboard.wsgi"]

        def at_a_pace(token: str) -> list[_Claim]:
            draws, period = random.Random(tokens.index(token)), len(tokens) / args.pace
            claims = []
            for _ in range(2):
                time.sleep(before := draws.uniform(0, period))
                claims.append(_claim(port, token))
                time.sleep(period - before)
            return claims

        def flat_out(token: str) -> list[_Claim]:
            claims = [_claim(port, token)]
            while claims[-1].job:
                claims.append(_claim(port, token))
            return claims

        with gunicorn(sys.executable, url, web, Path(folder, "web.log")):
            warm, _ = _race(tokens[:8], lambda token: [_claim(port, token)])
            paced, paced_figures = _race(tokens, at_a_pace)
            rushed, rushed_figures = _race(tokens, flat_out)
    claims = warm + paced + rushed
    given = Counter(claim.job for claim in claims if claim.job)
    faults = {
        "given_twice": sum(count > 1 for count in given.values()),
        "left": len(queued - given.keys()),
        "errors": sum(claim.status not in (200, 204) for claim in claims),
    }
    sizes = {"workers": len(tokens), "jobs": len(queued)}
    print(json.dumps(sizes | faults | {"paced": paced_figures, "flat_out": rushed_figures}))
    return int(any(faults.values()))


def _fill_queue(workers: int, count: int) -> tuple[list[str], set[int]]:
    """Runs of the default suites. Returns the workers' tokens and the jobs."""
    from dashboard.commands.database import migrate  # only now is the environment settled

    # isort: split
    from django.db import connection

    from dashboard.services.configuration import apply_project
    from dashboard.storage.runs.models import Job, Run, Worker

    migrate()
    file = parse_project('name = "race"\nrepository = "/synthetic"', lambda _: "")
    project, suites = apply_project(file)[0], list(file.config.suites)
    runs = Run.objects.bulk_create(
        Run(
            project=project,
            configuration=project.configuration,
            pool="default",
            kind=Run.Kind.BRANCH,
            priority=Run.Priority.BRANCH,
            head=f"{number + 1:040x}",
            base=f"{number:040x}",
        )
        for number in range(-(-count // len(suites)))
    )
    cases = {suite: count_cases(file.config, suite) for suite in suites}
    jobs = [
        Job(run=run, suite=suite, open_cases=cases[suite], turn_at=run.turn_at)
        for run in runs
        for suite in suites
    ]
    queued = {job.pk for job in Job.objects.bulk_create(jobs[:count], batch_size=1000)}
    tokens = [Worker.issue_token(f"worker{number}", "default") for number in range(workers)]
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")  # as autovacuum would have, while such a queue grew
    return tokens, queued


def _race(
    tokens: list[str], work: Callable[[str], list[_Claim]]
) -> tuple[list[_Claim], dict[str, float]]:
    began = time.monotonic()
    with ThreadPoolExecutor(len(tokens)) as workers:
        claims = [claim for own in workers.map(work, tokens) for claim in own]
    median, p95 = np.percentile([claim.milliseconds for claim in claims], [50, 95])
    rate = len(claims) / (time.monotonic() - began)
    figures = {"claims": len(claims), "per_second": rate, "median_ms": median, "p95_ms": p95}
    return claims, {name: round(value, 1) for name, value in figures.items()}


def _claim(port: int, token: str) -> _Claim:
    """With the plainest client, which leaves the cores to the server."""
    began = time.perf_counter()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as server:
        headers = {"Authorization": f"Bearer {token}", "Connection": "close"}
        server.request("POST", "/worker/v1/claim", _HELLO, headers)
        answer = server.getresponse()
        body = answer.read()
    job = json.loads(body)["job"] if answer.status == 200 else None
    return _Claim(1000 * (time.perf_counter() - began), answer.status, job)


if __name__ == "__main__":
    sys.exit(main())
