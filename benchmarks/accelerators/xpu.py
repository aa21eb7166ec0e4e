"""Intel GPUs, as the kernel lists them."""

import platform
from pathlib import Path

from benchmarks.accelerators.interface import Accelerator, Gpu, Survey, read_fact, visible

_VISIBLE = "ZE_AFFINITY_MASK"
_DRM = Path("/sys/class/drm")
_INTEL, _INTEGRATED = "0x8086", "0000:00:02.0"


def _survey() -> Survey:
    found = {
        folder.resolve(): folder.parent.name
        for folder in _DRM.glob("renderD*/device")
        if read_fact(folder / "vendor") == _INTEL
    }
    # Level Zero lists cards before the processor's own GPU, and PyTorch then ignores that one.
    cards = [each for each in found if each.name != _INTEGRATED] or list(found)
    # Indices count the cards that a process can open, so a sandbox must show them all.
    nodes = ("/dev/dri/by-path", *(f"/dev/dri/{name}" for name in sorted(found.values())))
    gpus = [
        Gpu(
            f"Intel GPU {read_fact(card / 'device')}",
            str(index),
            platform.release(),
            nodes,
            ("/opt/intel", "/etc/OpenCL"),
        )
        for index, card in enumerate(sorted(cards, key=lambda card: card.name))
    ]
    return Survey(visible(gpus, _VISIBLE))


ACCELERATOR = Accelerator(
    "xpu",
    _survey,
    _VISIBLE,
    collectives="xccl",
    environment={
        "ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1",
        "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE",  # or each tile of a card would have an index
    },
    on_request=True,
)
