"""Finds memory that grows with every step."""

import math

from benchmarks.measuring.side import RunningSide

# Less than this is the bookkeeping of Python and of the framework.
_LEAST_BYTES_A_STEP, _LEAST_BYTES = 1024, 64 * 1024
_CONFIRMATIONS = 3


class LeakWatch:
    """A LeakWatch reads a side's memory before and after its timed steps."""

    def __init__(self, side: RunningSide) -> None:
        self._side, self._steps, self._bytes = side, side.steps_done, side.bytes_in_use()

    def read(self, multiple: int) -> tuple[float, bool]:
        """The bytes gained a step, and whether further steps show a leak and not a cache."""
        side, steps = self._side, max(1, self._side.steps_done - self._steps)
        now = side.bytes_in_use()
        rate, more = max(0, now - self._bytes) / steps, multiple * math.ceil(steps / 4 / multiple)
        if rate < _LEAST_BYTES_A_STEP or rate * steps < _LEAST_BYTES:
            return rate, False
        for _ in range(_CONFIRMATIONS):
            side.turn(more)
            before, now = now, side.bytes_in_use()
            if now - before < rate * more / 2:
                return rate, False
        return rate, True
