"""The variables that a framework and its libraries read as they load."""

# Raise it when a change here moves step times: old and new timings then stay apart.
ENVIRONMENT_VERSION = 1

# Left to itself, glibc moves these two limits as it goes. By luck, one process then gives memory
# back and faults it in again at every step, and is some percent slower than its twin for life.
# So they are fixed where a lucky process ends up: large blocks are kept, and reused.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(2**40)}
# Where small pages land in physical memory is luck too, and worth 2% or 3% for a process's life.
# A huge page is contiguous. Before glibc 2.35, or with huge pages switched off, this does nothing.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_NCCL = {
    "NCCL_DEBUG": "WARN",  # its exceptions name no cause, and its warnings do
    "NCCL_RAS_ENABLE": "0",  # its health monitor wants a fixed port, and peers that never pause
}
_ON_GPU = {
    # Libraries call `cuda.is_available()` at import. That must not start the driver yet.
    "torch": {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"},
    # As in PyTorch. It governs matrix products, and leaves convolutions alone.
    "oneflow": {"ONEFLOW_EP_CUDA_ENABLE_TF32_EXECUTION": "0"},
}


def framework_environment(api: str, on_gpu: bool) -> dict[str, str]:
    """Defaults, which a pool's `environment` overrides."""
    return _MALLOC | _HUGE_PAGES | (_NCCL | _ON_GPU[api] if on_gpu else {})
