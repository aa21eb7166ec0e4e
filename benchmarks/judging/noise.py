"""A testbed's noise, from launches of identical code, whose true ratio is known to be 1."""

import math
from collections.abc import Sequence

import numpy as np

from benchmarks.judging import step_times
from benchmarks.records.evidence import Launch, Noise


def measure_noise(launches: Sequence[Launch]) -> Noise | None:
    """The root mean square of the launches' log ratios. Outliers count, as they can recur."""
    found = []
    for launch in reversed(launches):
        if launch.paired and launch.interleaved:
            times = step_times.paired_times(launch)
            deviation = abs(float(np.log(times.head.mean() / times.base.mean())))
            concurrent = step_times.is_concurrent(launch)
            found.append(Noise(deviation=deviation, launches=1, concurrent=concurrent))
    return pool_noise(found)


def pool_noise(newest_first: Sequence[Noise]) -> Noise | None:
    """The pooled noise of the estimates that were measured the same way as the newest."""
    if not newest_first:
        return None
    concurrent = newest_first[0].concurrent
    alike = [noise for noise in newest_first if noise.concurrent == concurrent]
    launches = sum(noise.launches for noise in alike)
    variance = sum(noise.launches * noise.deviation**2 for noise in alike) / launches
    return Noise(deviation=math.sqrt(variance), launches=launches, concurrent=concurrent)
