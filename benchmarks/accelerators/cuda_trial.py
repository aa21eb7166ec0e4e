"""Tries CUDA through the driver alone. It runs by path, and exits with the cause of a failure."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p


class DriverError(Exception):
    pass


def try_cuda(wanted: int) -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(cuda, function)(*arguments):
            name = c_char_p()
            cuda.cuGetErrorName(status, byref(name))
            raise DriverError(
                f"{function} returned {name.value.decode() if name.value else status}"
            )

    count, device, context, memory = c_int(), c_int(), c_void_p(), c_uint64()
    call("cuInit", 0)
    call("cuDeviceGetCount", byref(count))
    if count.value < wanted:
        raise DriverError(f"CUDA sees {count.value} of the {wanted} GPUs")
    for index in range(wanted):
        call("cuDeviceGet", byref(device), index)
        call("cuDevicePrimaryCtxRetain", byref(context), device)
        call("cuCtxSetCurrent", context)
        call("cuMemAlloc_v2", byref(memory), c_size_t(2**20))


def try_nvml() -> None:
    """Check that NVML opens every GPU, as NCCL gives up if one fails, the job's or not."""
    nvml, count = ctypes.CDLL("libnvidia-ml.so.1"), c_uint()
    if status := nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(byref(count)):
        raise DriverError(f"NCCL needs NVML, which does not start (error {status})")
    for index in range(count.value):
        if status := nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(c_void_p())):
            raise DriverError(
                f"NCCL needs every GPU, and NVML cannot open {index} (error {status})"
            )


def main() -> None:
    try:
        try_cuda(int(sys.argv[1]))
        if "collectives" in sys.argv[2:]:
            try_nvml()
    except (OSError, DriverError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
