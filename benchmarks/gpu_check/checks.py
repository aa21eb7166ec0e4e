"""The checks in their order, each with its share of the time. `command` starts this module."""

import importlib.util
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accelerators import cuda
from benchmarks.accelerators.interface import Gpu
from benchmarks.config.plans import SuitePlan, plan_suite
from benchmarks.config.reading import parse_project
from benchmarks.errors import UsageError
from benchmarks.gpu_check import criteria
from benchmarks.gpu_check.report import CheckReport, Status
from benchmarks.gpu_check.trials import Trials
from benchmarks.measuring.testbed import detect_testbed
from benchmarks.processes.process_group import MachineFault, ProcessGroup
from benchmarks.processes.sandbox_choice import choose_sandbox
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict

_PLANTED = 0.05
_PROBE_SHARE, _PROFILE_SHARE = 0.25, 0.2  # of the time left, at most
_BUDGET_SHARE, _OVERRUN = 0.75, 1.5  # of a run's time: what it aims at, and where it is stopped
_PACKAGES = {
    "resnet50": ["torchvision"],
    "ddp": ["torchvision"],
    "dataloader": ["torchvision", "timm", "PIL"],
}
_PROJECT = f"""
name = "gpu-check"
repository = "."
suites.probe = {{ file = "probe.py", cases = [{{ seconds = 0.02, bytes = {2**28} }}] }}
suites.collective = {{ file = "probe.py", world_size = 2 }}
suites.resnet50 = {{}}
suites.ddp = {{}}
suites.dataloader = {{}}
"""


class Checks:
    def __init__(self, output: Path, deadline: float) -> None:
        self._output, self._deadline = output, deadline
        self._report = CheckReport.read(output)
        self._on_gpu = not self._report.rehearsal
        self._gpus: Sequence[Gpu] = ()
        self._plans = _plans("cuda" if self._on_gpu else "cpu")
        case_count = sum(len(self._plans[suite].cases) for suite in _PACKAGES)
        self._trials = Trials(self._report, output, case_count)

    def run(self) -> None:
        if not self._check_machine():
            return
        self._check_sandbox()
        if not self._check_device():
            return
        self._check_collective()
        plans = self._runnable_suites()
        if not plans:
            self._note("suites", "fail", "no suite can run here")
            return
        self._check_profile(plans[0])
        self._check_verdicts(plans)

    @property
    def _seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def _note(self, name: str, status: Status, detail: str) -> bool:
        self._report.add(name, status, detail)
        self._report.write(self._output)
        return status == "pass"

    def _check_machine(self) -> bool:
        survey = cuda.ACCELERATOR.survey()
        self._gpus = survey.gpus
        for fault in survey.faults:
            self._note("NVML", "fail", fault)
        if self._on_gpu and not survey.gpus:
            return self._note(
                "NVML",
                "fail",
                "found no usable GPU. Look at the driver and at CUDA_VISIBLE_DEVICES, "
                "or pass --rehearse to try this command on the CPU",
            )
        testbed = detect_testbed()
        self._report.machine = testbed.model_dump() | {"devices": list(map(_facts, survey.gpus))}
        if not self._on_gpu:
            self._note("NVML", "skip", f"this is a rehearsal on the {testbed.label}")
            return True
        busy = "" if all(gpu.is_idle() for gpu in survey.gpus) else "; other programs use it"
        return self._note("NVML", "pass", f"{testbed.label}, driver {testbed.driver}{busy}")

    def _check_sandbox(self) -> None:
        """Check the sandbox. If it fails, the other checks go on without it."""
        try:
            sandbox, why_not = choose_sandbox()
            if not sandbox:
                self._note("sandbox", "skip", why_not)
                return
            self._trials.use_sandbox(sandbox)
            for ranks in {min(1, len(self._gpus)), min(2, len(self._gpus))}:
                ProcessGroup(
                    self._trials.isolation, gpus=[gpu.device for gpu in self._gpus[:ranks]]
                ).close()
        except (UsageError, MachineFault) as fault:
            self._trials.use_sandbox(None)
            self._note("sandbox", "fail", str(fault))
        else:
            what = "CUDA works in it" if self._on_gpu else "it starts"
            self._note("sandbox", "pass", f"{sandbox.kind}; {what}, and all that follows uses it")

    def _check_device(self) -> bool:
        plan, limit = self._plans["probe"], _PROBE_SHARE * self._seconds_left
        [probe] = self._trials.measure("the probe", plan, 0, limit, [Side.HEAD])
        if not self._note("context", *criteria.ran(probe, f"PyTorch runs on {plan.device}")):
            return False
        self._note("synchronisation", *criteria.synchronisation(probe))
        self._note("peak memory", *criteria.peak_memory(probe, on_gpu=self._on_gpu))
        return True

    def _check_collective(self) -> None:
        name, plan = "NCCL" if self._on_gpu else "gloo", self._plans["collective"]
        if why := self._obstacle(plan):
            self._note(name, "skip", why)
            return
        limit = _PROBE_SHARE * self._seconds_left
        [outcome] = self._trials.measure(f"{name}'s all_reduce", plan, 0, limit, [Side.HEAD])
        self._note(name, *criteria.ran(outcome, "two ranks add up their tensors correctly"))

    def _runnable_suites(self) -> list[SuitePlan]:
        plans = []
        for suite in _PACKAGES:
            if why := self._obstacle(self._plans[suite]):
                self._note(suite, "skip", why)
            else:
                plans.append(self._plans[suite])
        return plans

    def _obstacle(self, plan: SuitePlan) -> str:
        if self._on_gpu and len(self._gpus) < plan.world_size:
            return f"it needs {plan.world_size} GPUs"
        lacking = [p for p in _PACKAGES.get(plan.name, []) if not importlib.util.find_spec(p)]
        return f"it needs {' and '.join(lacking)}, which this interpreter lacks" if lacking else ""

    def _check_profile(self, plan: SuitePlan) -> None:
        if self._gpus and self._gpus[0].exclusive:
            self._note("operator profile", "skip", "two sides cannot share an exclusive GPU")
            return
        profile = self._trials.profile(plan, _PROFILE_SHARE * self._seconds_left)
        self._note("operator profile", *criteria.operator_profile(profile, on_gpu=self._on_gpu))

    def _check_verdicts(self, plans: Sequence[SuitePlan]) -> None:
        """Check each suite's verdicts on identical code and on a planted slowdown."""
        waiting = 2 * sum(len(plan.cases) for plan in plans)
        for plan in plans:
            for planted, expected in ((0.0, Verdict.UNCHANGED), (_PLANTED, Verdict.SLOWER)):
                name = f"{plan.name}, {f'planted {planted:.0%}' if planted else 'harmless'}"
                cases = [case.model_copy(update={"planted": planted}) for case in plan.cases]
                share = self._seconds_left * len(cases) / waiting
                waiting -= len(cases)
                limit = min(_OVERRUN * share, self._seconds_left)
                changed = plan.model_copy(update={"cases": cases})
                outcomes = self._trials.measure(name, changed, _BUDGET_SHARE * share, limit)
                on_gpu = self._on_gpu and plan.kind != "loading"
                self._note(name, *criteria.verdicts(outcomes, expected, on_gpu=on_gpu))


def _plans(device: str) -> dict[str, SuitePlan]:
    """Each suite's plan: `full` on CUDA, and in a rehearsal `quick` with only the last case."""
    project = parse_project(_PROJECT, lambda name: Path(__file__).with_name(name).read_text())
    plans = {
        suite: plan_suite(project.config, suite, "default", device, project.files)
        for suite in project.config.suites
    }
    if device == "cpu":
        for plan in plans.values():
            plan.cases = plan.cases[-1:]
    return plans


def _facts(gpu: Gpu) -> dict[str, object]:
    state = gpu.state()
    return {
        "name": gpu.name,
        "exclusive": gpu.exclusive,
        "near_cores": sorted(gpu.near_cores),
        "processes": state.processes,
        "mhz": state.mhz,
        "celsius": state.celsius,
        "throttling": sorted(state.throttling),
    }


if __name__ == "__main__":
    Checks(Path(sys.argv[1]), float(sys.argv[2])).run()
