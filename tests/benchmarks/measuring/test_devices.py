"""CI has no GPU: NVML is simulated here, behind the real pynvml module's names."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pynvml
import pytest

from benchmarks.measuring.conditions import ConditionWatch
from benchmarks.measuring.gpu import visible_gpus
from benchmarks.measuring.testbed import detect_testbed
from tests.support import ROOT


@pytest.fixture
def nvml(monkeypatch):
    state = SimpleNamespace(count=2, reasons=0, processes=[])
    answers = {
        "nvmlInit": lambda: None,
        "nvmlSystemGetDriverVersion": lambda: "550.54",
        "nvmlDeviceGetCount": lambda: state.count,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetName": lambda _: "NVIDIA GeForce RTX 3080 Ti",
        "nvmlDeviceGetUUID": lambda index: f"GPU-{index}abc",
        "nvmlDeviceGetCurrentClocksEventReasons": lambda _: state.reasons,
        "nvmlDeviceGetComputeRunningProcesses": lambda _: state.processes,
        "nvmlDeviceGetClockInfo": lambda *_: 1800,
        "nvmlDeviceGetTemperature": lambda *_: 70,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    visible_gpus.cache_clear()
    yield state
    visible_gpus.cache_clear()


def test_the_testbed_names_gpu_and_driver(nvml):
    testbed = detect_testbed()
    assert (testbed.label, testbed.driver) == ("2 × NVIDIA GeForce RTX 3080 Ti", "550.54")


@pytest.mark.parametrize(
    ("wanted", "uuids"),
    [("1,0", ["GPU-1abc", "GPU-0abc"]), ("GPU-1", ["GPU-1abc"]), ("", []), ("0,7,1", ["GPU-0abc"])],
)
def test_cuda_visible_devices_is_honoured(nvml, monkeypatch, wanted, uuids):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    assert [gpu.uuid for gpu in visible_gpus()] == uuids


def test_two_ranks_are_skipped_on_one_gpu(nvml, measure):
    nvml.count = 1
    outcome = measure(suite="world_size = 2", device="cuda").outcomes[0]
    assert outcome.verdict == "skipped"
    assert outcome.reason == "needs 2 GPUs, one a rank, and this machine has 1"


def test_a_build_without_cuda_never_falls_back_to_the_cpu(nvml, measure):
    code = "class cuda: is_available = staticmethod(lambda: False)"
    assert "cannot use CUDA" in measure(code, code, device="cuda").outcomes[0].reason


@pytest.mark.parametrize(
    ("reasons", "processes", "spoiled"),
    [
        (0x1 | 0x4, 2, []),
        (0x20, 2, ["GPU throttled by heat"]),
        (0, 3, ["other processes on the GPU"]),
    ],
)
def test_gpu_conditions(nvml, reasons, processes, spoiled):
    nvml.reasons, nvml.processes = reasons, [object()] * processes
    watch = ConditionWatch([0], lambda: 0.0, visible_gpus()[:1], own_gpu_processes=2)
    watch.sample()
    conditions = watch.finish()
    assert [reason for reason in conditions.spoiled if "GPU" in reason] == spoiled
    assert (conditions.gpu_mhz, conditions.gpu_celsius) == (1800, 70)


def test_a_neighbour_on_the_same_core_spoils_a_launch():
    core = min(os.sched_getaffinity(0))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        os.sched_setaffinity(neighbour.pid, [core])
        watch = ConditionWatch([core], lambda: 0.0)
        time.sleep(0.7)
        conditions = watch.finish()
        neighbour.kill()
    assert conditions.spoiled == ["other work on the same cores"]


def test_real_torch_accepts_the_gpu_settings():
    script = """
import torch
from benchmarks.child.context import Backend, Context
torch.backends.cudnn.version = lambda: 0  # it would look for a GPU
Backend(Context(torch, "torch", "cuda:0", 0, 1)).tune_gpu()
cudnn = torch.backends.cudnn
print(cudnn.benchmark, cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.split() == ["True", "tf32", "ieee"]
