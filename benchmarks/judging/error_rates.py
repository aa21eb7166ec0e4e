"""How often a verdict may be wrong, and how that is shared among cases and looks."""

import numpy as np
from scipy import special

from benchmarks.judging.location import Floats

# A run of identical code has at most this chance of any `slower` or `faster`.
FALSE_ALARMS_PER_RUN = 0.01
# A missed slowdown costs most, so that test gets most of the allowance.
SLOWER_SHARE = 0.85
FASTER_SHARE = 0.10
MEMORY_SHARE = 0.05
# A case that is slower by exactly the margin has at most this chance of `unchanged`.
FALSE_CLEARS_PER_CASE = 0.10
# `detectable` is the slowdown that is caught this often.
POWER = 0.8

# The look that gets the most. Later ones get ever less, so the total is finite.
PLANNED_LAUNCHES = 16
# A t test on very few launches has little power, so what is spent there is mostly wasted.
_FIRST_FULL_CLEARING_LOOK = 6
# The chance of an error at any look over that at the planned look, on simulated normal noise.
# It is below the sum over looks because they share launches.
_ALARM_MULTIPLE = 5.5
_CLEAR_MULTIPLE = 5.0
_EARLY_MULTIPLE = 2.0
_EARLY_CLEARING_SHARE = 0.7


def case_allowance(share: float, case_count: int) -> float:
    return FALSE_ALARMS_PER_RUN * share / max(case_count, 1)


def alarm_levels(sizes: Floats, allowance: float) -> Floats:
    """The one-sided level of each look, so that all looks together stay within `allowance`."""
    progress = sizes / PLANNED_LAUNCHES
    return np.minimum(progress**2, progress**-4) * allowance / _ALARM_MULTIPLE


def early_levels(sizes: Floats, allowance: float) -> Floats:
    """The level of each look when the noise is known beforehand, which favours early looks."""
    return allowance * _EARLY_MULTIPLE / sizes**2


def clearing_levels(sizes: Floats) -> Floats:
    rise = np.minimum(sizes / _FIRST_FULL_CLEARING_LOOK, 1)
    fall = (PLANNED_LAUNCHES / sizes) ** 2
    return np.minimum(rise, fall) * FALSE_CLEARS_PER_CASE / _CLEAR_MULTIPLE


def early_clearing_levels(sizes: Floats) -> Floats:
    return np.maximum(
        early_levels(sizes, FALSE_CLEARS_PER_CASE * _EARLY_CLEARING_SHARE), clearing_levels(sizes)
    )


def t_critical(degrees: Floats | float, level: Floats | float) -> Floats:
    return np.asarray(-special.stdtrit(np.maximum(degrees, 1), level))


def normal_critical(level: float) -> float:
    return float(-special.ndtri(level))
