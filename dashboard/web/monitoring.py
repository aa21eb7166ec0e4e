"""`/healthz`, and `/metrics` for Prometheus. Both read the database, so any process can answer."""

import secrets
from collections.abc import Iterator
from http import HTTPStatus

from django.conf import settings
from django.db import DatabaseError, transaction
from django.db.models import Count, F, Q, Sum
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from benchmarks.messages import ANY_POOL
from benchmarks.processes.folders import why_unwritable
from dashboard.reports.pool_view import QueueLoad, is_live, loads, pools_of
from dashboard.reports.usage import attempts_of, sum_usage
from dashboard.services.queue.sweeper import is_scheduler_on_time
from dashboard.services.roles import projects_of
from dashboard.storage.alerts.models import UNRESOLVED, Alert
from dashboard.storage.github.models import RepositoryLink
from dashboard.storage.projects.models import EventCounter, Project
from dashboard.storage.runs.models import Worker

_PROBE_BYTES = 64 * 1024
_WAIT_BUCKETS = (10, 60, 300, 900, 1800, 3600, 3 * 3600, 12 * 3600)  # seconds


def health(request: HttpRequest) -> HttpResponse:
    """`/healthz`. It fails if nothing can be stored. Pages work without the rest."""
    parts = {"database": "ok", "disk": why_unwritable(settings.PACELINE_HOME, _PROBE_BYTES) or "ok"}
    try:
        parts["scheduler"] = "ok" if is_scheduler_on_time() else "silent"
        stalled = Project.active().exclude(stalled_since=None, worker_stall="")
        parts["remotes"] = "stalled" if stalled.exists() else "ok"
        parts["database"] = _try_writing()
    except DatabaseError:
        parts["database"] = "down"
    is_down = (parts["database"], parts["disk"]) != ("ok", "ok")
    summary = "down" if is_down else "ok" if {*parts.values()} == {"ok"} else "degraded"
    status = HTTPStatus.SERVICE_UNAVAILABLE if is_down else HTTPStatus.OK
    return JsonResponse({"status": summary, **parts}, status=status)


def _try_writing() -> str:
    try:
        with transaction.atomic():
            EventCounter.objects.filter(name=EventCounter.Name.SWEEP).update(count=F("count") + 1)
    except DatabaseError:
        return "refuses writes"
    return "ok"


def metrics(request: HttpRequest) -> HttpResponse:
    """`/metrics`. Private projects are left out, unless the scraper has the token."""
    token, offered = settings.PACELINE_METRICS_TOKEN, request.headers.get("Authorization", "")
    knows = token and secrets.compare_digest(offered.encode(), f"Bearer {token}".encode())
    if offered and not knows:
        return JsonResponse(
            {"error": "this is not PACELINE_METRICS_TOKEN"}, status=HTTPStatus.UNAUTHORIZED
        )
    registry = CollectorRegistry()
    registry.register(_Figures(list(Project.objects.all()) if knows else projects_of(request.user)))
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)


class _Figures(Collector):
    def __init__(self, projects: list[Project]) -> None:
        self._projects = projects

    def collect(self) -> Iterator[Metric]:
        yield from self._queue()
        yield from self._counters()
        yield from self._remotes()
        yield from self._usage()
        unresolved = Alert.objects.filter(project__in=self._projects, status__in=UNRESOLVED)
        counts = dict(unresolved.values_list("project").annotate(Count("pk")))
        alerts = GaugeMetricFamily("paceline_alerts", "Open or acknowledged.", labels=["project"])
        for project in self._projects:
            alerts.add_metric([project.name], counts.get(project.pk, 0))
        yield alerts

    def _queue(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("paceline_jobs", "Unfinished jobs.", labels=["pool", "state"])
        age = GaugeMetricFamily(
            "paceline_queue_age_seconds", "Of the oldest queued job.", labels=["pool"]
        )
        workers = GaugeMetricFamily("paceline_live_workers", "Not paused.", labels=["pool"])
        live = [worker.pool for worker in Worker.objects.filter(paused=False) if is_live(worker)]
        by_pool, now = loads(self._projects), timezone.now()
        for pool in pools_of(self._projects):
            load = by_pool.get(pool, QueueLoad())
            jobs.add_metric([pool, "queued"], load.queued)
            jobs.add_metric([pool, "running"], load.running)
            age.add_metric([pool], (now - (load.oldest or now)).total_seconds())
            workers.add_metric([pool], live.count(pool) + live.count(ANY_POOL))
        yield from (jobs, age, workers)

    def _usage(self) -> Iterator[Metric]:
        attempts, labels = attempts_of(self._projects), ["project", "pool", "suite", "trigger"]
        gpus = CounterMetricFamily("paceline_gpu_seconds", "Held by jobs.", labels=labels)
        held = CounterMetricFamily("paceline_job_seconds", "Of jobs on workers.", labels=labels)
        for row in sum_usage(attempts):
            gpus.add_metric([getattr(row, name) for name in labels], row.gpu_seconds)
            held.add_metric([getattr(row, name) for name in labels], row.seconds)
        waits = HistogramMetricFamily(
            "paceline_queue_wait_seconds", "From claimable to claimed.", labels=["pool", "trigger"]
        )
        counts = {
            str(most): Count("pk", filter=Q(waited_seconds__lte=most)) for most in _WAIT_BUCKETS
        }
        by_pool = attempts.values_list("pool", "trigger").annotate(
            **{f"within_{most}": count for most, count in counts.items()},
            every=Count("pk"),
            total=Sum("waited_seconds"),
        )
        for pool, trigger, *within, total in by_pool:
            waits.add_metric(
                [pool, trigger], list(zip([*counts, "+Inf"], within, strict=True)), total
            )
        yield from (gpus, held, waits)

    def _remotes(self) -> Iterator[Metric]:
        stalled = GaugeMetricFamily(
            "paceline_remote_stalled", "1 while fetches make no progress.", labels=["project", "at"]
        )
        left = GaugeMetricFamily(
            "paceline_github_requests_left", "Of the hourly limit.", labels=["project"]
        )
        for project in self._projects:
            stalled.add_metric([project.name, "server"], bool(project.stalled_since))
            stalled.add_metric([project.name, "workers"], bool(project.worker_stall))
        links = RepositoryLink.objects.filter(project__in=self._projects).exclude(
            requests_left=None
        )
        for name, count in links.values_list("project__name", "requests_left"):
            left.add_metric([name], count or 0)
        yield from (stalled, left)

    def _counters(self) -> Iterator[Metric]:
        families = {
            EventCounter.Name.JOB: CounterMetricFamily(
                "paceline_job_outcomes", "How attempts ended.", labels=["project", "outcome"]
            ),
            EventCounter.Name.FORGE: CounterMetricFamily(
                "paceline_forge_errors", "Of git and GitHub.", labels=["project", "kind"]
            ),
        }
        for counter in EventCounter.objects.filter(project__in=self._projects).select_related(
            "project"
        ):
            families[EventCounter.Name(counter.name)].add_metric(
                [str(counter.project), counter.label], counter.count
            )
        yield from families.values()
        for at in EventCounter.objects.filter(name=EventCounter.Name.SWEEP).values_list(
            "at", flat=True
        )[:1]:
            yield GaugeMetricFamily(
                "paceline_last_sweep_timestamp_seconds",
                "The scheduler's pulse.",
                value=at.timestamp(),
            )
