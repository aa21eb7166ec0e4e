"""Finds a side's interpreter, and notes what is installed in it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.digest import digest
from benchmarks.processes.environment import measuring_environment

_PROBE = """
import importlib.util, json, os, sys
entries = [name for path in sys.path if os.path.isdir(path) for name in os.listdir(path)]
print(json.dumps({
    "version": sys.version,
    "minor": sys.version_info[1] if sys.version_info[0] == 3 else 0,
    "packages": sorted(name for name in entries if name.endswith((".dist-info", ".egg-info"))),
    "frameworks": [name for name in ("oneflow", "torch") if importlib.util.find_spec(name)],
}))
"""
_OLDEST_MINOR = 7


class InterpreterError(Exception):
    pass


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    fingerprint: str  # of its version and its installed packages
    frameworks: tuple[str, ...]


def inspect_interpreter(name: str | None) -> Interpreter:
    """Without a name, the interpreter that runs Paceline."""
    found = shutil.which(Path(name).expanduser()) if name else sys.executable
    if not found:
        raise InterpreterError(f"the interpreter {name} was not found on this machine")
    path = os.path.abspath(found)  # noqa: PTH100  Resolving a link would leave the environment.
    try:
        done = subprocess.run(
            [path, "-c", _PROBE],
            env=measuring_environment(),
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        facts = json.loads(done.stdout.splitlines()[-1])
        usable = facts["minor"] >= _OLDEST_MINOR
    except (OSError, subprocess.TimeoutExpired, ValueError, LookupError, TypeError):
        usable = False
    if not usable:
        raise InterpreterError(f"{path} is not a working Python 3.{_OLDEST_MINOR} or later")
    fingerprint = digest(facts["version"], facts["packages"])
    return Interpreter(path, facts["version"], fingerprint, tuple(facts["frameworks"]))
