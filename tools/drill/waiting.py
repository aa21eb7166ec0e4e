"""Waits that end in a failure of the drill, and never hang."""

import time
from collections.abc import Callable
from typing import TypeVar

_Found = TypeVar("_Found")


class DrillFailed(Exception):
    pass


def wait_until(what: str, find: Callable[[], _Found | None], seconds: float = 120) -> _Found:
    deadline = time.monotonic() + seconds
    while not (found := find()):
        if time.monotonic() > deadline:
            raise DrillFailed(f"waited {seconds:g} s in vain until {what}")
        time.sleep(0.2)
    return found
