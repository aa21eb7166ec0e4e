"""Supplies the packages that a machine lacks from a folder of wheels, without pip or a network."""

import importlib.util
import platform
import re
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from benchmarks.errors import UsageError

# By module, the distributions to unpack. `make gpu-wheels` downloads them.
_DISTRIBUTIONS = {
    "pydantic": (
        "pydantic", "pydantic_core", "annotated_types", "typing_extensions", "typing_inspection",
    ),
    "filelock": ("filelock",),
    "psutil": ("psutil",),
    "pynvml": ("nvidia_ml_py",),
    "scipy": ("scipy",),
    "timm": ("timm",),
}  # fmt: skip
_OPTIONAL = ("timm",)  # only one suite needs it
_TOO_LARGE_TO_CARRY = ("torch", "numpy")
_OLDEST_PYDANTIC = (2, 7)


def unpack_missing(wheels: Path, target: Path) -> None:
    for module in _TOO_LARGE_TO_CARRY:
        if not _is_installed(module):
            raise UsageError(f"{sys.executable} has no {module}; use an interpreter that has it")
    target.mkdir()
    at_hand = {
        wheel.name.partition("-")[0].lower(): wheel
        for wheel in sorted(wheels.glob("*-*-*-*-*.whl"))
        if _fits(wheel)
    }
    missing = [module for module in _DISTRIBUTIONS if not _is_installed(module)]
    wanted = {name: module for module in missing for name in _DISTRIBUTIONS[module]}
    if lacking := [n for n in wanted if n not in at_hand and wanted[n] not in _OPTIONAL]:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        raise UsageError(
            f"{wheels} has no wheel of {', '.join(lacking)} for this interpreter. On a machine "
            f"with a network, run: make gpu-wheels GPU_PYTHON={version} "
            f"GPU_MACHINE={platform.machine()}"
        )
    for name in wanted.keys() & at_hand.keys():
        try:
            with zipfile.ZipFile(at_hand[name]) as archive:
                archive.extractall(target)
        except (zipfile.BadZipFile, OSError) as error:
            raise UsageError(f"cannot unpack {at_hand[name]}: {error}") from None


def _is_installed(module: str) -> bool:
    if not importlib.util.find_spec(module):
        return False
    if module != "pydantic":
        return True
    return tuple(map(int, re.findall(r"\d+", metadata.version(module))[:2])) >= _OLDEST_PYDANTIC


def _fits(wheel: Path) -> bool:
    abi, platforms = wheel.stem.split("-")[-2:]
    own_abi = f"cp{sys.version_info.major}{sys.version_info.minor}{sys.abiflags}"
    on_this_machine = "linux" in platforms and platform.machine() in platforms
    return abi in ("none", "abi3", own_abi) and (platforms == "any" or on_this_machine)
