"""Which sandbox PACELINE_SANDBOX leads to on this machine."""

import os
import shlex
import shutil

from benchmarks.errors import UsageError
from benchmarks.home import home
from benchmarks.processes.folders import why_unwritable
from benchmarks.processes.process_group import Isolation, MachineFault, ProcessGroup
from benchmarks.processes.sandbox import Bubblewrap, Sandbox, Wrapper


def choose_sandbox() -> tuple[Sandbox | None, str]:
    """The sandbox, or why there is none. One that the operator named must work."""
    choice = os.environ.get("PACELINE_SANDBOX", "").strip() or "auto"
    if choice == "none":
        return None, "PACELINE_SANDBOX is none"
    sandbox: Sandbox
    if choice in ("auto", "bubblewrap", "bwrap"):
        sandbox = Bubblewrap(program := shutil.which("bwrap") or "", _build_ports())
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


def _build_ports() -> list[int] | None:
    if (text := os.environ.get("PACELINE_BUILD_PORTS", "").strip()) == "all":
        return None
    words = text.replace(",", " ").split()
    if not all(word.isdecimal() and 1024 <= int(word) <= 65535 for word in words):
        raise UsageError(f"PACELINE_BUILD_PORTS must be ports from 1024, or all, not {text!r}")
    return sorted(set(map(int, words)))


def _try(sandbox: Sandbox) -> str:
    """Test a sandbox, and return its problem or "". On a full disk it is assumed to work."""
    try:
        with ProcessGroup(Isolation(sandbox=sandbox, home=home())) as group:
            tree = group.start(["/bin/sh", "-c", "sleep 60"], env={})
            tree.pause()
    except MachineFault as fault:
        return str(fault)
    except PermissionError:
        return "the worker may not pause what runs in it; run that as the worker's user"
    except OSError as error:
        return "" if why_unwritable(home()) else str(error)
    return ""
