"""Limits how often one token or person uploads."""

import fcntl
import os
import struct
import time

from django.conf import settings

from benchmarks.digest import digest
from dashboard.projects.audit import Actor

_WINDOW = struct.Struct("<dI")  # when the minute began, and its uploads so far


class TooOften(Exception):
    def __init__(self, seconds: int) -> None:
        limit = settings.PACELINE_UPLOADS_PER_MINUTE
        super().__init__(f"more than {limit} uploads in a minute; try again in {seconds} s")
        self.seconds = seconds


def require_upload_turn(actor: Actor) -> None:
    """A file for each, changed in place: Django's cache would write a new one at every upload."""
    folder = settings.PACELINE_HOME / "limits"
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / f"uploads-{digest(actor.name)}"
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        began, count = _WINDOW.unpack(file.read(_WINDOW.size).ljust(_WINDOW.size, b"\0"))
        if not began <= (now := time.time()) < began + 60:
            began, count = now, 0
        if count >= settings.PACELINE_UPLOADS_PER_MINUTE:
            raise TooOften(int(began + 60 - now) + 1)
        os.pwrite(file.fileno(), _WINDOW.pack(began, count + 1), 0)
