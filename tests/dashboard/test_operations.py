import json
import logging
import resource
from datetime import timedelta

import numpy as np
import pytest
from django.core.management import call_command
from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor
from django.db.utils import ConnectionHandler
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.logs import Formatter
from benchmarks.records.evidence import Failure, Side
from dashboard.forges.polling import poll
from dashboard.services.configuration import apply_project
from dashboard.services.queue.retention import forget_old_logs
from dashboard.services.queue.scheduling import rerun
from dashboard.services.queue.sweeper import sweep
from dashboard.services.results.history import RECORD
from dashboard.services.results.traces import trace_path
from dashboard.storage.results.models import Block, Series, StoredLaunch
from dashboard.storage.runs.models import Job, Run
from tests.dashboard.conftest import TWO_SUITES
from tests.support import project_file


def scrape(client, **headers):
    families = text_string_to_metric_families(client.get("/metrics", headers=headers).text)
    return {
        (s.name, *sorted(s.labels.values())): s.value for each in families for s in each.samples
    }


def test_metrics_count_the_queue_outcomes_and_forge_errors(
    project, worker, client, settings, commit_hooks
):
    worker.finish_run()
    worker.report(worker.claim(), "failed")
    poll(apply_project(project_file(f"private = true\n{TWO_SUITES}"))[0])
    Run.objects.update(created_at=timezone.now() - timedelta(minutes=10))
    assert scrape(client) == {}
    settings.PACELINE_METRICS_TOKEN = "scraper"
    figures = scrape(client, Authorization="Bearer scraper")
    assert figures["paceline_jobs", "default", "queued"] == 2
    assert figures["paceline_queue_age_seconds", "default"] >= 600
    assert [
        figures["paceline_job_outcomes_total", "demo", each] for each in ("done", "failed")
    ] == [2, 1]
    assert figures["paceline_forge_errors_total", "GitError", "demo"] == 1
    assert client.get("/metrics", headers={"Authorization": "Bearer guess"}).status_code == 401


def test_health_tells_of_a_silent_scheduler(client, db, commit_hooks):
    assert (
        client.get("/healthz").json().items() >= {"database": "ok", "scheduler": "silent"}.items()
    )
    sweep()
    assert set(client.get("/healthz").json().values()) == {"ok"}


def test_health_fails_while_the_disk_refuses_writes(client, db):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        answer = client.get("/healthz")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (answer.status_code, answer.json()["disk"]) == (503, "File too large")


def test_a_log_line_is_json_without_secrets(monkeypatch):
    monkeypatch.setenv("PACELINE_NOTIFY_WEBHOOK", "https://chat.invalid/hunter2-hook")
    secrets = [
        "redis://:hunter2@host/0",
        "Bearer hunter2",
        "pw_hunter2" + "x" * 30,
        "https://chat.invalid/hunter2-hook",
    ]
    error = ValueError(secrets[0])
    record = logging.LogRecord(
        "a", logging.ERROR, "", 0, "%s\nnext", (secrets,), (ValueError, error, None)
    )
    line = Formatter().format(record)
    assert "hunter2" not in line and "\n" not in line
    assert "redis://***@host/0" in json.loads(line)["exception"]


def test_old_logs_and_traces_go_and_results_stay(run, worker, client, settings):
    order = worker.claim()
    failure = Failure(side=Side.REFERENCE, kind="crash", message="raised", log="the last words")
    worker.report(
        order, "done", evidence=worker.evidence(order, failures=[failure]), journal="building"
    )
    worker.finish_run()
    trace_path(1, "head").touch()
    for days, kept in ((90, True), (1e-12, False)):
        settings.PACELINE_KEEP_LOGS_DAYS = days
        forget_old_logs()
        page = client.get(run.get_absolute_url()).text
        assert ["the last words" in page, "building" in page, trace_path(1, "head").exists()] == [
            kept
        ] * 3
    assert "Unchanged in 2 of 2" in page and StoredLaunch.objects.count() == 16


def test_the_order_of_the_queue_and_that_nothing_starves(project, run, repo, worker):
    worker.finish_run()
    repo.propose("refs/pull/8/head", "Plain")
    repo.propose("refs/pull/9/head", "Urgent\n\nLabel: automerge")
    poll(project)
    rerun(run, None)
    assert [worker.finish_run().pull_request.key for _ in range(2)] == ["7", "9"]
    waiting = Job.objects.filter(run__kind=Run.Kind.BRANCH)
    waiting.update(turn_at=waiting.first().turn_at - timedelta(hours=9))
    assert worker.finish_run().kind == Run.Kind.BRANCH


def test_a_worker_without_a_sandbox_gets_no_fork_and_a_pool_its_environment(
    add_project, repo, worker, client
):
    repo.propose("refs/pull/7/head", "From a stranger")
    add_project(
        tables=f"{TWO_SUITES}[pools.default]\nenvironment.NCCL_DEBUG = 'WARN'\nmounts = ['/data']"
    )
    worker.takes_forks = False
    worker.hello()
    order = worker.claim()
    assert (order.trusted, order.environment, order.mounts) == (
        True,
        {"NCCL_DEBUG": "WARN"},
        ["/data"],
    )
    assert "no live worker that can take" in client.get("/workers/").text
    worker.takes_forks = True
    assert not worker.claim().trusted


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


@pytest.fixture
def empty_database(django_db_blocker, tmp_path):
    """Migrating a new database forwards is far quicker than taking the tests' own one back."""
    usual, sqlite = connections["default"], "django.db.backends.sqlite3"
    handler = ConnectionHandler({"default": {"ENGINE": sqlite, "NAME": tmp_path / "old.sqlite3"}})
    connections["default"] = handler["default"]
    with django_db_blocker.unblock():
        yield
    handler.close_all()
    connections["default"] = usual


def test_points_from_before_blocks_are_packed_by_the_migration(empty_database):
    before = [("projects", "0002_bot"), ("runs", "0002_bot"), ("results", "0001_initial")]
    old = MigrationExecutor(connection).migrate(before).apps.get_model
    configuration = old("projects.Configuration").objects.create(values='{"name": "old"}')
    project = old("projects.Project").objects.create(name="old", configuration=configuration)
    run = project.runs.create(configuration=configuration, kind="default branch", priority=40)
    testbed = old("runs.Testbed").objects.create(facts={})
    series = project.series.create(case="a", metric="memory", testbed=testbed)
    for position in (255, 256, None):
        commit = project.commits.create(
            sha=str(position), position=position, committed_at=timezone.now()
        )
        series.points.create(commit=commit, run=run, segment="one", value=position or 1)
    MigrationExecutor(connection).migrate([("results", "0004_calibrated_noise")])
    assert Series.objects.values_list("unit", "last_position").get() == ("B", 256)
    packed = b"".join(Block.objects.order_by("number").values_list("packed", flat=True))
    assert np.frombuffer(packed, RECORD)["value"].tolist() == [255, 256]
