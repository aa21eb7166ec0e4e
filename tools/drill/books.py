"""Sets the server's database up, and reads it."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from django.db import Error, connection

from benchmarks.config.reading import parse_project
from dashboard.commands.database import migrate
from dashboard.forges.github.connecting import connect
from dashboard.forges.polling import poll
from dashboard.services import actions
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.services.errors import Declined
from dashboard.storage.github.models import Connection
from dashboard.storage.results.models import StoredLaunch
from dashboard.storage.runs.models import UNFINISHED, Job, Run, Worker
from tests.fake_github.world import APP_ID
from tools.drill import workload
from tools.drill.forge import FakeForge

# The limits are wide, as the machine is overloaded on purpose.
_PROJECT = """
name = "drill"
repository = "{repository}"
poll_seconds = {poll_seconds}
budget_minutes = 1
calibration_days = 0
threshold_percent = 60
margin_percent = 100
memory_threshold_percent = 100
suites.sleep.file = "workload.py"
pools.default = {{ device = "cpu", mounts = ["{mount}"] }}
gate = {{ mode = "required", inconclusive = "fail" }}
automerge.required_checks = ["build", "lint", "test", "docs"]

[github]
repository = "acme/ember"
api_url = "{api_url}"
comment = "always"
check = true
remove_label = true
merge = true
"""


@dataclass(frozen=True)
class JobEntry:
    state: str
    activity: str
    head: str
    verdict: str
    results: int


@dataclass(frozen=True)
class Books:
    unfinished_runs: list[int]
    jobs: dict[int, JobEntry]
    tickets: list[int]  # of every stored side of every launch


def set_up(forge: FakeForge, mount: Path, poll_seconds: float, workers: int) -> dict[str, str]:
    """Returns the workers' tokens."""
    migrate()
    github = forge.github
    candidate = Connection(api_url=github.url, app_id=APP_ID)
    candidate.private_key, candidate.webhook_secret = github.private_key, github.secret
    connect(candidate)
    text = _PROJECT.format(
        repository=forge.world.repo.path, poll_seconds=poll_seconds, mount=mount, api_url=github.url
    )
    file = parse_project(text, lambda _: Path(workload.__file__).read_text())
    poll(apply_project(file)[0])  # commands from before the first poll are not obeyed
    names = [f"worker{number + 1}" for number in range(workers)]
    return {name: Worker.issue_token(name, "default") for name in names}


def void_latest_run(head: str) -> bool:
    """As a maintainer would. False if it has no run with samples, or the database is away."""
    connection.close()
    with contextlib.suppress(Error, Declined):
        if run := Run.objects.filter(head=head, jobs__results__isnull=False).order_by("pk").last():
            return bool(actions.void_run(Actor("drill"), run, "a drill"))
    return False


def read() -> Books:
    connection.close()  # the database may have restarted
    jobs = {
        job.pk: JobEntry(
            job.state,
            job.activity,
            job.run.head,
            job.run.verdict,
            len(job.results.all()),
        )
        for job in Job.objects.select_related("run").prefetch_related("results")
    }
    # After the jobs, or a run that began between the two reads would seem to have ended.
    unfinished = list(Run.objects.filter(state__in=UNFINISHED).values_list("pk", flat=True))
    tickets = [
        round((side["losses"][0] - 1) / workload.TICKET_UNIT)
        for samples in StoredLaunch.objects.values_list("samples", flat=True)
        for side in samples["sides"].values()
    ]
    return Books(unfinished, jobs, tickets)
