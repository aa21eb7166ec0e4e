"""AMD GPUs, as the kernel's compute driver lists them. Frameworks drive them as `cuda`."""

import platform
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accelerators.interface import Accelerator, Gpu, GpuState, Survey, read_fact, visible

_VISIBLE = "ROCR_VISIBLE_DEVICES"
_SYS = Path("/sys")
_IDLE_PERCENT = 10


@dataclass(frozen=True, kw_only=True)
class AmdGpu(Gpu):
    folder: Path

    def state(self) -> GpuState:
        sensors = next(self.folder.glob("hwmon/hwmon*"), self.folder)
        hertz, heat = (read_fact(sensors / name) for name in ("freq1_input", "temp1_input"))
        return GpuState(
            mhz=int(hertz) // 10**6 if hertz else None, celsius=int(heat) // 1000 if heat else None
        )

    def is_idle(self) -> bool:
        return int(read_fact(self.folder / "gpu_busy_percent") or 0) <= _IDLE_PERCENT


def _survey() -> Survey:
    files = _SYS.glob("class/kfd/kfd/topology/nodes/*/properties")
    nodes = [
        dict(line.split(" ", 1) for line in read_fact(file).splitlines())
        for file in sorted(files, key=lambda file: int(file.parent.name))
    ]
    cards = [node for node in nodes if int(node.get("simd_count", 0))]  # the others are CPUs
    ids = [int(card.get("unique_id", 0)) for card in cards]
    have_ids = all(ids) and len(set(ids)) == len(ids)
    renderers = [f"renderD{card['drm_render_minor']}" for card in cards]
    # The driver that comes with the kernel has no version of its own.
    driver = read_fact(_SYS / "module/amdgpu/version") or platform.release()
    gpus = []
    for index, card in enumerate(cards):
        folder = _SYS / "class/drm" / renderers[index] / "device"
        # Indices count the cards that a process can open, so without ids a sandbox shows them all.
        shown = [renderers[index]] if have_ids else renderers
        gpus.append(
            AmdGpu(
                read_fact(folder / "product_name") or f"AMD GPU {int(card['device_id']):#06x}",
                f"GPU-{ids[index]:016x}" if have_ids else str(index),
                driver,
                ("/dev/kfd", *(f"/dev/dri/{name}" for name in shown)),
                ("/opt/rocm", "/opt/amdgpu"),
                folder=folder,
            )
        )
    return Survey(visible(visible(gpus, _VISIBLE), "HIP_VISIBLE_DEVICES"))


ACCELERATOR = Accelerator(
    "rocm",
    _survey,
    _VISIBLE,
    collectives="nccl",  # RCCL goes by that name
    driven_as="cuda",
    counting_variable="CUDA_VISIBLE_DEVICES",
    on_request=True,
)
