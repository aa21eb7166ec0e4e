"""The installations under test. Like systemd, they start again what has died."""

import contextlib
import ctypes
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import httpx
import psutil

from benchmarks.processes.supervisor import PR_SET_CHILD_SUBREAPER
from tools.drill.waiting import wait_until
from tools.throwaway import free_port

_ROOT = Path(__file__).parents[2]
_ORPHAN_GRACE_SECONDS = 10
_Recipe = tuple[list[str], dict[str, str]]


class Site:
    """gunicorn, the scheduler and workers, each started by itself."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.workers: list[str] = []
        self.blows: list[tuple[str, int, float]] = []  # a worker, its job, and when
        self.crashes: list[str] = []
        self.orphans: list[str] = []
        self._recipes: dict[str, _Recipe] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._killed: set[int] = set()
        self._kept_down: set[str] = set()
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def running(self, tokens: dict[str, str]) -> Iterator[None]:
        """Whatever loses its parent becomes this process's child, and so is found."""
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._plan(tokens)
        threading.Thread(target=self._supervise, daemon=True).start()
        try:
            for name in self.workers:
                wait_until(f"{name} is ready", lambda: "is ready" in self.log(name))  # noqa: B023
            yield
        finally:
            with self._lock:
                self._recipes = {}
            for process in self._running.values():
                process.kill()
                process.wait()
            self._collect_orphans()

    def process(self, name: str) -> psutil.Process:
        return wait_until(f"{name} runs", lambda: self._find(name))

    def kill(self, name: str) -> None:
        """SIGKILL, for its main process alone. gunicorn's workers would go on serving."""
        process = self.process(name)
        serving = process.children() if name == "web" else []
        if name in self.workers:
            self.note_blow(name)
        self._killed.add(process.pid)
        for each in (process, *serving):
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()

    def note_blow(self, worker: str) -> None:
        self.blows.append((worker, self.latest_job(worker), time.time()))

    @contextlib.contextmanager
    def down(self, name: str) -> Iterator[None]:
        self.process(name)
        self._kept_down.add(name)
        self.kill(name)
        try:
            yield
        finally:
            self._kept_down.remove(name)

    def answers(self) -> bool:
        try:
            httpx.get(f"{self.url}/healthz", trust_env=False)
        except httpx.TransportError:
            return False
        return True

    def log(self, name: str) -> str:
        path = self._log_file(name)
        return path.read_text(errors="replace") if path.exists() else ""

    def latest_job(self, worker: str) -> int:
        return int([0, *re.findall(r"job (\d+): sleep of ", self.log(worker))][-1])

    def worker_above(self, pid: int) -> str | None:
        above = psutil.Process(pid).parents()
        return next((name for name in self.workers if self._find(name) in above), None)

    def _plan(self, tokens: dict[str, str]) -> None:
        web = ["gunicorn", f"--bind=127.0.0.1:{self.port}", "--threads=8", "--no-control-socket"]
        self._recipes["web"] = [*web, "dashboard.wsgi"], {}
        self._recipes["scheduler"] = ["paceline", "scheduler"], {}
        # It shares only the database with the first, as on another host.
        elsewhere = {"PACELINE_HOME": str(self.folder / "second host")}
        self._recipes["second scheduler"] = ["paceline", "scheduler"], elsewhere
        for name, token in tokens.items():
            own = {"PACELINE_HOME": str(self.folder / name), "PACELINE_WORKER_TOKEN": token}
            self._recipes[name] = ["paceline", "worker"], own | {"DATABASE_URL": ""}
        self.workers = list(tokens)

    def _find(self, name: str) -> psutil.Process | None:
        with self._lock, contextlib.suppress(psutil.Error):
            process = self._running.get(name)
            if process and process.pid not in self._killed and process.poll() is None:
                return psutil.Process(process.pid)
        return None

    def _log_file(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def _supervise(self) -> None:
        while self._recipes:
            with self._lock:
                for name in self._recipes.keys() - self._kept_down:
                    process = self._running.get(name)
                    if process is None or process.poll() is not None:
                        if process and process.pid not in self._killed:
                            self.crashes.append(f"{name} exited by itself: {process.returncode}")
                        self._start(name)
            time.sleep(0.5)

    def _start(self, name: str) -> None:
        """Its output goes through a pipe, which a disk quota leaves alone."""
        arguments, env = self._recipes[name]
        self._running[name] = process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            env=os.environ | {"C_FORCE_ROOT": "1"} | env,
            cwd=_ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        copying = (process.stdout, self._log_file(name))
        threading.Thread(target=_copy_lines, args=copying, daemon=True).start()

    def _collect_orphans(self) -> None:
        deadline = time.monotonic() + _ORPHAN_GRACE_SECONDS
        while (left := _strays()) and time.monotonic() < deadline:
            time.sleep(0.2)
        for process in left:
            with contextlib.suppress(psutil.Error):
                self.orphans.append(" ".join(process.cmdline())[:200])
                process.kill()


class EmbeddedSite(Site):
    """`paceline serve`, which restarts its own children."""

    _CHILDREN = {"web": "dashboard.wsgi", "scheduler": "scheduler", "worker": "worker"}

    def kill(self, name: str) -> None:
        if name == "serve":
            self.note_blow("worker")
        super().kill(name)

    def _plan(self, tokens: dict[str, str]) -> None:
        self._recipes["serve"] = ["paceline", "serve", f"--port={self.port}"], {}
        self.workers = ["worker"]

    def _find(self, name: str) -> psutil.Process | None:
        serve = super()._find("serve")
        if serve is None or name == "serve":
            return serve
        with contextlib.suppress(psutil.Error):
            for supervisor in serve.children():
                for child in supervisor.children():
                    alive = child.pid not in self._killed
                    if alive and child.cmdline()[-1:] == [self._CHILDREN[name]]:
                        return child
        return None

    def _log_file(self, name: str) -> Path:
        logs = self.folder / "server" / "logs" if name in self._CHILDREN else self.folder
        return logs / f"{name}.log"


def _copy_lines(pipe: IO[bytes], path: Path) -> None:
    with pipe, path.open("ab", buffering=0) as log:
        for line in pipe:
            log.write(line)


def _strays() -> list[psutil.Process]:
    """PostgreSQL and Redis share the drill's session; nothing of Paceline's does."""
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if os.getsid(child.pid) != os.getsid(0) and child.status() != psutil.STATUS_ZOMBIE:
                found += [child, *child.children(recursive=True)]
    return found
