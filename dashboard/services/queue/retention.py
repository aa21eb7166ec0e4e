"""Removes old logs and traces. Samples, verdicts and explanations are kept for good."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboard.services.results.traces import traces_folder
from dashboard.storage.results.models import Result
from dashboard.storage.runs.models import Job

_AT_ONCE = 5000
_GONE = "This log has expired."


def forget_old_logs() -> None:
    limit = timezone.now() - timedelta(days=settings.PACELINE_KEEP_LOGS_DAYS)
    with_logs = Job.objects.filter(~Q(journal="") | ~Q(log=""), run__finished_at__lt=limit)
    for job in with_logs.values_list("pk", flat=True)[:_AT_ONCE]:
        with transaction.atomic():
            for result in Result.objects.filter(job=job).exclude(failures=[], traces=[]):
                result.failures = [failure | {"log": _GONE} for failure in result.failures]
                result.traces = []
                result.save(update_fields=["failures", "traces"])
            Job.objects.filter(pk=job).update(journal="", log="")
    for trace in traces_folder().iterdir():
        if trace.stat().st_mtime < limit.timestamp():
            trace.unlink(missing_ok=True)
