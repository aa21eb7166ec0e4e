"""A PostgreSQL and a Redis on free loopback ports, in temporary folders that go with them."""

import contextlib
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

_PATIENCE_SECONDS = 120
# Below those that Linux hands out, so that nobody is given one while its server is down.
_PORTS = range(10_000, 32_768)
_untried_ports = iter(random.SystemRandom().sample(_PORTS, len(_PORTS)))


class ServerFailed(Exception):
    pass


def free_port() -> int:
    """Never the same one twice."""
    for port in _untried_ports:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise ServerFailed(f"no port from {_PORTS[0]} to {_PORTS[-1]} is free")


class _Server(ABC):
    _READY: str  # what its log says once it answers
    _STOP: signal.Signals

    def __init__(self) -> None:
        self.port = free_port()
        self._process: subprocess.Popen[bytes] | None = None
        self._account: dict[str, Any] = {}

    def __enter__(self) -> Self:
        if not self.is_installed():
            raise ServerFailed(f"{type(self).__name__} is not installed")
        self.folder = Path(tempfile.mkdtemp(prefix=f"paceline-{type(self).__name__.lower()}-"))
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(immediate=True)
        shutil.rmtree(self.folder)

    @staticmethod
    @abstractmethod
    def is_installed() -> bool: ...

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _crash(self, process: "subprocess.Popen[bytes]") -> None: ...

    def start(self) -> None:
        """On the same port as before. It returns once the server answers."""
        if self._process:
            return
        log = self.folder / "log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                self._command(),
                cwd=self.folder,
                env=os.environ | {"LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **self._account,
            )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._READY not in (message := log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop(immediate=True)
                raise ServerFailed(f"{type(self).__name__} did not start:\n{message}")
            time.sleep(0.02)

    def stop(self, *, immediate: bool = False) -> None:
        """`immediate` leaves it no time to write anything, as in a crash."""
        if process := self._process:
            if immediate:
                self._crash(process)
            else:
                process.send_signal(self._STOP)
            process.wait(_PATIENCE_SECONDS)
            self._process = None


class PostgreSQL(_Server):
    """`fast` gives up durability. Anyone on this machine can connect."""

    _READY = "ready to accept connections"
    _STOP = signal.SIGINT

    def __init__(self, *, fast: bool = False) -> None:
        super().__init__()
        self._fast = fast
        self.url = f"postgresql://paceline@127.0.0.1:{self.port}/postgres"

    @staticmethod
    def is_installed() -> bool:
        return _postgresql_programs() is not None

    def _prepare(self) -> None:
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            owner = pwd.getpwnam("postgres")
            self._account = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
        options = ["--username=paceline", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        made = subprocess.run(
            [f"{_postgresql_programs()}/initdb", *options, "--no-sync", self.folder / "data"],
            cwd="/",
            capture_output=True,
            text=True,
            **self._account,
        )
        if made.returncode:
            raise ServerFailed(f"initdb failed in {self.folder}; check TMPDIR:\n{made.stderr}")

    def _command(self) -> list[str]:
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories="]
        if self._fast:
            settings += ["fsync=off", "synchronous_commit=off", "full_page_writes=off"]
        options = [f"--{setting}" for setting in settings]
        return [f"{_postgresql_programs()}/postgres", "-D", str(self.folder / "data"), *options]

    def _crash(self, process: "subprocess.Popen[bytes]") -> None:
        process.send_signal(signal.SIGQUIT)  # SIGKILL would leave its children and shared memory


class Redis(_Server):
    """It keeps nothing on disk, so it always starts empty."""

    _READY = "Ready to accept connections"
    _STOP = signal.SIGTERM

    def __init__(self) -> None:
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    @staticmethod
    def is_installed() -> bool:
        return shutil.which("redis-server") is not None

    def _prepare(self) -> None:
        (self.folder / "redis.conf").write_text(f'bind 127.0.0.1\nport {self.port}\nsave ""\n')

    def _command(self) -> list[str]:
        return ["redis-server", "redis.conf"]

    def _crash(self, process: "subprocess.Popen[bytes]") -> None:
        process.kill()


def _postgresql_programs() -> Path | None:
    """Debian keeps them off PATH."""
    on_path = shutil.which("initdb")
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
    found = newest or (Path(on_path).resolve() if on_path else None)
    return found.parent if found else None
