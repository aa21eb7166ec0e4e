"""Every accelerator that Paceline knows. CONTRIBUTING.md shows how to add one."""

import functools

from benchmarks.accelerators import cuda
from benchmarks.accelerators.interface import Gpu, Survey

_ALL = [
    cuda.ACCELERATOR,
]
ACCELERATORS = {accelerator.name: accelerator for accelerator in _ALL}


def survey_gpus() -> tuple[str, Survey]:
    """The first accelerator that has devices here, working or not. Otherwise "cpu"."""
    for name, accelerator in ACCELERATORS.items():
        if (survey := accelerator.survey()).gpus or survey.faults:
            return name, survey
    return "cpu", Survey()


@functools.cache
def visible_gpus() -> tuple[Gpu, ...]:
    return tuple(survey_gpus()[1].gpus)
