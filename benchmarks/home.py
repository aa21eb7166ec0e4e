"""The one folder that holds Paceline's state."""

import math
import os
from pathlib import Path

from benchmarks.addresses import address_setting
from benchmarks.errors import UsageError


def home() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    folder = Path(os.environ.get("PACELINE_HOME") or data / "paceline").expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot create {folder}: {error.strerror}; set PACELINE_HOME") from None
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise UsageError(f"this user cannot write to {folder}; set PACELINE_HOME")
    return folder


def broker_url() -> str:
    return address_setting("REDIS_URL") or f"sqla+sqlite:///{local_broker_file()}"


def local_broker_file() -> Path:
    return home() / "broker.sqlite3"


def served_url_file() -> Path:
    """The file in which a running `serve` keeps its address, for other commands' links."""
    return home() / "served-url"


def number_setting(name: str, default: float, *, above_zero: bool = False) -> float:
    text = os.environ.get(name) or str(default)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < (1e6 if above_zero else 1e9) or (above_zero and not number):
        wanted = "a number above 0" if above_zero else "a number, 0 or more"
        raise UsageError(f"{name} must be {wanted}, not {text!r}")
    return number


def build_cache_bytes() -> int:
    return int(number_setting("PACELINE_BUILD_CACHE_GB", 50) * 1e9)


def build_cache_seconds() -> float:
    return number_setting("PACELINE_BUILD_CACHE_DAYS", 14) * 86400


def stall_seconds() -> float:
    return number_setting("PACELINE_STALL_SECONDS", 60, above_zero=True)
