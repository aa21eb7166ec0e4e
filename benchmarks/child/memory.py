"""Peak resident memory of this process, one case at a time."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import sys
from pathlib import Path

# Any first case leaves some behind, such as lazily imported modules, which the next needs too.
_HARMLESS_BYTES = 32 * 2**20
_HARMLESS_SHARE = 0.25


_SMALL_OBJECT_BYTES = 48  # about the mean of those that Python keeps outside malloc


class _MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [
        ("_before", ctypes.c_size_t * 4),
        ("hblkhd", ctypes.c_size_t),  # in blocks that have a mapping of their own
        ("_between", ctypes.c_size_t * 2),
        ("uordblks", ctypes.c_size_t),  # in the heaps
        ("_after", ctypes.c_size_t * 2),
    ]


def bytes_in_use() -> int:
    """The memory that live objects hold. Resident memory also grows while a heap settles."""
    gc.collect()
    read = getattr(ctypes.CDLL(None), "mallinfo2", None)  # since glibc 2.33
    if read is None:
        return own_bytes()
    read.restype = _MallocInfo
    heap = read()
    return int(heap.uordblks + heap.hblkhd) + _SMALL_OBJECT_BYTES * sys.getallocatedblocks()


def reset_peak() -> bool:
    """Release freed memory and reset the peak RSS. Returns False if the kernel keeps the peak."""
    gc.collect()
    with contextlib.suppress(OSError, AttributeError):  # only glibc has malloc_trim
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def peak_bytes() -> int | None:
    return _status("VmHWM:")


def own_bytes() -> int:
    """Anonymous resident memory, which leaves out the pages of libraries."""
    return _status("RssAnon:") or 0


def is_given_back(before: int, peak: int) -> bool:
    """Whether memory is back near `before`, its size when the case started."""
    grown = peak - ((_status("VmRSS:") or 0) - own_bytes()) - before
    return reset_peak() and own_bytes() - before < max(_HARMLESS_BYTES, _HARMLESS_SHARE * grown)


def _status(field: str) -> int | None:
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(field):
            return int(line.split()[1]) * 1024
    return None
