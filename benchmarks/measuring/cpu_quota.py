"""The CPU quota of this process's cgroups, which a container sets without hiding any core."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")
_THROTTLED_UNITS = {"throttled_usec": 1e-6, "throttled_time": 1e-9}  # cgroup v2, and v1


def usable_core_count() -> int:
    """How many of its cores this process can keep busy without being throttled."""
    quotas = [max(1, int(cores)) for cores in _quotas().values()]
    return min([len(os.sched_getaffinity(0)), *quotas])


def throttled_seconds() -> float:
    """A running total of the time that a quota has held work back."""
    total = 0.0
    for group in _quotas():
        with contextlib.suppress(OSError):
            for line in (group / "cpu.stat").read_text().splitlines():
                name, _, value = line.partition(" ")
                if name in _THROTTLED_UNITS:
                    total += int(value) * _THROTTLED_UNITS[name]
    return total


@functools.cache
def _quotas() -> dict[Path, float]:
    """The CPU quota in cores, by the folder of each cgroup that has one."""
    try:
        return {group: cores for group in _own_groups() if (cores := _quota(group))}
    except OSError:
        return {}


def _own_groups() -> Iterator[Path]:
    """The folders of this process's cgroups and of their ancestors, whose quotas apply too."""
    memberships = {}
    for line in (_PROCESS / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            memberships["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in (_PROCESS / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, filesystem = line.partition(" - ")
        root, folder = mount.split()[3:5]
        own = memberships.get(filesystem.partition(" ")[0])
        if own and own.is_relative_to(root):
            inner = own.relative_to(root)
            yield from (folder / each for each in (inner, *inner.parents))


def _quota(group: Path) -> float | None:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with contextlib.suppress(OSError):
            quota, period = " ".join((group / name).read_text() for name in names).split()
            return None if quota in ("max", "-1") else int(quota) / int(period)
    return None
