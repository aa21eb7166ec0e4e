"""Runs the servers under test, and times requests to them."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import httpx
import psutil

from benchmarks.processes.process_tree import ProcessTree
from tools.throwaway import ServerFailed

WEB_WORKERS = 2
_ROOT = Path(__file__).parents[2]
START_SECONDS = 120


def client(url: str, headers: Mapping[str, str] | None = None) -> httpx.Client:
    # It drops an idle connection before gunicorn does, or the two could cross.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=1)
    return httpx.Client(base_url=url, headers=headers, limits=limits, timeout=120, trust_env=False)


def timed_get(visitor: httpx.Client, path: str) -> tuple[float, str]:
    """Milliseconds, and what went wrong, if anything."""
    began = time.perf_counter()
    try:
        status = visitor.get(path).status_code
        problem = "" if status == httpx.codes.OK else f"{path} answered {status}"
    except httpx.TransportError as error:
        problem = f"{path} failed: {type(error).__name__}"
    return 1000 * (time.perf_counter() - began), problem


@contextlib.contextmanager
def running(command: Sequence[str], log: Path, cwd: Path = _ROOT) -> Iterator[ProcessTree]:
    with log.open("wb") as output:
        env = os.environ | {"C_FORCE_ROOT": "1"}
        tree = ProcessTree(command, env=env, cwd=cwd, output=output)
    try:
        yield tree
    finally:
        tree.kill()


@contextlib.contextmanager
def gunicorn(
    python: str, url: str, arguments: Sequence[str], log: Path, cwd: Path = _ROOT
) -> Iterator[Path]:
    """Gives the file that holds its master's process id."""
    pid_file = log.with_suffix(".pid")
    options = [f"--bind={url.removeprefix('http://')}", f"--workers={WEB_WORKERS}"]
    options += [f"--pid={pid_file}", "--no-control-socket"]
    command = [python, "-m", "gunicorn", *options, *arguments]
    with running(command, log, cwd) as tree, client(url) as visitor:
        deadline = time.monotonic() + START_SECONDS
        while True:
            with contextlib.suppress(httpx.TransportError):
                visitor.get("/")
                break
            if tree.wait(0.1) is not None or time.monotonic() > deadline:
                raise ServerFailed(f"gunicorn did not start:\n{log.read_text()[-3000:]}")
        yield pid_file


@contextlib.contextmanager
def paceline(url: str, folder: Path) -> Iterator[psutil.Process]:
    """The web server and the scheduler. Gives gunicorn's master."""
    logs, web = [folder / "scheduler.log", folder / "web.log"], ["--threads=4", "dashboard.wsgi"]
    with (
        running([sys.executable, "-m", "paceline", "scheduler"], logs[0]),
        gunicorn(sys.executable, url, web, logs[1]) as pid_file,
    ):
        try:
            yield psutil.Process(int(pid_file.read_text()))
        finally:
            for log in logs:
                errors = [line for line in log.read_text().splitlines() if "ERROR" in line]
                if errors:
                    last = errors[-1][-1500:]
                    print(f"{log.name} ends its {len(errors)} errors with: {last}", file=sys.stderr)


def peak_megabytes(master: psutil.Process) -> list[float]:
    """Each web worker's largest resident size since it started, as the kernel kept it."""
    statuses = [Path(f"/proc/{child.pid}/status").read_text() for child in master.children()]
    return [int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6 for status in statuses]
