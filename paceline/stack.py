"""Runs the web server, the scheduler and a worker as children of one command."""

import argparse
import contextlib
import importlib.util
import os
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

import httpx
from filelock import FileLock, Timeout

from benchmarks.errors import UsageError
from benchmarks.home import home, served_url_file
from benchmarks.processes.process_tree import ProcessTree, describe_exit

_USUAL_PORT = 8000
_START_SECONDS = 60
_WIND_DOWN_SECONDS = 10
_RESTARTS = 3  # within a minute
_LOG_BYTES = 10 * 1024 * 1024  # each, and as much again in its older part


class StackFailed(Exception):
    pass


def add_address_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=int, help="default: 8000, or a free one if that is taken")


def has_worker_extra() -> bool:
    return all(map(importlib.util.find_spec, ("pynvml", "PIL", "torch", "torchvision", "timm")))


class Stack:
    """A Stack runs the child processes. Create it before Django starts: it sets PACELINE_URL."""

    def __init__(self, host: str, port: int | None) -> None:
        self._home = home()
        self._lock = FileLock(self._home / "stack.lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise UsageError(
                f"Paceline already runs on {self._home}; stop it, or set PACELINE_HOME"
            ) from None
        self._listener = _listen(host, port)
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        reachable = f"[{reachable}]" if ":" in reachable else reachable
        self._local_url = f"http://{reachable}:{self._listener.getsockname()[1]}"
        self.url = os.environ["PACELINE_URL"] = os.environ.get("PACELINE_URL") or self._local_url
        self.logs = self._home / "logs"
        self._stopping = threading.Event()
        self._recipes: dict[str, tuple[list[str], dict[str, str]]] = {}
        self._running: dict[str, ProcessTree] = {}
        self._deaths: list[float] = []

    @contextlib.contextmanager
    def running(self, worker_token: str | None) -> Iterator[None]:
        signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        earlier = {number: signal.signal(number, self._ask_to_stop) for number in signals}
        try:
            served_url_file().write_text(self.url)
            web = ["gunicorn", f"--bind=fd://{self._listener.fileno()}", "--threads=8"]
            self._add("web", [*web, "--no-control-socket", "dashboard.wsgi"])
            self._await_web()
            if worker_token:
                secrets = {"PACELINE_URL": self._local_url, "PACELINE_WORKER_TOKEN": worker_token}
                self._add("worker", ["paceline", "worker"], secrets)
            self._add("scheduler", ["paceline", "scheduler"])
            yield
        finally:
            self._wind_down()
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def keep_going(self, seconds: float) -> bool:
        """Wait, and restart what has died. False once the user has asked to stop."""
        if self._stopping.wait(seconds):
            return False
        for name, tree in list(self._running.items()):
            _rotate(self._log(name))
            if (status := tree.wait(0)) is not None:
                now = time.monotonic()
                self._deaths = [when for when in self._deaths if now - when < 60]
                # A job can get its worker killed at every try, and must not end the server too.
                self._deaths += [now] * (status != -signal.SIGKILL)
                problem = f"the {name} {describe_exit(status)}; see {self._log(name)}"
                if len(self._deaths) > _RESTARTS:
                    raise StackFailed(problem)
                print(f"Restarting: {problem}", file=sys.stderr)
                self._start(name)
        return True

    def _add(self, name: str, arguments: list[str], env: dict[str, str] | None = None) -> None:
        self._recipes[name] = arguments, env or {}
        self._start(name)

    def _start(self, name: str) -> None:
        arguments, extra = self._recipes[name]
        env = os.environ | {"PACELINE_HOME": str(self._home), "C_FORCE_ROOT": "1"} | extra
        if name == "worker":
            env.pop("DATABASE_URL", None)
            env.pop("PACELINE_SECRET_KEY", None)
        self.logs.mkdir(exist_ok=True)
        with self._log(name).open("ab") as log:
            self._running[name] = ProcessTree(
                [sys.executable, "-m", *arguments],
                env=env,
                # Not the user's folder, which may have a `benchmarks` package of its own.
                cwd=Path(__file__).parent.parent,
                pass_fds=[self._listener.fileno()] if name == "web" else [],
                output=log,
            )

    def _log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def _await_web(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.keep_going(0):
            with contextlib.suppress(httpx.TransportError):
                httpx.get(self._local_url, timeout=1, trust_env=False)
                return
            if time.monotonic() > deadline:
                raise StackFailed(f"the web server does not answer; see {self._log('web')}")

    def _ask_to_stop(self, number: int, frame: FrameType | None) -> None:
        self._stopping.set()

    def _wind_down(self) -> None:
        """Stop the children: the worker first, while the server can still take its job back."""
        if worker := self._running.get("worker"):
            worker.send_signal(signal.SIGINT)
            worker.wait(_WIND_DOWN_SECONDS)
        for tree in self._running.values():
            tree.kill()
        served_url_file().unlink(missing_ok=True)
        self._listener.close()
        self._lock.release()


def _rotate(log: Path) -> None:
    """Rotate a large log in place, as its writer keeps it open. A full disk loses the old part."""
    with contextlib.suppress(OSError):
        if log.stat().st_size > _LOG_BYTES:
            try:
                shutil.copyfile(log, log.with_suffix(".log.1"))
            finally:
                os.truncate(log, 0)


def _listen(host: str, port: int | None) -> socket.socket:
    """Open the listening socket. It outlives the web server, so requests wait out a restart."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with contextlib.suppress(OSError):
            return socket.create_server((host, _USUAL_PORT), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot listen on {host}:{port}: {error}; try --host or --port") from None
