"""Finds memory that grows with every step."""

import math
import statistics

from benchmarks.measuring.side import RunningSide

# Less than this is the bookkeeping of Python and of the framework.
_LEAST_BYTES_A_STEP, _LEAST_BYTES = 1024, 64 * 1024
_STRETCHES = (1 / 8, 1 / 4, 1 / 4)  # of the timed steps
_SETTLED = 0.1  # of the growth during those


class LeakWatch:
    """A LeakWatch reads a side's memory before and after its timed steps."""

    def __init__(self, side: RunningSide) -> None:
        self._side, self._steps, self._bytes = side, side.steps_done, side.bytes_in_use()

    def read(self, multiple: int) -> tuple[float, bool]:
        """The bytes gained a step, and whether that goes on.

        The first timed steps also fill caches, so any growth is measured anew over further steps.
        """
        steps = max(1, self._side.steps_done - self._steps)
        rate = self._growth() / steps
        if rate < _LEAST_BYTES_A_STEP or rate * steps < _LEAST_BYTES:
            return max(0, rate), False
        rates: list[float] = []
        for share in _STRETCHES:
            self._side.turn(more := multiple * math.ceil(steps * share / multiple))
            rates.append(self._growth() / more)
            if abs(rates[0]) < rate * _SETTLED:
                return max(0, rates[0]), False
        return max(0, statistics.median(rates)), min(rates) >= _LEAST_BYTES_A_STEP

    def _growth(self) -> int:
        before, self._bytes = self._bytes, self._side.bytes_in_use()
        return self._bytes - before
