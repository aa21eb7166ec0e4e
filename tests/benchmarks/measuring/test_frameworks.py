"""The child's device control, against stand-ins that keep the real frameworks' quirks."""

import contextlib
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks.child.frameworks.registry import FRAMEWORKS
from benchmarks.child.operators import Profiler
from benchmarks.child.session import Session
from benchmarks.explaining.shares import Cost, operator_shares
from benchmarks.measuring.framework_environment import framework_environment
from tests.support import ROOT


class OldMatmul:
    """As in torch 1.10 and later OneFlow: an unknown name is not an AttributeError."""

    allow_tf32 = True

    def __getattr__(self, name):
        raise AssertionError("Unknown attribute " + name)


class Cuda:
    """Its caching allocator keeps freed memory, and a peak until that is reset."""

    def __init__(self):
        self.allocated = self.reserved = self.peak = 0

    def hold(self, size):
        self.allocated += size
        self.reserved, self.peak = (max(n, self.allocated) for n in (self.reserved, self.peak))

    def empty_cache(self):
        self.reserved = self.allocated

    def reset_peak_memory_stats(self):
        self.peak = self.allocated

    def max_memory_allocated(self):
        return self.peak

    def is_available(self):
        return True

    def set_device(self, index):
        self.device = index

    def synchronize(self):
        assert self.device == 0


@pytest.fixture
def adapter(monkeypatch):
    def make(api):
        cudnn = SimpleNamespace(benchmark=False, version=lambda: 8200)
        core = SimpleNamespace(
            cuda=Cuda(),
            backends=SimpleNamespace(cudnn=cudnn, cuda=SimpleNamespace(matmul=OldMatmul())),
            version=SimpleNamespace(cuda="11.3"),
            set_num_threads=lambda count: None,
            _oneflow_internal=SimpleNamespace(flags=SimpleNamespace(with_cuda=lambda: True)),
        )
        monkeypatch.setitem(sys.modules, api, core)
        return FRAMEWORKS[api]("cuda")

    return make


def cuda_settings(settings):
    return [settings[name] for name in ("cudnn_benchmark", "tf32_convolutions", "tf32_matmul")]


def test_old_torch_gets_the_same_settings(adapter):
    torch = adapter("torch")
    assert cuda_settings(torch.start(1, "nccl", "")) == [True, True, False]
    cudnn, matmul = torch.core.backends.cudnn, torch.core.backends.cuda.matmul
    assert [cudnn.benchmark, cudnn.allow_tf32, matmul.allow_tf32] == [True, True, False]


def test_real_torch_accepts_the_gpu_settings():
    script = """
import torch
from benchmarks.child.frameworks.pytorch import PyTorch
torch.backends.cudnn.version = lambda: 0  # it would look for a GPU
PyTorch("cuda").configure_cuda()
cudnn = torch.backends.cudnn
print(cudnn.benchmark, cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.split() == ["True", "tf32", "ieee"]


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        (framework_environment("oneflow", "cuda"), [False, True, False]),
        ({}, [False, True, True]),
        ({"NVIDIA_TF32_OVERRIDE": "0"}, [False, False, False]),
    ],
)
def test_oneflow_records_the_terms_that_hold(adapter, monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert cuda_settings(adapter("oneflow").start(1, "nccl", "")) == expected


def test_autotunings_scratch_is_neither_counted_nor_kept(adapter):
    torch = adapter("torch")
    torch.start(1, "nccl", "")
    for size in (100, 5000, -5000):
        torch.core.cuda.hold(size)
    session = Session({})
    session.adapter = torch
    session.end_autotuning()
    torch.core.cuda.hold(20)
    assert torch.peak_gpu_bytes() == torch.core.cuda.reserved == 120


@pytest.mark.parametrize("api", ["torch", "oneflow"])
@pytest.mark.parametrize(
    ("host", "device", "named"), [(900, 500, "aten::relu on the host"), (20, 900, "aten::relu")]
)
def test_a_slowdown_names_its_operator_and_its_place(
    adapter, monkeypatch, api, host, device, named
):
    def turns(host, device):
        event = SimpleNamespace(
            name="aten::relu",
            cpu_time_total=host,
            cuda_time_total=device,
            cpu_parent=None,
            device_type=SimpleNamespace(name="CPU"),
            event_type=SimpleNamespace(name="Kernel"),
        )
        final_wait = SimpleNamespace(
            name="cudaDeviceSynchronize",
            cpu_time_total=device,
            cuda_time_total=0,
            cpu_parent=None,
            cpu_children=[],
            device_type=SimpleNamespace(name="CPU"),
            event_type=SimpleNamespace(name="Custom"),
        )
        module = SimpleNamespace(
            ProfilerActivity=SimpleNamespace(CPU=0, CUDA=1),
            profile=lambda activities: contextlib.nullcontext(
                SimpleNamespace(events=lambda: [event, final_wait])
            ),
        )
        monkeypatch.setitem(sys.modules, f"{api}.profiler", module)
        costs = Profiler(adapter(api)).time(lambda: None, 1)
        return [{name: Cost(**cost) for name, cost in costs.items()}] * 5

    assert [s.name for s in operator_shares(turns(20, 500), turns(host, device))] == [named]
