"""The variables that a framework and its libraries read as they load."""

from benchmarks.accelerators.registry import ACCELERATORS
from benchmarks.child.frameworks.registry import FRAMEWORKS

# Raise it when a change here moves step times: old and new timings then stay apart.
ENVIRONMENT_VERSION = 1

# Left to itself, glibc moves these two limits as it goes. By luck, one process then gives memory
# back and faults it in again at every step, and is some percent slower than its twin for life.
# So they are fixed where a lucky process ends up: large blocks are kept, and reused.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(2**40)}
# Where small pages land in physical memory is luck too, and worth 2% or 3% for a process's life.
# A huge page is contiguous. Before glibc 2.35, or with huge pages switched off, this does nothing.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def framework_environment(framework: str, device: str) -> dict[str, str]:
    """The default variables of a measured process, which a pool's `environment` overrides."""
    of_device = {} if device == "cpu" else dict(ACCELERATORS[device].environment)
    of_framework = FRAMEWORKS[framework].cuda_environment if device == "cuda" else {}
    return _MALLOC | _HUGE_PAGES | of_device | of_framework
