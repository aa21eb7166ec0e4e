"""Reads addresses from the environment, and tells this machine's own from others."""

import os
from urllib.parse import urlsplit

from benchmarks.errors import UsageError


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def address_setting(name: str) -> str:
    """The URL in a variable, or "". A malformed one is not echoed, as it may hold a password."""
    url = os.environ.get(name, "")
    if not url.startswith("sqlite:") and not _is_well_formed(url):
        raise UsageError(
            f"{name} is no address: check its port, and percent-encode a password's / ? # [ and ]"
        )
    return url


def _is_well_formed(url: str) -> bool:
    try:
        place = urlsplit(url).netloc
        if place and "@" in url and "@" not in place:
            return False
        return all(urlsplit(f"//{host}").port != 0 for host in place.rpartition("@")[2].split(","))
    except ValueError:
        return False
