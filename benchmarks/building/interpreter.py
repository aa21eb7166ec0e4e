"""Finds a side's interpreter, and notes what is installed in it."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.child.frameworks.registry import FRAMEWORKS, PACKAGES
from benchmarks.digest import digest
from benchmarks.processes.environment import measuring_environment

_PROBE = """
import importlib.util, json, os, sys
entries = [name for path in sys.path if os.path.isdir(path) for name in os.listdir(path)]
specs = [spec for spec in map(importlib.util.find_spec, sys.argv[1:]) if spec]
editable = [path for spec in specs for path in spec.submodule_search_locations or ()]
print(json.dumps({
    "paths": [sys.prefix, sys.base_prefix, *sys.path, *editable],
    "executable": sys.executable,
    "version": sys.version,
    "minor": sys.version_info[1] if sys.version_info[0] == 3 else 0,
    "packages": sorted(name for name in entries if name.endswith((".dist-info", ".egg-info"))),
    "found": [spec.name for spec in specs],
}))
"""
_OLDEST_MINOR = 7


class InterpreterError(Exception):
    pass


@dataclass(frozen=True)
class Interpreter:
    """An Interpreter is a Python executable, and what is installed for it."""

    path: str
    version: str
    fingerprint: str  # of its version and its installed packages
    frameworks: tuple[str, ...]
    needs: tuple[Path, ...]  # what a sandbox must show of it
    packages: tuple[str, ...] = ()  # the names of their metadata folders

    @property
    def versions(self) -> dict[str, str]:
        """Python's version, and each installed package's."""
        return {"Python": self.version.split()[0]} | dict(map(_name_and_version, self.packages))

    def without(self, names: Collection[str]) -> "Interpreter":
        """This interpreter, as if these packages were not installed."""
        kept = [each for each in self.packages if _name_and_version(each)[0] not in names]
        return replace(self, packages=tuple(kept), fingerprint=digest(self.version, kept))


def _name_and_version(folder: str) -> tuple[str, str]:
    name, _, version = folder.rpartition(".")[0].partition("-")
    return name.lower(), version


def inspect_interpreter(name: str | None) -> Interpreter:
    """Probe the named interpreter, or without a name the one that runs Paceline."""
    found = shutil.which(Path(name).expanduser()) if name else sys.executable
    if not found:
        raise InterpreterError(f"the interpreter {name} was not found on this machine")
    path = os.path.abspath(found)  # noqa: PTH100  Resolving a link would leave the environment.
    try:
        done = subprocess.run(
            [path, "-c", _PROBE, *PACKAGES],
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
    needs = _needs(Path(path), Path(facts["executable"]), facts["paths"])
    frameworks = tuple(name for name in FRAMEWORKS if name in facts["found"])
    packages = tuple(facts["packages"])
    return Interpreter(path, facts["version"], fingerprint, frameworks, needs, packages)


def _needs(named: Path, executable: Path, paths: list[str]) -> tuple[Path, ...]:
    folders = [Path(path) for path in paths if path.startswith("/")]
    # An editable install names Paceline's checkout, where settings and state may lie too.
    folders = [folder for folder in folders if not (folder / "workers" / "job.py").exists()]
    if named.parent.name == "shims":  # pyenv's, which needs the rest of pyenv
        folders.append(named.parent.parent)
    for step in (named, executable):
        while step.is_symlink():
            folders.append(step.parent)
            step = Path(os.path.normpath(step.parent / step.readlink()))
        folders.append(step)
    return tuple(dict.fromkeys(folders))
