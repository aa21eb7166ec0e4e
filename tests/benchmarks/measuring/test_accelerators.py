"""The accelerators besides CUDA, against stand-ins for their drivers."""

import os

import pytest

from benchmarks.accelerators import npu, rocm, xpu
from benchmarks.accelerators.registry import survey_gpus
from benchmarks.errors import UsageError
from benchmarks.measuring.testbed import detect_testbed
from tests.support import stand_in, write_files

HEADING = "NPU ID Chip ID Chip Logic ID{} Chip Name\n"
NPUS = {
    "Ascend 910B3": HEADING.format("") + " 4 0 0 Ascend 910B3\n 4 1 - Mcu\n 5 0 1 Ascend 910B3",
    "Ascend910": HEADING.format(" Chip Phy-ID")
    + "0 0 0 6 Ascend910\n0 1 1 7 Ascend910\n0 2 - - Mcu",
}
APPLE = '{"SPDisplaysDataType": [{"sppci_model": "Apple M2", "sppci_cores": "10"}]}'
DEVICE = """
class {name}:
    is_available = staticmethod(lambda: True)
    {peak} = staticmethod(lambda: 12345)
    synchronize = staticmethod(lambda: time.sleep(0.02))
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def program(name, output):
        write_files(tmp_path / "bin", {name: f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n"})
        (tmp_path / "bin" / name).chmod(0o755)

    def choose(name, listing=NPUS["Ascend 910B3"]):
        program("npu-smi", listing)
        monkeypatch.setenv("PACELINE_ACCELERATOR", name)
        return survey_gpus()[1].gpus

    program("system_profiler", APPLE)
    card = "simd_count 416\nunique_id {}\ndrm_render_minor {}\ndevice_id 29711"
    nodes = "sys/class/kfd/kfd/topology/nodes"
    files = {
        f"{nodes}/0/properties": "simd_count 0",
        f"{nodes}/2/properties": card.format(255, 128),
        f"{nodes}/10/properties": card.format(256, 129),
        "sys/class/drm/renderD128/device/hwmon/hwmon3/temp1_input": "61000",
        "sys/class/drm/renderD129/device/gpu_busy_percent": "99",
        "pci/0000:00:02.0/vendor": "0x8086",
        "pci/0000:03:00.0/vendor": "0x8086",
        "pci/0000:03:00.0/device": "0x0bda",
        "dev/davinci4": "",
    }
    write_files(tmp_path, files)
    for minor, address in ((130, "0000:00:02.0"), (131, "0000:03:00.0")):
        (folder := tmp_path / f"sys/class/drm/renderD{minor}").mkdir()
        (folder / "device").symlink_to(tmp_path / "pci" / address)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(npu, "_DEV", tmp_path / "dev")
    monkeypatch.setattr(rocm, "_SYS", tmp_path / "sys")
    monkeypatch.setattr(xpu, "_DRM", tmp_path / "sys/class/drm")
    return choose


def test_a_machine_measures_its_cpu_until_it_is_told_otherwise(machine):
    assert detect_testbed().device == "cpu"
    machine("xpu")
    assert detect_testbed().label == "Intel GPU 0x0bda"
    with pytest.raises(UsageError, match="one of cuda, npu, rocm, xpu, mps"):
        machine("ascend")
    with pytest.raises(UsageError, match="no usable npu"):
        machine("npu", "")


@pytest.mark.parametrize("name", NPUS)
def test_npus_are_listed_by_their_logical_ids(machine, monkeypatch, name):
    assert [(each.name, each.uuid) for each in machine("npu", NPUS[name])] == [
        (name, "0"),
        (name, "1"),
    ]
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1")
    (chip,) = machine("npu", NPUS[name])
    nodes = [node.rpartition("/")[2] for node in chip.device.nodes]
    assert (chip.uuid, nodes) == ("1", ["davinci4", "davinci_manager", "devmm_svm", "hisi_hdc"])


def test_amd_gpus_show_their_state_and_their_own_nodes(machine, monkeypatch):
    first, second = machine("rocm")
    assert (first.state().celsius, first.is_idle(), second.is_idle()) == (61, True, False)
    assert second.device.nodes == ("/dev/kfd", "/dev/dri/renderD129")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert machine("rocm") == [second]


@pytest.mark.parametrize(
    ("device", "module", "peak", "variables"),
    [
        ("npu", "npu", "max_memory_allocated", {"ASCEND_RT_VISIBLE_DEVICES": "0"}),
        (
            "rocm",
            "cuda",
            "max_memory_allocated",
            {"ROCR_VISIBLE_DEVICES": "GPU-00000000000000ff", "CUDA_VISIBLE_DEVICES": "0"},
        ),
        ("xpu", "xpu", "max_memory_allocated", {"ZE_AFFINITY_MASK": "0"}),
        ("mps", "mps", "driver_allocated_memory", {}),
    ],
)
def test_a_case_is_measured_on_the_device(machine, measure, device, module, peak, variables):
    code = (
        DEVICE.format(name=module, peak=peak) + f"assert os.environ.items() >= {variables}.items()"
    )
    files = {"flow/__init__.py": stand_in(code)}
    if device == "npu":
        files = {
            "flow/__init__.py": stand_in(),
            "flow_npu.py": f"import os, time, flow\n{code}\nflow.npu = npu",
        }
    measured = measure(files, None, device=device, gpus=machine(device), module="flow")
    totals = measured.outcomes[0].totals["head"]
    assert totals.peak_bytes == 12345 and totals.step_seconds > 0.004
