"""How long a worker may be silent, and the grace that all get after the server's own outage."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from dashboard.storage.projects.models import EventCounter
from dashboard.storage.runs.models import Job, State


def lease_time() -> timedelta:
    return timedelta(seconds=settings.PACELINE_LEASE_SECONDS)


def note_contact() -> None:
    """Record contact with a worker, and extend the leases if all workers had been silent.

    That was most likely the server's outage, so they get time to deliver before jobs are retried.
    """
    now = timezone.now()
    last = (
        EventCounter.objects.filter(name=EventCounter.Name.CONTACT)
        .values_list("at", flat=True)
        .first()
    )
    if last and now - last < lease_time() / 12:
        return
    if last and now - last > 0.75 * lease_time():
        grace = now + lease_time() / 3
        with transaction.atomic():
            held = Job.objects.exclude(lease="").select_for_update(no_key=True, skip_locked=True)
            running = held.filter(state=State.RUNNING, lease_expires_at__lt=grace)
            Job.objects.filter(pk__in=running.values("pk")).update(lease_expires_at=grace)
            lapsed = held.filter(state=State.QUEUED, not_before__lt=grace)
            Job.objects.filter(pk__in=lapsed.values("pk")).update(not_before=grace)
    EventCounter.add(EventCounter.Name.CONTACT)
