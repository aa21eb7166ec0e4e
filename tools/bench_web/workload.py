"""The synthetic results that both servers receive."""

from typing import NamedTuple

import numpy as np

_CASES = 13
_KINDS = (("Ember", "s", 0.05), ("Ember", "B", 2e9), ("PyTorch", "s", 0.052))
_STEP_EVERY = 60
RESULTS_A_COMMIT = _CASES * len(_KINDS)


class UploadedValue(NamedTuple):
    name: str
    framework: str
    unit: str
    value: float


def results_of(position: int) -> list[UploadedValue]:
    """With noise, and now and then a step in three cases, so that the detectors have work."""
    random, results = np.random.default_rng(position), []
    for case in range(_CASES):
        is_slow = case < 3 and position // _STEP_EVERY % 2
        for kind, (framework, unit, usual) in enumerate(_KINDS):
            level = usual * (1 + case / 4) * (1.1 if is_slow and kind == 0 else 1)
            value = float(level * random.lognormal(0, 0.005))
            results.append(UploadedValue(f"synthetic/case{case:02}", framework, unit, value))
    return results
