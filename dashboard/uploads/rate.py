"""Limits how often one token or person uploads."""

import time

from django.conf import settings
from django.core.cache import cache

from benchmarks.digest import digest
from dashboard.projects.audit import Actor


class TooOften(Exception):
    def __init__(self, seconds: int) -> None:
        limit = settings.PACELINE_UPLOADS_PER_MINUTE
        super().__init__(f"more than {limit} uploads in a minute; try again in {seconds} s")
        self.seconds = seconds


def require_upload_turn(actor: Actor) -> None:
    """Requests that cross may be counted as one, which a limit of this kind can bear."""
    key, now = f"uploads-{digest(actor.name)}", time.time()
    ends, count = cache.get(key) or (now + 60, 0)
    if count >= settings.PACELINE_UPLOADS_PER_MINUTE:
        raise TooOften(int(ends - now) + 1)
    cache.set(key, (ends, count + 1), ends - now)
