"""Every accelerator that Paceline knows. CONTRIBUTING.md shows how to add one."""

import functools
import os
from collections.abc import Sequence

from benchmarks.accelerators import cuda, mps, npu, rocm, xpu
from benchmarks.accelerators.interface import Gpu, Survey
from benchmarks.errors import UsageError

_ALL = [
    cuda.ACCELERATOR,
    npu.ACCELERATOR,
    rocm.ACCELERATOR,
    xpu.ACCELERATOR,
    mps.ACCELERATOR,
]
ACCELERATORS = {accelerator.name: accelerator for accelerator in _ALL}


def survey_gpus() -> tuple[str, Survey]:
    """The accelerator that PACELINE_ACCELERATOR names, or the first that has devices, or "cpu"."""
    if wanted := os.environ.get("PACELINE_ACCELERATOR", "").strip().lower():
        if wanted not in ACCELERATORS:
            known = ", ".join(ACCELERATORS)
            raise UsageError(f"PACELINE_ACCELERATOR must be one of {known}, not {wanted[:50]!r}")
        survey = ACCELERATORS[wanted].survey()
        if not survey.gpus:
            faults = "; ".join(survey.faults) or "it has none, or all are hidden"
            raise UsageError(
                f"PACELINE_ACCELERATOR: this machine has no usable {wanted} ({faults})"
            )
        return wanted, survey
    for name, accelerator in ACCELERATORS.items():
        if not accelerator.on_request and ((survey := accelerator.survey()).gpus or survey.faults):
            return name, survey
    return "cpu", Survey()


@functools.cache
def visible_gpus() -> tuple[Gpu, ...]:
    return tuple(survey_gpus()[1].gpus)


def visibility(device: str, gpus: Sequence[Gpu]) -> dict[str, str]:
    """The variables that show a process these GPUs and no others."""
    variables = {each.visibility_variable: "" for each in ACCELERATORS.values()}
    if own := ACCELERATORS.get(device):
        variables[own.visibility_variable] = ",".join(gpu.uuid for gpu in gpus)
        variables[own.counting_variable] = ",".join(map(str, range(len(gpus))))
    return {name: value for name, value in variables.items() if name}
