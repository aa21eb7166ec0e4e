"""GPUs in sandboxes. The driver is a small C library, and a plain file is its device node."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from benchmarks.accelerators.cuda import TRIAL
from benchmarks.processes.process_group import Isolation, MachineFault, ProcessGroup
from benchmarks.processes.sandbox import DeviceAccess, SandboxView, Wrapper
from benchmarks.processes.sandbox_choice import choose_sandbox
from tests.support import ROOT, require, write_files


def gpus(count, *nodes):
    return [DeviceAccess(f"GPU-{n}", tuple(map(str, nodes)), TRIAL) for n in range(count)]


# Like the real one, it creates its node at first use, and a sandbox gives it no place for that.
DRIVER = """
#include <fcntl.h>
#include <stdlib.h>
static int started;
int cuInit(int flags) {
    started = open(NODE, O_RDONLY | O_CREAT, 0600) >= 0;
    return started ? 0 : 999;
}
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_UNKNOWN"; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return started ? 0 : 3; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &started; return 0; }
int cuCtxSetCurrent(void *context) { return context == &started ? 0 : 201; }
int cuMemAlloc_v2(void *memory, size_t size) { return getenv("FULL") ? 2 : 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 3; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle) {
    return index == 2 && getenv("UNBOUND") ? 4 : 0;
}
"""


@pytest.fixture
def node(tmp_path, monkeypatch):
    require(shutil.which("cc"), "a C compiler")
    folder, node = write_files(tmp_path / "lib", {"driver.c": DRIVER}), tmp_path / "dev/nvidia-uvm"
    node.parent.mkdir()
    options = ["-shared", "-fPIC", f'-DNODE="{node}"', "-o", "libcuda.so.1"]
    subprocess.run(["cc", *options, "driver.c"], cwd=folder, check=True)
    shutil.copy(folder / "libcuda.so.1", folder / "libnvidia-ml.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    return node


@pytest.fixture
def bubblewrap(tmp_path, monkeypatch):
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("PACELINE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PACELINE_SANDBOX", raising=False)
    chosen, why_not = choose_sandbox()
    if not chosen:
        pytest.skip(f"bubblewrap cannot work here: {why_not}")
    return chosen


def test_a_missing_node_is_created_before_it_is_bound_once_a_job(node, bubblewrap):
    isolation = Isolation(sandbox=bubblewrap)
    ProcessGroup(isolation, gpus=gpus(2, node)).close()
    assert node.exists()
    node.unlink()
    ProcessGroup(isolation, gpus=gpus(2, node)).close()
    assert not node.exists()


def test_a_sandbox_that_lacks_the_device_is_the_machines_fault(node, bubblewrap):
    with pytest.raises(MachineFault, match=r"in the sandbox.*cuInit returned CUDA_ERROR_UNKNOWN"):
        ProcessGroup(Isolation(sandbox=bubblewrap), gpus=gpus(1))


def test_a_gpu_that_fails_outside_too_is_not_blamed_on_the_sandbox(node, bubblewrap):
    with pytest.raises(MachineFault, match="on this machine: cuMemAlloc_v2 returned"):
        ProcessGroup(Isolation({"FULL": "1"}, sandbox=bubblewrap), gpus=gpus(1, node))


def test_a_gpu_that_nccl_cannot_open_stops_only_jobs_with_ranks(node, bubblewrap):
    isolation = Isolation({"UNBOUND": "1"}, sandbox=bubblewrap)
    ProcessGroup(isolation, gpus=gpus(1, node)).close()
    with pytest.raises(MachineFault, match="NCCL needs every GPU, and NVML cannot open 2"):
        ProcessGroup(isolation, gpus=gpus(2, node))


def test_docker_gets_a_system_interpreter_with_its_libraries(tmp_path, monkeypatch):
    python = Path("/usr/bin/python3").resolve()
    require(python.exists(), "the system's Python")
    ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"]
    library = subprocess.check_output(ask, text=True).strip()
    monkeypatch.setattr(sysconfig, "get_path", lambda name: library)
    (write_files(tmp_path, {"docker": '#!/bin/sh\necho "$@"'}) / "docker").chmod(0o755)
    view = SandboxView([python, Path("/usr"), python.parent], [], [], tmp_path, False, [], 10**9)
    line, env = Wrapper([str(ROOT / "deploy/docker-sandbox"), "image"]).wrap(["command"], view)
    env["PATH"] = f"{tmp_path}:{os.defpath}"
    message = subprocess.check_output(line, env=env, text=True).split()
    mounted = [Path(part.partition(":")[0]) for part in message if part.endswith(":ro")]
    assert {python, Path(library)} <= set(mounted)
    assert not {Path("/usr"), python.parent} & set(mounted)
    libraries = {path.name.partition(".so")[0] for path in mounted}
    assert "libffi" in libraries  # for ctypes
    assert "libc" not in libraries
    assert len(mounted) == len(set(mounted))
