"""The metrics that the measured process reports by itself, and which so need no `read`."""

from benchmarks.metrics.interface import Metric
from benchmarks.records.verdict import Limits

TIME = Metric("time", "time a step", "s", Limits.threshold)
MEMORY = Metric("memory", "peak memory", "B", 0.05)


THROUGHPUT = "tokens a second"  # it follows from the time, so it has a chart and no verdict
