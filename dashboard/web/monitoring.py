"""`/healthz`, and `/metrics` for Prometheus. Both read the database, so any process can answer."""

import secrets
from collections.abc import Iterator
from http import HTTPStatus

from django.conf import settings
from django.db import DatabaseError
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from benchmarks.messages import ANY_POOL
from dashboard.reports.pool_view import QueueLoad, is_live, loads, pools_of
from dashboard.services.queue.sweeper import is_scheduler_on_time
from dashboard.services.roles import projects_of
from dashboard.storage.alerts.models import UNRESOLVED, Alert
from dashboard.storage.projects.models import EventCounter, Project
from dashboard.storage.runs.models import Worker


def health(request: HttpRequest) -> HttpResponse:
    """`/healthz`. It fails only if the database does, as pages work without the scheduler."""
    try:
        is_on_time = is_scheduler_on_time()
    except DatabaseError:
        return JsonResponse({"database": "down"}, status=HTTPStatus.SERVICE_UNAVAILABLE)
    return JsonResponse({"database": "ok", "scheduler": "ok" if is_on_time else "silent"})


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
