"""Where a job's commands run: a scratch folder and limits, in a sandbox if there is one."""

import contextlib
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import psutil

from benchmarks.processes.build_proxy import BuildProxy
from benchmarks.processes.environment import building_environment, measuring_environment
from benchmarks.processes.folders import LockedFolder, bytes_on_disk, full_disk_sign, why_unwritable
from benchmarks.processes.process_tree import (
    PYTHON,
    SUPERVISOR,
    ProcessTree,
    describe_exit,
    wait_then_kill,
)
from benchmarks.processes.sandbox import DeviceAccess, Sandbox, SandboxView

_SANDBOX_INIT = Path(__file__).with_name("sandbox_init.py")
_START_SECONDS = 120
_CHECK_SECONDS = 1.0
_CHECK_COST_FACTOR = 20  # a large build is slow to weigh, and is weighed less often
_PATH_VARIABLES = (
    "LD_LIBRARY_PATH", "CUDA_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE", "PIP_CERT",
)  # fmt: skip


class MachineFault(Exception):
    """A failure that is the machine's fault, not the commit's."""


class OverLimit(Exception):
    def __init__(self, message: str, *, memory: bool = False) -> None:
        super().__init__(message)
        self.memory = memory


@dataclass(frozen=True)
class ResourceLimits:
    memory_bytes: int
    disk_bytes: int
    log_bytes: int = 100 * 10**6


@dataclass(frozen=True)
class Isolation:
    """An Isolation is the environment, sandbox and limits of a job's commands. Default: none."""

    environment: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[Path] = ()
    sandbox: Sandbox | None = None
    limits: ResourceLimits | None = None
    home: Path | None = None  # the worker's: out of sight, and the place for scratch folders
    # The sets of GPUs that have worked in this sandbox.
    proven: set[tuple[DeviceAccess, ...]] = field(default_factory=set, init=False, compare=False)

    def new_scratch(self) -> LockedFolder:
        return LockedFolder.create(self.home and scratch_root(self.home))

    def require_room(self, last_words: str = "") -> None:
        """Raise MachineFault if the disk is full. Call it before deleting a failed job's files."""
        if self.home and (why := why_unwritable(self.home) or full_disk_sign(last_words)):
            raise MachineFault(f"the worker's disk is full ({why})")


def scratch_root(home: Path) -> Path:
    return home / "scratch"


class ProcessGroup:
    """A ProcessGroup runs commands that share one sandbox, loopback and scratch `folder`.

    A job's first sandbox with GPUs tests them, so that no commit is blamed for a missing device.
    """

    def __init__(
        self,
        isolation: Isolation,
        *,
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        network: bool = False,
        gpus: Sequence[DeviceAccess] = (),
    ) -> None:
        self._isolation = isolation
        self._environment = building_environment() if network else measuring_environment()
        self._scratch = isolation.new_scratch()
        self.folder = self._scratch.path / "work"
        self._weighed = [self._scratch.path, *writable]
        self._trees: list[ProcessTree] = []
        self._sandbox_process: ProcessTree | None = None
        self._init_socket: socket.socket | None = None
        self._proxy = BuildProxy({**self._environment, **isolation.environment})
        self._next_check = time.monotonic() + _CHECK_SECONDS
        try:
            self.folder.mkdir()
            if isolation.sandbox:
                if untried := bool(gpus) and tuple(gpus) not in isolation.proven:
                    # CUDA's first use creates /dev/nvidia-uvm, which no sandbox is able to.
                    self._try_gpus(gpus, "on this machine")
                self._start_sandbox(
                    isolation.sandbox, self._view(readable, writable, network, gpus)
                )
                if network and (ports := isolation.sandbox.proxied_ports) is not None:
                    for port in ports:
                        self._proxy.forward(self._listen_inside(port))
                    self._proxy.serve(self._listen_inside(0))
                if untried:
                    self._try_gpus(gpus, "in the sandbox, though it does outside")
                    isolation.proven.add(tuple(gpus))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        pass_fds: Sequence[int] = (),
        on_output: Callable[[bytes], None] | None = None,
    ) -> ProcessTree:
        """Start a command, with `env` on top of the scrubbed environment and the pool's."""
        tree = ProcessTree(
            command,
            env={
                **self._environment,
                **self._isolation.environment,
                **self._proxy.variables,
                **env,
            },
            cwd=cwd or self.folder,
            pass_fds=pass_fds,
            on_output=on_output,
            start_elsewhere=self._start_inside if self._init_socket else None,
        )
        self._trees.append(tree)
        if not tree.pid:
            tree.kill()
            text = tree.log or (self._sandbox_process.log if self._sandbox_process else "")
            raise MachineFault(f"the worker could not start or see a process: {_last_line(text)}")
        return tree

    def run(self, tree: ProcessTree, seconds: float, stop: threading.Event) -> int | None:
        """Wait for a command's exit status, or None on time-out. Raises OverLimit."""
        status = wait_then_kill(tree, seconds, stop, self.check_limits)
        self._next_check = 0
        self.check_limits()
        return status

    def check_limits(self) -> None:
        """Raise OverLimit if a limit is exceeded. Checks memory and disk at most once a second."""
        if not (limits := self._isolation.limits):
            return
        if sum(tree.output_bytes for tree in self._trees) > limits.log_bytes:
            raise OverLimit(f"printed more than the limit of {limits.log_bytes / 1e6:g} MB")
        if (started := time.monotonic()) < self._next_check:
            return
        processes = [process for tree in self._trees for process in tree.processes()]
        if _memory_exceeds(processes, limits.memory_bytes):
            limit = f"{limits.memory_bytes / 1e9:.3g} GB (PACELINE_JOB_MEMORY_GB)"
            raise OverLimit(f"used more memory than the limit of {limit}", memory=True)
        if sum(map(bytes_on_disk, self._weighed)) > limits.disk_bytes:
            limit = f"{limits.disk_bytes / 1e9:.3g} GB (PACELINE_JOB_DISK_GB)"
            raise OverLimit(f"wrote more to disk than the limit of {limit}")
        now = time.monotonic()
        self._next_check = now + max(_CHECK_SECONDS, _CHECK_COST_FACTOR * (now - started))

    def start_closing(self) -> None:
        self._proxy.close()
        for tree in self._trees:
            tree.start_killing()
        if self._init_socket:
            self._init_socket.close()

    def end_processes(self) -> None:
        self.start_closing()
        for tree in self._trees:
            tree.kill()
        if self._sandbox_process:
            if self._init_socket:
                self._sandbox_process.wait(10)  # a wrapper may have a container to remove
            self._sandbox_process.kill()

    def close(self) -> None:
        self.end_processes()
        self._scratch.remove()

    def _try_gpus(self, gpus: Sequence[DeviceAccess], where: str) -> None:
        if not (trial := gpus[0].trial):
            return
        # Whether collectives can open the other GPUs matters only where they will run.
        checks = ["collectives"] if self._init_socket and len(gpus) > 1 else []
        command = [str(PYTHON), "-I", "-S", str(trial.script), str(len(gpus)), *checks]
        tree = self.start(command, env={trial.visibility_variable: ",".join(g.uuid for g in gpus)})
        status = wait_then_kill(tree, _START_SECONDS, threading.Event())
        self._trees.remove(tree)
        if status != 0:
            ending = "gave no answer" if status is None else describe_exit(status)
            cause = _last_line(tree.log) if tree.log else f"the trial {ending}"
            raise MachineFault(f"{trial.label} does not work {where}: {cause}")

    def _view(
        self,
        readable: Sequence[Path],
        writable: Sequence[Path],
        network: bool,
        gpus: Sequence[DeviceAccess],
    ) -> SandboxView:
        isolation, tmp = self._isolation, self._scratch.path / "tmp"
        tmp.mkdir()
        for mount in isolation.mounts:
            if not mount.exists():
                raise MachineFault(f"the pool's mount {mount} is missing on this machine")
        named = [
            Path(entry)
            for name in _PATH_VARIABLES
            for entry in self._environment.get(name, "").split(os.pathsep)
            if entry.startswith("/")
        ]
        trials = [gpu.trial.script for gpu in gpus if gpu.trial]
        needed = [
            PYTHON,
            Path(sys.base_prefix),
            SUPERVISOR,
            _SANDBOX_INIT,
            *trials,
            *(Path(file) for gpu in gpus for file in gpu.files),
            *named,
            *readable,
        ]
        needed += [path.resolve() for path in needed]
        # A path that some program named must not bring the user's whole home with it.
        user = Path.home().resolve()
        shown = [path for path in needed if not user.is_relative_to(path.resolve())]
        shown += isolation.mounts
        return SandboxView(
            readable=shown,
            writable=[self.folder, *writable],
            hidden=[
                user,
                *([isolation.home] if isolation.home else []),
                *(p / ".git" for p in shown),
            ],
            tmp=tmp,
            network=network,
            gpus=gpus,
            memory_bytes=isolation.limits.memory_bytes
            if isolation.limits
            else total_memory_bytes(),
        )

    def _start_sandbox(self, sandbox: Sandbox, view: SandboxView) -> None:
        address = self.folder / "socket"
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            folder = os.open(self.folder, os.O_PATH)
            try:
                listener.bind(f"/proc/self/fd/{folder}/{address.name}")  # it must be short
            finally:
                os.close(folder)
            listener.listen()
            listener.settimeout(0.05)
            init = [str(PYTHON), "-I", "-S", str(_SANDBOX_INIT), str(address)]
            command, env = sandbox.wrap(init, view)
            self._sandbox_process = ProcessTree(command, env=env, cwd=Path("/"))
            deadline = time.monotonic() + _START_SECONDS
            while self._init_socket is None:
                with contextlib.suppress(TimeoutError):
                    self._init_socket = listener.accept()[0]
                if self._sandbox_process.wait(0) is not None or time.monotonic() > deadline:
                    raise MachineFault(
                        f"the sandbox did not start: {_last_line(self._sandbox_process.log)}"
                    )
        address.unlink()
        user_packages = str(Path.home() / ".local")
        self._environment |= {"HOME": "/tmp", "TMPDIR": "/tmp", "PYTHONUSERBASE": user_packages}

    def _listen_inside(self, port: int) -> socket.socket:
        assert self._init_socket is not None
        self._init_socket.send(b"%d" % port)
        if not (files := socket.recv_fds(self._init_socket, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]):
            raise MachineFault(f"the sandbox could not listen on port {port}")
        return socket.socket(fileno=files[0])

    def _start_inside(
        self, command: Sequence[str], env: Mapping[str, str], cwd: Path, files: Mapping[int, int]
    ) -> None:
        assert self._init_socket is not None
        request = {
            "command": command,
            "env": env,
            "cwd": str(cwd),
            "cores": list(os.sched_getaffinity(0)),
            "numbers": list(files),
        }
        socket.send_fds(self._init_socket, [json.dumps(request).encode()], list(files.values()))


def total_memory_bytes() -> int:
    return psutil.virtual_memory().total


def _memory_exceeds(processes: Sequence[psutil.Process], limit: int) -> bool:
    """Whether the processes use more than `limit`. PSS confirms, as RSS repeats shared pages."""
    resident = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            resident[process] = process.memory_info().rss
    if sum(resident.values()) <= limit:
        return False
    for process in resident:
        with contextlib.suppress(psutil.Error):
            resident[process] = process.memory_full_info().pss
    return sum(resident.values()) > limit


def _last_line(log: str) -> str:
    return log.strip().rpartition("\n")[2][:300] or "it said nothing"
