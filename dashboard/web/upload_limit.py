"""Limits how often one token or person uploads."""

import math

from django.conf import settings
from django.http import HttpRequest
from filelock import FileLock
from ninja.throttling import SimpleRateThrottle

from benchmarks.digest import digest
from dashboard.services.audit import Actor


class TooOften(Exception):
    def __init__(self, seconds: int) -> None:
        limit = settings.PACELINE_UPLOADS_PER_MINUTE
        super().__init__(f"more than {limit} uploads in a minute; try again in {seconds} s")
        self.seconds = seconds


class _UploadThrottle(SimpleRateThrottle):
    def __init__(self, actor: Actor) -> None:
        super().__init__(f"{settings.PACELINE_UPLOADS_PER_MINUTE}/min")
        self._actor = actor

    def get_cache_key(self, request: HttpRequest) -> str:
        return f"uploads-{digest(self._actor.name)}"


def check_upload_limit(request: HttpRequest, actor: Actor) -> None:
    throttle = _UploadThrottle(actor)
    with FileLock(settings.PACELINE_HOME / "limits.lock"):  # or requests that cross count as one
        if not throttle.allow_request(request):
            raise TooOften(math.ceil(throttle.wait() or 60))
