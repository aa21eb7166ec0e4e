"""A virtual clock, on which generators take turns."""

import heapq
import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

Actor = Iterator[float]  # it yields the seconds until its next step


class Clock:
    def __init__(self) -> None:
        self.now = datetime(2030, 1, 7, 8, tzinfo=UTC)
        self._due: list[tuple[datetime, int, Actor]] = []
        self._turns = itertools.count()

    def start(self, actor: Actor, after_seconds: float = 0) -> None:
        at = self.now + timedelta(seconds=after_seconds)
        heapq.heappush(self._due, (at, next(self._turns), actor))

    def run_for(self, hours: float) -> None:
        end = self.now + timedelta(hours=hours)
        while self._due and self._due[0][0] < end:
            self.now, _, actor = heapq.heappop(self._due)
            if (seconds := next(actor, None)) is not None:
                self.start(actor, seconds)
        self.now = end
