"""Unpacks wheels, and the archives that CI keeps them in. Nothing in them is run."""

import shutil
import stat
import zipfile
import zlib
from pathlib import Path

_LARGEST_BYTES = 32 * 2**30  # unpacked


class BadWheel(Exception):
    pass


def unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            if sum(each.file_size for each in zipped.infolist()) > _LARGEST_BYTES:
                raise BadWheel(f"{archive.name} unpacks to more than 32 GiB")
            for entry in zipped.infolist():
                path = Path(zipped.extract(entry, folder))
                if entry.external_attr >> 16 & stat.S_IXUSR:
                    path.chmod(0o755)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise BadWheel(f"{archive.name} cannot be unpacked: {error}") from None


def install_wheels(source: Path, folder: Path, python_version: str) -> None:
    """Make a wheel, or those in a folder that suit this Python, importable from `folder`."""
    found = sorted(source.rglob("*.whl")) if source.is_dir() else [source]
    major, minor = python_version.split(".")[:2]
    fitting = [wheel for wheel in found if _suits(wheel, f"cp{major}{minor}")]
    if not fitting:
        names = ", ".join(wheel.name for wheel in found[:3]) or "no wheel"
        raise BadWheel(f"found {names}, and none for Python {major}.{minor}")
    if len({wheel.name.partition("-")[0] for wheel in fitting}) < len(fitting):
        raise BadWheel(f"several wheels could be meant: {', '.join(w.name for w in fitting[:4])}")
    for wheel in fitting:
        unpack(wheel, folder)
    for library in [*folder.glob("*.data/purelib"), *folder.glob("*.data/platlib")]:
        shutil.copytree(library, folder, dirs_exist_ok=True)


def _suits(wheel: Path, tag: str) -> bool:
    *_, python, abi, _ = ["", "", *wheel.stem.split("-")]
    return not python.startswith("cp") or abi == "abi3" or tag in python.split(".")
