"""The one folder that holds Paceline's state."""

import os
from pathlib import Path

from benchmarks.errors import UsageError


def home() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    folder = Path(os.environ.get("PACELINE_HOME") or data / "paceline").expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot create {folder}: {error.strerror}; set PACELINE_HOME") from None
    return folder


def broker_url() -> str:
    return os.environ.get("REDIS_URL") or f"sqla+sqlite:///{local_broker_file()}"


def local_broker_file() -> Path:
    return home() / "broker.sqlite3"


def served_url_file() -> Path:
    """While `serve` runs, it holds the address for other commands' links."""
    return home() / "served-url"


def build_cache_bytes() -> int:
    gigabytes = os.environ.get("PACELINE_BUILD_CACHE_GB") or "50"
    try:
        return int(float(gigabytes) * 1e9)
    except (ValueError, OverflowError):
        raise UsageError(f"PACELINE_BUILD_CACHE_GB must be a number, not {gigabytes!r}") from None
