"""Where a job's wall time goes."""

import contextlib
import time
from collections.abc import Iterator

from benchmarks.records.evidence import PHASES


class Stopwatch:
    """A Stopwatch splits wall time into phases. Time that no phase claims is `waiting`."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._claimed = dict.fromkeys(PHASES[:-1], 0.0)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def add(self, phase: str, seconds: float) -> None:
        self._claimed[phase] += seconds

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.add(name, time.monotonic() - started)

    def read(self) -> dict[str, float]:
        phases = self._claimed | {"waiting": self.elapsed - sum(self._claimed.values())}
        return {name: round(seconds, 3) for name, seconds in phases.items()}
