"""The interface that a metric implements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import psutil

from benchmarks.records.evidence import Samples


@dataclass(frozen=True)
class FinishedSide:
    """One side just after a case's last timed step. Its processes are paused, and still alive."""

    samples: Samples
    processes: Sequence[psutil.Process]


@dataclass(frozen=True)
class Metric:
    """A Metric is a cost, so a rise of more than `threshold` makes a case `slower`.

    `read` gives one value above zero for each side of a launch, or None if there is none.
    """

    name: str  # stored with its series, and shown as in "needs more memory"; it has no colon
    label: str  # shown as in "peak memory rose by 12%"
    unit: str  # "s" and "B" are scaled for display
    threshold: float  # a fraction
    read: Callable[[FinishedSide], float | None] | None = None
