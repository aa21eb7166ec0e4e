"""Apple's GPU, as `system_profiler` describes it."""

import json
import platform
import subprocess

from benchmarks.accelerators.interface import Accelerator, Gpu, Survey


def _survey() -> Survey:
    try:
        command = ["system_profiler", "-json", "SPDisplaysDataType"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return Survey(faults=[f"system_profiler does not answer: {error}"])
    gpus = [
        Gpu(f"{each['sppci_model']}, {each.get('sppci_cores', '?')} cores", "0", platform.release())
        for each in json.loads(listing.stdout)["SPDisplaysDataType"]
    ]
    return Survey(gpus[:1])  # frameworks use only the default one


# Metal has no variable that hides a device, and no collectives of its own.
ACCELERATOR = Accelerator("mps", _survey, "", collectives="gloo", on_request=True)
