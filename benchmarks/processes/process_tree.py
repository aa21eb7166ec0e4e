"""The one way to start a child: as a tree that can be paused, resumed and killed whole."""

import contextlib
import math
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

SUPERVISOR = Path(__file__).with_name("supervisor.py")
# The supervisor needs no virtual environment.
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
LOG_BYTES = 64 * 1024
_STRAY_SCAN_SECONDS = 1.0
_CREDENTIALS = struct.Struct("3i")  # process, user, group

# Starts a command, given its environment, its folder, and a map of its descriptor numbers to ours.
Start = Callable[[Sequence[str], Mapping[str, str], Path, Mapping[int, int]], None]


class Interrupted(Exception):
    """The work was called off from outside."""


class Stalled(Exception):
    """A command made no progress for too long, and was killed."""


class ProcessTree:
    """A ProcessTree is a command and its descendants, run under a supervisor.

    Output goes to `output` if given. Otherwise its last `LOG_BYTES` are kept as `log`, and
    `on_output` gets each piece as it comes, from another thread. `pid` is 0 if the command never
    started, or is not visible to this process. `start_elsewhere` starts the supervisor in place of
    Popen, as inside a sandbox.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        pass_fds: Sequence[int] = (),
        output: IO[bytes] | None = None,
        on_output: Callable[[bytes], None] | None = None,
        start_elsewhere: Start | None = None,
    ) -> None:
        self._on_output = on_output
        self._own_supervisor: subprocess.Popen[bytes] | None = None
        # The supervisor sends process ids and the exit status here. Closing it kills the tree.
        self._lifeline, supervisors_end = socket.socketpair()
        self._lifeline.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        reading, writing = os.pipe()
        self._output = os.fdopen(reading, "rb", buffering=0)
        with supervisors_end, os.fdopen(writing, "wb") as pipe:
            kept, sink = [supervisors_end.fileno(), *pass_fds], (output or pipe).fileno()
            supervisor = [str(PYTHON), "-I", "-S", str(SUPERVISOR), str(supervisors_end.fileno())]
            supervisor += [",".join(map(str, pass_fds)), *command]
            if start_elsewhere:
                files = {1: sink, 2: sink} | {number: number for number in kept}
                start_elsewhere(supervisor, env, cwd or Path("/"), files)
            else:
                self._own_supervisor = subprocess.Popen(
                    supervisor,
                    env=env,
                    cwd=cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=sink,
                    stderr=sink,
                    pass_fds=kept,
                    start_new_session=True,
                )
        self._supervisor_pid, self.pid = self._read_pid(), self._read_pid()
        self.output_bytes = 0
        self.paused_at = 0.0
        self._status: int | None = None
        # Descendants that left the Unix process group, which killpg misses.
        self._strays: list[psutil.Process] = []
        self._strays_scanned_at = 0.0
        self._tail = bytearray()
        self._reader = threading.Thread(target=self._keep_tail, daemon=True)
        self._reader.start()

    def _read_pid(self) -> int:
        """The id of the process that wrote the next byte, as the kernel reports it, or 0."""
        byte, extras, _, _ = self._lifeline.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
        return int(_CREDENTIALS.unpack(extras[0][2])[0]) if byte == b"." and extras else 0

    def _has_ended(self, within_seconds: float = 0) -> bool:
        if self._status is not None:
            return True
        poller = select.poll()
        poller.register(self._lifeline, select.POLLIN)
        return bool(poller.poll(within_seconds * 1000))

    def _keep_tail(self) -> None:
        with self._output:
            while chunk := self._output.read(LOG_BYTES):
                self.output_bytes += len(chunk)
                self._tail += chunk
                del self._tail[:-LOG_BYTES]
                if self._on_output:
                    self._on_output(chunk)

    @property
    def log(self) -> str:
        return bytes(self._tail).decode(errors="replace").replace("\0", "")

    def processes(self) -> list[psutil.Process]:
        if not self.pid or self._has_ended():
            return []
        try:
            return psutil.Process(self._supervisor_pid).children(recursive=True)
        except psutil.Error:
            return []

    def pause(self) -> None:
        self._signal_group(signal.SIGSTOP)
        self.paused_at = time.perf_counter()
        if time.monotonic() - self._strays_scanned_at > _STRAY_SCAN_SECONDS:
            self._strays = [
                process for process in self.processes() if self._has_left_group(process)
            ]
            self._strays_scanned_at = time.monotonic()
        self._signal_strays(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_strays(signal.SIGCONT)
        self._signal_group(signal.SIGCONT)

    def pin(self, cores: Collection[int]) -> None:
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                for thread in process.threads():
                    with contextlib.suppress(OSError):
                        os.sched_setaffinity(thread.id, cores)

    def send_signal(self, number: int) -> None:
        """Signal the command alone, so that it can wind its children down itself."""
        if self.pid and not self._has_ended():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, seconds: float) -> int | None:
        """The exit status (negative for a signal), or None if the command still runs."""
        if self._status is None and self._has_ended(seconds):
            reported = self._lifeline.recv(32)
            if not reported and self.pid:  # someone killed the supervisor
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)
            self._status = int(reported or -signal.SIGKILL)
            if self._own_supervisor:
                self._own_supervisor.wait()
            self._lifeline.close()
            self._reader.join(5)
        return self._status

    def start_killing(self) -> None:
        """Tell the supervisor to kill the tree, without waiting."""
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        self.start_killing()
        self.wait(60)

    def _has_left_group(self, process: psutil.Process) -> bool:
        try:
            return os.getpgid(process.pid) != self.pid
        except ProcessLookupError:
            return False

    def _signal_group(self, number: int) -> None:
        if self.pid and not self._has_ended():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def _signal_strays(self, number: int) -> None:
        for process in self._strays:
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)


def run_to_end(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path | None,
    seconds: float,
    stop: threading.Event,
    on_output: Callable[[bytes], None] | None = None,
    stall_seconds: float = math.inf,
    other_progress: Callable[[], object] = lambda: None,
) -> tuple[int | None, str]:
    """The command's exit status, or None if it ran out of time, and its log.

    Raises Stalled if it prints nothing for `stall_seconds`, while `other_progress` stays the same.
    """
    tree = ProcessTree(command, env=env, cwd=cwd, on_output=on_output)
    printed, other, since = 0, other_progress(), time.monotonic()

    def check() -> None:
        nonlocal printed, other, since
        if printed != (printed := tree.output_bytes):
            since = time.monotonic()
        elif time.monotonic() - since > stall_seconds:
            if other == (other := other_progress()):
                raise Stalled(f"made no progress for {stall_seconds:g} s")
            since = time.monotonic()

    return wait_then_kill(tree, seconds, stop, check), tree.log


def wait_then_kill(
    tree: ProcessTree,
    seconds: float,
    stop: threading.Event,
    check: Callable[[], None] = lambda: None,
) -> int | None:
    """Wait for the exit status (None on time-out), calling `check`. Always kills the tree."""
    deadline = time.monotonic() + seconds
    try:
        while (status := tree.wait(0.1)) is None and time.monotonic() < deadline:
            if stop.is_set():
                raise Interrupted
            check()
    finally:
        tree.kill()
    return status


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"
