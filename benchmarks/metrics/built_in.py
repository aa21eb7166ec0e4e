"""The metrics that the measured process reports by itself, and which so need no `read`."""

from benchmarks.judging.verdict import Limits
from benchmarks.metrics.interface import Metric

TIME = Metric("time", "time a step", "s", Limits.threshold)
MEMORY = Metric("memory", "peak memory", "B", 0.05)
