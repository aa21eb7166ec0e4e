"""The kernel's files are written out here, in the layouts of cgroup v1 and v2."""

import os

import pytest

from benchmarks.measuring import cpu_quota
from benchmarks.measuring.testbed import detect_testbed
from tests.support import write_files


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def lay_out(membership, kind, files, root="/"):
        mounts = (
            "25 1 254:0 / / rw - ext4 /dev/vda rw\n"
            f"37 36 0:33 {root} {tmp_path}/cgroup rw shared:9 - {kind} cgroup rw\n"
        )
        write_files(tmp_path / "self", {"cgroup": membership, "mountinfo": mounts})
        write_files(tmp_path / "cgroup", files)

    monkeypatch.setattr(cpu_quota, "_PROCESS", tmp_path / "self")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    cpu_quota._quotas.cache_clear()
    yield lay_out
    cpu_quota._quotas.cache_clear()


def test_an_ancestors_quota_counts_in_v2(machine, tmp_path):
    files = {"pod/cpu.max": "450000 100000\n", "pod/box/cpu.max": "max 100000\n"}
    machine("0::/pod/box\n", "cgroup2", files)
    assert cpu_quota.usable_core_count() == detect_testbed().cores == 4
    for microseconds in (1500000, 2500000):
        (tmp_path / "cgroup/pod/cpu.stat").write_text(
            f"nr_throttled 7\nthrottled_usec {microseconds}\n"
        )
        assert cpu_quota.throttled_seconds() == pytest.approx(microseconds / 1e6)


def test_a_container_on_v1_has_its_own_group_as_the_root(machine):
    files = {
        "cpu.cfs_quota_us": "50000\n",
        "cpu.cfs_period_us": "100000\n",
        "cpu.stat": "nr_periods 9\nthrottled_time 250000000\n",
    }
    machine("3:cpuset:/other\n2:cpu,cpuacct:/docker/a\n", "cgroup", files, root="/docker/a")
    assert (cpu_quota.usable_core_count(), cpu_quota.throttled_seconds()) == (1, 0.25)


@pytest.mark.parametrize("quota", ["-1", "12800000"])
def test_without_a_tighter_quota_all_cores_count(machine, quota):
    machine("1:cpu:/\n", "cgroup", {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": "100000"})
    assert (cpu_quota.usable_core_count(), cpu_quota.throttled_seconds()) == (64, 0)


def test_a_kernel_without_cgroups_has_no_quota(machine):
    assert (cpu_quota.usable_core_count(), cpu_quota.throttled_seconds()) == (64, 0)
