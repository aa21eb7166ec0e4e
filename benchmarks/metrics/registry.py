"""Every metric that workers measure. CONTRIBUTING.md shows how to add one."""

from benchmarks.metrics import built_in
from benchmarks.metrics.interface import FinishedSide

_ALL = [
    built_in.TIME,
    built_in.MEMORY,
]
METRICS = {metric.name: metric for metric in _ALL}
# Time has many samples a launch, and a rule that uses them. These have one value a launch.
PER_LAUNCH = [metric for metric in _ALL if metric is not built_in.TIME]


def read_metrics(side: FinishedSide) -> dict[str, float]:
    values = {metric.name: metric.read(side) for metric in _ALL if metric.read}
    return {name: float(value) for name, value in values.items() if value and value > 0}
