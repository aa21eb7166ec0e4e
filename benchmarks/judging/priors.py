"""What is known of a launch's noise before it is measured, and how that narrows the bounds."""

from dataclasses import dataclass

import numpy as np

from benchmarks.judging import error_rates as rates
from benchmarks.judging.location import Floats, look_sizes
from benchmarks.judging.looks import EARLIEST_LOOK, LAUNCHES_TO_EXCLUDE_LUCK

_LEAST_DEVIATION = 0.003  # no calibration is trusted to be quieter than this
_MOST_DEGREES = 12  # a testbed changes, so an old calibration is worth only so many launches
_CONTRADICTION = 2  # launches that scatter this many times more have disproved the prior


@dataclass(frozen=True)
class Prior:
    """A Prior is the noise that launches are expected to have, and how far to trust that."""

    deviation: float  # of a launch's log ratio
    degrees: float  # how many launches it counts for
    fewest_launches: int  # for an alarm
    confirming_launches: int  # for an alarm that later launches cannot simply undo

    def reach(self, error: Floats, levels: Floats) -> Floats:
        """The interval's half-width at each look, or infinity where the prior does not apply."""
        sizes = look_sizes(error)
        degrees = self.degrees + sizes - 1
        pooled = (self.degrees * self.deviation**2 / sizes + (sizes - 1) * error**2) / degrees
        reach = rates.t_critical(degrees, levels) * np.maximum(np.sqrt(pooled), error)
        holds = error * np.sqrt(sizes) <= _CONTRADICTION * self.deviation
        return np.where(holds & (sizes >= EARLIEST_LOOK), reach, np.inf)


# An assumption, so it counts for little.
CONCURRENT_PRIOR = Prior(deviation=0.01, degrees=2, fewest_launches=3, confirming_launches=4)


def calibrated_prior(deviation: float, launches: int) -> Prior:
    thorough = launches >= LAUNCHES_TO_EXCLUDE_LUCK
    return Prior(
        deviation=max(deviation, _LEAST_DEVIATION),
        degrees=min(launches, _MOST_DEGREES),
        fewest_launches=2 if thorough else 3,
        confirming_launches=2 if thorough else 4,
    )
