"""Measure jobs for a server. Reads PACELINE_URL, PACELINE_WORKER_TOKEN and REDIS_URL."""

import argparse
import importlib.util
import os
import re
import sys
import time

from benchmarks.errors import UsageError
from benchmarks.evidence import Testbed
from benchmarks.home import build_cache_bytes
from benchmarks.measuring.testbed import detect_testbed
from benchmarks.messages import Welcome
from workers.app import serve_pool
from workers.client import Refused, Server, Unreachable

_PATIENCE_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Secrets do not belong on a command line, so all comes from the environment."""


def run(args: argparse.Namespace) -> int:
    url, token = os.environ.get("PACELINE_URL", ""), os.environ.get("PACELINE_WORKER_TOKEN", "")
    if not re.match(r"https?://[^\s/]", url):
        raise UsageError("set PACELINE_URL to the server's address, such as https://pace.example")
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise UsageError(
            "set PACELINE_WORKER_TOKEN; `paceline token create` on the server makes one"
        )
    if not all(map(importlib.util.find_spec, ("pynvml", "PIL"))):
        raise UsageError("install Paceline with its `worker` extra")
    build_cache_bytes()
    server, testbed = Server(url, token), detect_testbed()
    welcome = _introduce(server, testbed)
    print(f"Worker {welcome.worker} serves pool {welcome.pool} on {testbed.label}", file=sys.stderr)
    return serve_pool(server, testbed, welcome.pool, welcome.worker)


def _introduce(server: Server, testbed: Testbed) -> Welcome:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return server.hello(testbed)
        except Refused as refusal:
            raise UsageError(str(refusal)) from None
        except Unreachable as error:
            if time.monotonic() > deadline:
                raise UsageError(f"{error}; check PACELINE_URL") from None
            print(f"{error}; trying again", file=sys.stderr)
            time.sleep(3)
