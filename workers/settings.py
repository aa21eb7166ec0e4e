"""A worker's settings, all from the environment, and the sandbox that they lead to."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.addresses import address_setting
from benchmarks.errors import UsageError
from benchmarks.home import build_cache_bytes, build_cache_seconds, number_setting, stall_seconds
from benchmarks.processes.sandbox import Sandbox
from benchmarks.processes.sandbox_choice import choose_sandbox


@dataclass(frozen=True)
class Settings:
    sandbox: Sandbox | None
    why_no_sandbox: str
    takes_forks: bool
    memory_bytes: int  # 0: the job's share of the machine
    disk_bytes: int
    host_lock: Path | None


def read_address() -> tuple[str, str]:
    """The server's URL, and this worker's token."""
    url, token = address_setting("PACELINE_URL"), os.environ.get("PACELINE_WORKER_TOKEN", "")
    if not re.match(r"https?://[^\s/]", url):
        raise UsageError("set PACELINE_URL to the server's address, such as https://pace.example")
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise UsageError(
            "set PACELINE_WORKER_TOKEN; `paceline token create` on the server makes one"
        )
    return url, token


def read_settings() -> Settings:
    build_cache_bytes(), build_cache_seconds(), stall_seconds()  # so a bad value is told now
    override = os.environ.get("PACELINE_UNSANDBOXED_FORKS") or "0"
    if override not in ("0", "1"):
        raise UsageError(f"PACELINE_UNSANDBOXED_FORKS must be 0 or 1, not {override!r}")
    sandbox, why_not = choose_sandbox()
    lock = os.environ.get("PACELINE_HOST_LOCK")
    return Settings(
        sandbox=sandbox,
        why_no_sandbox=why_not,
        takes_forks=sandbox is not None or override == "1",
        memory_bytes=int(number_setting("PACELINE_JOB_MEMORY_GB", 0) * 1e9),
        disk_bytes=int(number_setting("PACELINE_JOB_DISK_GB", 50) * 1e9),
        host_lock=Path(lock).expanduser() if lock else None,
    )
