"""Which hardware this is."""

import os
import platform
from pathlib import Path

from benchmarks.evidence import Testbed
from benchmarks.measuring.gpu import visible_gpus


def detect_testbed() -> Testbed:
    cpu, cores = _cpu_name(), len(os.sched_getaffinity(0))
    if gpus := visible_gpus():
        name = " + ".join(dict.fromkeys(gpu.name for gpu in gpus))
        return Testbed(
            device="cuda", cpu=cpu, cores=cores, gpu=name, gpus=len(gpus), driver=gpus[0].driver
        )
    return Testbed(device="cpu", cpu=cpu, cores=cores)


def _cpu_name() -> str:
    """With family and model: virtual machines give many generations the same name."""
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    if "model name" in facts:
        name = " ".join(facts["model name"].split())
        return f"{name} ({facts.get('cpu family', '?')}.{facts.get('model', '?')})"
    return f"{platform.machine()} {facts.get('CPU part', '')}".strip()
