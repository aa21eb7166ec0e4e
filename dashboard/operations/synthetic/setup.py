"""The made-up project, its machine, and what each case usually takes there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from benchmarks.config.plans import CasePlan, SuitePlan, plan_suite
from benchmarks.config.reading import parse_project
from benchmarks.digest import digest
from benchmarks.errors import UsageError
from benchmarks.records import evidence
from dashboard.services.configuration import apply_project
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Testbed, Worker

Values = NDArray[np.float64]
TIME, MEMORY, REFERENCE = range(3)  # a case's three values
_HARDWARE = evidence.Hardware(
    device="cuda", cpu="Synthetic CPU", cores=32, gpu="Synthetic GPU", gpus=2
)
_CONFIGURATION = """\
name = "{name}"
repository = "synthetic"
calibration_days = 0

[subject]
name = "Ember"
module = "ember"

[reference]
name = "PyTorch"

[gate]
mode = "required"

[pools.{pool}]
device = "cuda"
"""


@dataclass(frozen=True)
class SyntheticSetup:
    project: Project
    testbed: Testbed
    worker: Worker

    @cached_property
    def plans(self) -> list[SuitePlan]:
        config = self.project.config
        return [plan_suite(config, suite, self.worker.pool, "cuda", {}) for suite in config.suites]

    @cached_property
    def cases(self) -> list[CasePlan]:
        return [case for plan in self.plans for case in plan.cases]

    @cached_property
    def usual(self) -> Values:
        """Each case's usual time, memory and reference time, as a row."""
        return np.array([_usual(case) for case in self.cases])


def create_setup(name: str) -> SyntheticSetup:
    if Project.objects.filter(name=name).exists():
        raise UsageError(f"there is a project {name!r} already; choose another name")
    pool = f"synthetic-{digest(name)[:6]}"
    text = _CONFIGURATION.format(name=name, pool=pool)
    project, _ = apply_project(parse_project(text, read_suite_file=str))
    project.synthetic = True
    project.save()
    testbed = Testbed.of(_HARDWARE)
    # It has no token, so nothing can work under its name.
    worker, _ = Worker.objects.get_or_create(name=pool, pool=pool, testbed=testbed)
    return SyntheticSetup(project, testbed, worker)


def _usual(case: CasePlan) -> tuple[float, float, float]:
    batch = case.params["input_shape"][0]
    if case.kind == "loading":
        workers = case.params["num_workers"]
        seconds = 0.004 + 0.19 / workers
        return seconds, (350 + 110 * workers) * 2**20, seconds * 0.97
    seconds = 0.014 + 0.0021 * batch + 0.006 * (case.world_size - 1)
    return seconds, (420 + 84 * batch + 98 * case.world_size) * 2**20, seconds * 1.02 + 0.003
