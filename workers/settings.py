"""A worker's settings, all from the environment, and the sandbox that they lead to."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.addresses import address_setting
from benchmarks.errors import UsageError
from benchmarks.home import build_cache_bytes, build_cache_seconds, home, number_setting
from benchmarks.processes.cell import Cell, MachineFault, Terms
from benchmarks.processes.folders import why_unwritable
from benchmarks.processes.sandbox import Bubblewrap, Sandbox, Wrapper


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
    build_cache_bytes(), build_cache_seconds()  # a bad value is told now, and not in a job
    override = os.environ.get("PACELINE_UNSANDBOXED_FORKS") or "0"
    if override not in ("0", "1"):
        raise UsageError(f"PACELINE_UNSANDBOXED_FORKS must be 0 or 1, not {override!r}")
    sandbox, why_not = _choose_sandbox(os.environ.get("PACELINE_SANDBOX", "").strip() or "auto")
    lock = os.environ.get("PACELINE_HOST_LOCK")
    return Settings(
        sandbox=sandbox,
        why_no_sandbox=why_not,
        takes_forks=sandbox is not None or override == "1",
        memory_bytes=int(number_setting("PACELINE_JOB_MEMORY_GB", 0) * 1e9),
        disk_bytes=int(number_setting("PACELINE_JOB_DISK_GB", 50) * 1e9),
        host_lock=Path(lock).expanduser() if lock else None,
    )


def _choose_sandbox(choice: str) -> tuple[Sandbox | None, str]:
    """One that the operator named must work."""
    if choice == "none":
        return None, "PACELINE_SANDBOX is none"
    sandbox: Sandbox
    if choice in ("auto", "bubblewrap", "bwrap"):
        sandbox = Bubblewrap(program := shutil.which("bwrap") or "")
        problem = _try(sandbox) if program else "bubblewrap is not installed"
    else:
        try:
            sandbox = Wrapper(shlex.split(choice))
        except ValueError as error:
            raise UsageError(f"PACELINE_SANDBOX is no command line: {error}") from None
        problem = _try(sandbox)
    if problem and choice != "auto":
        raise UsageError(f"PACELINE_SANDBOX: {problem}")
    return (None, problem) if problem else (sandbox, "")


def _try(sandbox: Sandbox) -> str:
    """What is wrong with it, if anything. On a full disk there is no telling, so it stands."""
    try:
        with Cell(Terms(sandbox=sandbox, home=home())) as cell:
            tree = cell.start(["/bin/sh", "-c", "sleep 60"], env={})
            tree.pause()
    except MachineFault as fault:
        return str(fault)
    except PermissionError:
        return "the worker may not pause what runs in it; run that as the worker's user"
    except OSError as error:
        return "" if why_unwritable(home()) else str(error)
    return ""
