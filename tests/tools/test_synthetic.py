import psycopg2
import pytest
import redis

from benchmarks.errors import UsageError
from dashboard.operations.synthetic import generating
from dashboard.operations.synthetic.generating import POINTS_A_COMMIT, generate
from dashboard.services.results.history import repack
from dashboard.services.results.store import judge_again
from dashboard.storage.alerts.models import Bisection, ChangePoint
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Block, Point, Result
from dashboard.storage.runs.models import UNFINISHED, Job
from tests.support import require
from tools.bench_web.addresses import admins_addresses, visitors_addresses
from tools.throwaway import PostgreSQL, Redis


def blocks():
    rows = Block.objects.values_list("series", "number", "packed")
    return {(series, number): bytes(packed) for series, number, packed in rows}


def test_a_synthetic_project_is_stored_as_a_real_one_would_be(db, admin_client, monkeypatch):
    monkeypatch.setattr(generating, "_STRETCH", 256)
    project = generate("made-up", commits=300, pull_requests=40, seed=1)

    assert project.synthetic
    assert project.pull_requests.count() == 40
    assert Point.objects.count() == 301 * POINTS_A_COMMIT  # one commit is in two segments
    assert not Job.objects.filter(state__in=UNFINISHED).exists()
    assert not project.series.exclude(unchecked_from=None).exists()
    assert set(ChangePoint.objects.values_list("cause", flat=True)) == {"code", "machine"}
    assert {each.state for each in project.bisections.all()} == {Bisection.State.FOUND}

    for kind, (path,) in (
        visitors_addresses(project, project, 1) | admins_addresses(project, 1)
    ).items():
        assert admin_client.get(path).status_code == 200, kind
    assert "Synthetic data" in admin_client.get(project.get_absolute_url()).text

    job = Job.objects.filter(run__pull_request__isnull=False, launches__isnull=False).last()
    copied = [result.outcome for result in Result.objects.filter(job=job)]
    judge_again(job)
    for copy, result in zip(copied, Result.objects.filter(job=job), strict=True):
        assert result.outcome.verdict == copy.verdict
        assert result.outcome.time.change == pytest.approx(copy.time.change)
        assert result.outcome.relative_speed == pytest.approx(copy.relative_speed)

    generated = blocks()
    repack(list(project.series.values_list("pk", flat=True)))
    assert blocks() == generated


def test_a_seed_gives_the_same_values_and_a_taken_name_is_refused(db):
    first, second = (generate(name, commits=5, pull_requests=0, seed=3) for name in ("a", "b"))
    values = Point.objects.order_by("pk").values_list("value", flat=True)
    assert [*values.filter(series__project=first)] == [*values.filter(series__project=second)]
    with pytest.raises(UsageError, match="already"):
        generate("a", commits=5, pull_requests=0)
    with pytest.raises(UsageError, match="fewer pull requests"):
        generate("c", commits=5, pull_requests=5)
    assert Project.objects.count() == 2


def test_throwaway_postgresql_keeps_what_was_committed_through_a_crash():
    require(PostgreSQL.is_installed(), "PostgreSQL")
    with PostgreSQL() as server:
        with psycopg2.connect(server.url) as before:
            before.cursor().execute("CREATE TABLE kept AS SELECT 7")
        server.stop(immediate=True)
        with pytest.raises(psycopg2.OperationalError):
            psycopg2.connect(server.url)
        server.start()
        after = psycopg2.connect(server.url).cursor()
        after.execute("SELECT * FROM kept")
        assert after.fetchall() == [(7,)]
    assert not server.folder.exists()


def test_throwaway_redis_comes_back_empty_at_the_same_address():
    require(Redis.is_installed(), "Redis")
    with Redis() as server:
        redis.from_url(server.url).set("key", 1)
        server.stop()
        server.start()
        assert redis.from_url(server.url).get("key") is None
