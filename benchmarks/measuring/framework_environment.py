"""The variables that a framework and its libraries read as they load."""

_NCCL = {
    "NCCL_DEBUG": "WARN",  # its exceptions name no cause, and its warnings do
    "NCCL_RAS_ENABLE": "0",  # its health monitor wants a fixed port, and peers that never pause
}
_ON_GPU = {
    # Libraries call `cuda.is_available()` at import. If that starts CUDA, no fork can use it.
    "torch": {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"},
    # As in PyTorch. It governs matrix products, and leaves convolutions alone.
    "oneflow": {"ONEFLOW_EP_CUDA_ENABLE_TF32_EXECUTION": "0"},
}


def framework_environment(api: str, on_gpu: bool) -> dict[str, str]:
    """Defaults, which a pool's `environment` overrides."""
    return _NCCL | _ON_GPU[api] if on_gpu else {}
