"""What a runner is asked to measure, on which sides, and within which limits."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.accelerators.interface import Gpu
from benchmarks.accelerators.registry import visible_gpus
from benchmarks.building.same_code import is_same_code
from benchmarks.config.plans import SuitePlan
from benchmarks.measuring.images import synthetic_images
from benchmarks.measuring.resources import JobResources
from benchmarks.measuring.side import SideSpec
from benchmarks.processes.process_group import Isolation
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import Evidence, Side, WhenSameCode
from benchmarks.records.reach import ChangedFile


@dataclass(frozen=True)
class Assignment:
    """An Assignment is a runner's input: one suite's plan, its sides and its limits."""

    plan: SuitePlan
    sides: Sequence[SideSpec]
    case_count: int  # cases in the whole run, which share the false-alarm allowance
    budget: Budget
    timeout_seconds: float
    cache: Path  # where the synthetic images are kept
    segment: str = ""
    known: Mapping[str, Evidence] = field(default_factory=dict)  # earlier evidence, by case id
    rerun: bool = False  # add launches even to the cases that are decided
    when_same_code: WhenSameCode = "measure"
    changed: Sequence[ChangedFile] = ()  # to find out which of them the cases run
    traces_all: bool = False  # name every function and operator that they run
    isolation: Isolation = field(default_factory=Isolation)
    gpus: Sequence[Gpu] = field(default_factory=visible_gpus)  # those that it may use

    def resources(self, stop: threading.Event) -> JobResources:
        """The devices and data that the job uses. It generates the images on first use."""
        plan = self.plan
        gpus = self.gpus[: plan.world_size] if plan.device != "cpu" else ()
        images = ""
        if plan.kind == "loading":
            images = str(Path(plan.images or synthetic_images(self.cache)).expanduser())
        return JobResources(plan, gpus, self.timeout_seconds, stop, images, self.isolation)

    def has_same_code(self) -> bool:
        specs = {spec.side: spec for spec in self.sides}
        base, head = specs.get(Side.BASE), specs.get(Side.HEAD)
        if not (base and head) or (base.python, base.framework) != (head.python, head.framework):
            return False
        if not (base.build and head.build):
            return base.folder is None and head.folder is None  # both are one interpreter's
        settings = [[case.params for case in self.plan.cases], dict(self.isolation.environment)]
        package = head.framework.import_name.partition(".")[0]
        return is_same_code(base.build, head.build, package, f"{self.plan.source}\n{settings}")
