"""Detects this machine's hardware."""

import platform
from pathlib import Path

from benchmarks.accelerators.registry import ACCELERATORS, survey_gpus
from benchmarks.errors import UsageError
from benchmarks.measuring.cpu_quota import usable_core_count
from benchmarks.records.evidence import Hardware


def detect_testbed() -> Hardware:
    """This machine's hardware. Raises if all its GPUs failed, rather than measure the CPU."""
    cpu, cores = _cpu_name(), usable_core_count()
    device, survey = survey_gpus()
    if gpus := survey.gpus:
        name = " + ".join(dict.fromkeys(gpu.name for gpu in gpus))
        return Hardware(
            device=device, cpu=cpu, cores=cores, gpu=name, gpus=len(gpus), driver=gpus[0].driver
        )
    if survey.faults:
        raise UsageError(
            f"no GPU is usable ({'; '.join(survey.faults)}). Mend that, or set "
            f"{ACCELERATORS[device].visibility_variable} to nothing to measure on the CPU"
        )
    return Hardware(device="cpu", cpu=cpu, cores=cores)


def _cpu_name() -> str:
    """The CPU's name with its family and model, as VMs give many generations the same name."""
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    if "model name" in facts:
        name = " ".join(facts["model name"].split())
        return f"{name} ({facts.get('cpu family', '?')}.{facts.get('model', '?')})"
    return f"{platform.machine()} {facts.get('CPU part', '')}".strip()
