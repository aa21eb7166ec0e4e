"""Tells this machine's own addresses from others."""

from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
