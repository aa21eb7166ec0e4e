"""Huawei's Ascend NPUs, as `npu-smi` lists them."""

import re
import subprocess
from pathlib import Path

from benchmarks.accelerators.interface import Accelerator, Gpu, Survey, read_fact, visible

_VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"
_DEV, _DRIVER = Path("/dev"), Path("/usr/local/Ascend/driver/version.info")
_SHARED_NODES = ("davinci_manager", "devmm_svm", "hisi_hdc")
_FILES = ("/etc/ascend_install.info", "/etc/hdcBasic.cfg", "/etc/sys_version.conf")
# Card, chip, logical id, in newer versions a physical id, and name. A controller has no logical id.
_CHIP = re.compile(r"^\s*\d+\s+\d+\s+(\d+)\s+(?:\d+\s+(?=\S))?(\S.*?)\s*$", re.MULTILINE)


def _survey() -> Survey:
    try:
        command = ["npu-smi", "info", "-m"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return Survey(faults=[f"npu-smi does not answer: {error}"])
    driver = re.search(r"^Version=(.*)$", read_fact(_DRIVER), re.MULTILINE)
    # Logical ids count the nodes that a process can see, so a sandbox must show them all.
    nodes = (*sorted(_DEV.glob("davinci[0-9]*")), *(_DEV / name for name in _SHARED_NODES))
    chips = [
        Gpu(name, number, driver[1] if driver else "", tuple(map(str, nodes)), _FILES)
        for number, name in _CHIP.findall(listing.stdout)
    ]
    return Survey(visible(chips, _VISIBLE))


ACCELERATOR = Accelerator(
    "npu", _survey, _VISIBLE, collectives="hccl", plugins=["{framework}_npu"], on_request=True
)
