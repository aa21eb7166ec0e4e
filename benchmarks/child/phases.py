"""Times the phases that a step marks with `context.phase`."""

from __future__ import annotations

import time
from typing import Any, Callable

from .context import Context

_UNMARKED = "other"
_NEGLIGIBLE = 0.01  # of the step


class _Clock:
    def __init__(self, synchronize: Callable[[], None]) -> None:
        self.seconds: dict[str, float] = {}
        self._synchronize = synchronize
        self._phase, self._since = _UNMARKED, time.perf_counter()

    def begin(self, phase: str) -> None:
        self._synchronize()
        now = time.perf_counter()
        self.seconds[self._phase] = self.seconds.get(self._phase, 0.0) + now - self._since
        self._phase, self._since = str(phase), now


def time_phases(
    step: Callable[[], Any], steps: int, context: Context, synchronize: Callable[[], None]
) -> dict[str, Any]:
    """Each phase's mean time a step. Empty if the step marks no phases."""
    clock = _Clock(synchronize)
    context._on_phase = clock.begin
    try:
        for _ in range(steps):
            step()
            clock.begin(_UNMARKED)
    finally:
        context._on_phase = None
    seconds = clock.seconds
    if seconds.keys() == {_UNMARKED}:
        return {}
    if seconds[_UNMARKED] < _NEGLIGIBLE * sum(seconds.values()):
        del seconds[_UNMARKED]
    return {name: {"seconds": total / steps} for name, total in seconds.items()}
