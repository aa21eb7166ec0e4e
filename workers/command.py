"""Measure jobs for a server. Reads PACELINE_URL, PACELINE_WORKER_TOKEN and REDIS_URL.

SIGTERM lets the present jobs finish first; SIGINT hands them back.
"""

import argparse
import importlib.util
import logging
import math
import os
import signal
import sys
import time

from benchmarks.accelerators.registry import survey_gpus, visible_gpus
from benchmarks.digest import digest
from benchmarks.errors import UsageError
from benchmarks.home import home
from benchmarks.logs import log_to_stderr
from benchmarks.measuring.testbed import detect_testbed
from benchmarks.messages import REVISION, Hello, Welcome
from workers.app import listen_for_wakes
from workers.client import Incompatible, Server, ServerRefused, Unreachable
from workers.context import WorkerContext
from workers.dispatcher import Dispatcher
from workers.host_lock import HostLock
from workers.settings import Settings, read_address, read_settings
from workers.slots import Slots
from workers.spool import Spool

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 60  # with --once
_RETRY_SECONDS = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--once`. Other settings come from the environment, to keep secrets out of argv."""
    parser.add_argument(
        "--once", action="store_true", help="do at most one job, with no broker, and exit"
    )


def run(args: argparse.Namespace) -> int:
    server = Server(*read_address())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until there are jobs to drain
    if not all(map(importlib.util.find_spec, ("pynvml", "PIL"))):
        raise UsageError("install Paceline with its `worker` extra")
    log_to_stderr(logging.INFO)
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        return _work_for(server, read_settings(), once=args.once)
    except Incompatible as mismatch:
        raise UsageError(str(mismatch)) from None


def _work_for(server: Server, settings: Settings, *, once: bool) -> int:
    lock, testbed = HostLock(settings.host_lock), detect_testbed()
    for fault in survey_gpus()[1].faults:
        log.warning("%s; going on without it", fault)
    kind = settings.sandbox.kind if settings.sandbox else ""
    if not kind:
        policy = "run unprotected" if settings.takes_forks else "are refused"
        log.warning("no sandbox (%s): strangers' commits %s", settings.why_no_sandbox, policy)
    hello = Hello(
        testbed=testbed, sandbox=kind, takes_forks=settings.takes_forks, revision=REVISION
    )
    welcome = _introduce(server, hello, _PATIENCE_SECONDS if once else math.inf)
    spool = Spool(home() / "spool" / digest(welcome.worker))
    slots = Slots(visible_gpus(), os.sched_getaffinity(0), testbed.cores)
    context = WorkerContext(server, testbed, settings, home(), spool)
    dispatcher = Dispatcher(context, slots, lock, hello, welcome.lease_seconds)
    signal.signal(signal.SIGTERM, lambda *_: dispatcher.stop(hand_back=False))
    signal.signal(signal.SIGINT, lambda *_: dispatcher.stop(hand_back=True))
    log.info(
        "worker %s is ready for pool %s on %s (slots: %s, sandbox: %s)",
        *(welcome.worker, welcome.pool, testbed.label, len(slots), kind or "none"),
    )
    if once:
        return 0 if dispatcher.serve_once() else 1
    listen_for_wakes(welcome.pool, welcome.worker, dispatcher.wake)
    dispatcher.serve()
    return 0


def _introduce(server: Server, hello: Hello, patience_seconds: float) -> Welcome:
    deadline, told = time.monotonic() + patience_seconds, ""
    while True:
        try:
            return server.hello(hello)
        except ServerRefused as refusal:
            raise UsageError(str(refusal)) from None
        except Unreachable as error:
            if time.monotonic() > deadline:
                raise UsageError(f"{error}; check PACELINE_URL") from None
            if told != (told := str(error)):
                log.warning("%s; waiting for it (is PACELINE_URL right?)", error)
            time.sleep(_RETRY_SECONDS)
