"""Finds memory that grows with every step."""

from benchmarks.measuring.side import RunningSide

# Less than this is the bookkeeping of Python and of the framework.
_LEAST_BYTES_A_STEP, _LEAST_BYTES = 1024, 256 * 1024
_CONFIRMATIONS = 3


class LeakWatch:
    """A LeakWatch reads a side's memory before and after its timed steps."""

    def __init__(self, side: RunningSide) -> None:
        self._side, self._steps, self._bytes = side, side.steps_done, side.bytes_in_use()

    def bytes_a_step(self, multiple: int) -> float:
        """The side's leak, or 0. A cache that fills only once is told apart by further steps."""
        side, steps = self._side, self._side.steps_done - self._steps
        now = side.bytes_in_use()
        if now - self._bytes < max(_LEAST_BYTES, _LEAST_BYTES_A_STEP * steps):
            return 0
        rate, more = (now - self._bytes) / max(steps, 1), multiple * -(-steps // (4 * multiple))
        for _ in range(_CONFIRMATIONS):
            side.turn(max(more, 1))
            before, now = now, side.bytes_in_use()
            if now - before < rate * more / 2:
                return 0
        return rate
