"""One side's processes during a launch, a process a rank, and the requests that they answer."""

import contextlib
import json
import select
import signal
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.accelerators.registry import ACCELERATORS, visibility
from benchmarks.config.plans import CasePlan
from benchmarks.config.schema import Framework
from benchmarks.measuring.framework_environment import framework_environment
from benchmarks.measuring.inspection import Inspection
from benchmarks.measuring.resources import JobResources
from benchmarks.measuring.turn import Turn
from benchmarks.measuring.usage import Usage
from benchmarks.processes.process_group import OverLimit, ProcessGroup
from benchmarks.processes.process_tree import Interrupted, ProcessTree, describe_exit
from benchmarks.records.evidence import Failure, FailureKind, Imported, Side

_PACKAGE = Path(__file__).parent.parent
_LONGEST_REPLY = 2 * 2**20
_STACK_DUMP_SECONDS = 0.5
_UNDISTURBED_TURN_SECONDS = 5  # limits are checked between turns, and within longer ones
_POLL_SECONDS = 0.25
_ONE_THREAD_SHARE = 0.98  # of a side's CPU time
_PROTOCOL_SECONDS = 0.001  # reading a request and answering it


@dataclass(frozen=True)
class SideSpec:
    """A SideSpec says how to start one side. With a `folder`, its module must come from there."""

    side: Side
    framework: Framework
    python: str
    folder: Path | None = None
    needs: Sequence[Path] = ()  # what a sandbox must show of the interpreter and the build
    build: Path | None = None  # the top of the tree that holds `folder`


class SideFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class RunningSide:
    """A RunningSide is one side's live processes, paused unless they have a request to answer."""

    def __init__(self, spec: SideSpec, resources: JobResources) -> None:
        self.spec, self.side, self._resources = spec, spec.side, resources
        self._trees: list[ProcessTree] = []
        self._channels: list[socket.socket] = []
        readable = [*spec.needs, _PACKAGE / "child", _PACKAGE / "suites"]
        readable += [Path(resources.images)] if resources.images else []
        self._group = ProcessGroup(
            resources.isolation, readable=readable, gpus=[gpu.device for gpu in resources.gpus]
        )
        self.scratch = self._group.folder
        self._checks_from = 0.0
        self._asked_at = 0.0
        self.steps_done = 0
        self._usage = Usage(self._trees)
        try:
            self._start()
            self.send("load")
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        resources, plan, scratch = self._resources, self._resources.plan, self.scratch
        suite_file = _PACKAGE / "suites" / f"{plan.kind}.py"
        if plan.kind == "file":
            suite_file = scratch / "suite.py"
            suite_file.write_text(plan.source, encoding="utf-8")
        port, accelerator = _free_port(), ACCELERATORS.get(resources.device)
        for rank in range(plan.world_size):
            ours, theirs = socket.socketpair()
            self._channels.append(ours)
            spec = {
                "channel": theirs.fileno(),
                "module": self.spec.framework.import_name,
                "api": self.spec.framework.framework,
                "device": accelerator.device_type if accelerator else "cpu",
                "vision": self.spec.framework.vision,
                "is_built": bool(self.spec.folder),
                "plugins": accelerator.plugins if accelerator else [],
                "collectives": accelerator.collectives if accelerator else "gloo",
                "rank": rank,
                "world_size": plan.world_size,
                "threads": resources.threads,
                "rendezvous": str(scratch / "rendezvous"),
                "suite_file": str(suite_file),
                "built_in": plan.kind != "file",
            }
            command = [self.spec.python, str(_PACKAGE / "child" / "start.py"), json.dumps(spec)]
            with theirs:
                env = self._environment(rank, port)
                self._trees.append(self._group.start(command, env=env, pass_fds=[theirs.fileno()]))

    def _environment(self, rank: int, port: int) -> dict[str, str]:
        resources = self._resources
        defaults = framework_environment(self.spec.framework.framework, resources.device)
        env = {
            name: defaults[name]
            for name in defaults.keys() - resources.isolation.environment.keys()
        }
        env |= {
            "OMP_NUM_THREADS": str(resources.threads),
            "MKL_NUM_THREADS": str(resources.threads),
            "PYTHONFAULTHANDLER": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            # With a shared cache, one side would run what the other compiled.
            "TORCHINDUCTOR_CACHE_DIR": str(self.scratch / "inductor"),
            "TRITON_CACHE_DIR": str(self.scratch / "triton"),
        }
        if resources.plan.kind == "graph":  # its default counts the machine's cores, not the job's
            env["TORCHINDUCTOR_COMPILE_THREADS"] = str(resources.threads)
            env["TMPDIR"] = str(self.scratch)  # for its precompiled headers
        env |= visibility(resources.device, resources.gpus)
        if self.spec.folder:
            env["PYTHONPATH"] = str(self.spec.folder)
        if resources.plan.world_size > 1:
            env |= {
                "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": str(port),
                "WORLD_SIZE": str(resources.plan.world_size),
                "RANK": str(rank),
                "LOCAL_RANK": str(rank),
                "GLOO_SOCKET_IFNAME": "lo",
                "NCCL_SOCKET_IFNAME": "lo",
            }
        return env

    def send(self, action: str, **arguments: Any) -> None:
        line = json.dumps({"do": action, **arguments}).encode() + b"\n"
        self.resume()
        self._checks_from = self._asked_at + (_UNDISTURBED_TURN_SECONDS if action == "turn" else 0)
        for channel in self._channels:
            with contextlib.suppress(OSError):  # `receive` reports the death
                channel.sendall(line)

    def receive(self) -> list[dict[str, Any]]:
        """Every rank's reply to the last request."""
        waiting = dict.fromkeys(self._channels, b"")
        replies = {}
        while waiting:
            if self._resources.stop.is_set():
                raise Interrupted
            if not (readable := select.select(list(waiting), [], [], _POLL_SECONDS)[0]):
                self._keep_waiting()
            for channel in readable:
                rank = self._channels.index(channel)
                waiting[channel] += self._read(rank)
                if waiting[channel].endswith(b"\n") or len(waiting[channel]) > _LONGEST_REPLY:
                    replies[rank] = self._decode(rank, waiting.pop(channel))
        self.pause()
        self._check_limits()
        return [replies[rank] for rank in sorted(replies)]

    def _keep_waiting(self) -> None:
        if self._resources.stop.is_set():
            raise Interrupted
        if time.perf_counter() > self._asked_at + self._resources.timeout_seconds:
            self._log_stacks()
            raise self.failed("hang", f"gave no answer in {self._resources.timeout_seconds:g} s")
        if time.perf_counter() > self._checks_from:
            self._check_limits()

    @staticmethod
    def first_to_answer(sides: Sequence["RunningSide"]) -> "RunningSide":
        owners = {channel: side for side in sides for channel in side._channels}
        while not (readable := select.select(list(owners), [], [], _POLL_SECONDS)[0]):
            for side in sides:
                side._keep_waiting()
        return owners[readable[0]]

    @property
    def is_answering(self) -> bool:
        return bool(select.select(self._channels, [], [], 0)[0])

    def pause(self) -> None:
        for tree in self._trees:
            tree.pause()

    def resume(self) -> None:
        """Resume the processes, and restart the time limit of their request."""
        self._asked_at = time.perf_counter()
        for tree in self._trees:
            tree.resume()

    def check_imported(self) -> Imported:
        """Receive the answer to `start`, and check that the module came from the side's build."""
        imported = Imported.model_validate(self.receive()[0])
        folder, module = self.spec.folder, self.spec.framework.import_name
        if folder and not Path(imported.file).is_relative_to(folder):
            raise self.failed(
                "wrong build",
                f"imported {module} from {imported.file or 'a folder without __init__.py'}, "
                f"not from its own build in {folder}; check `module` and `import_path`",
            )
        return imported

    def send_prepare(self, case: CasePlan, inspection: Inspection) -> None:
        loading = case.kind == "loading"
        params = case.params | {"images": self._resources.images} if loading else case.params
        planted = case.planted if self.side is Side.HEAD else 0.0
        self.steps_done = 0
        # Head and base are observed alike, so that neither's process ends up the slower for it.
        own = Inspection() if self.side is Side.REFERENCE else inspection
        self.send("prepare", params=params, planted=planted, check=own.check, trace=own.trace)

    def send_cold_steps(self, steps: int) -> None:
        self.steps_done += steps
        self.send("cold_steps", steps=steps)

    def bytes_in_use(self) -> int:
        """The memory that all ranks' live objects hold, on the host and on their GPUs."""
        self.send("memory_in_use")
        counts = [reply.get("bytes") for reply in self.receive()]
        return sum(each for each in counts if isinstance(each, int))

    def count_operators(self, also: list[str]) -> Any:
        self.send("count_operators", also=also)
        return self.receive()[0].get("operators")

    def send_turn(self, steps: int, *, concurrent: bool = False) -> None:
        self.steps_done += steps
        self._usage.start()
        self.send("turn", steps=steps, concurrent=concurrent)

    def receive_turn(self) -> Turn:
        replies = self.receive()
        wall, cpu = self._trees[0].paused_at - self._asked_at, self._usage.cpu_seconds()
        reported = [reply.get("seconds") for reply in replies]
        seconds = [each for each in reported if isinstance(each, float) and 0 < each <= wall * 1.01]
        if len(seconds) < len(reported):
            raise self.failed("clock", f"reported {reported!r:.60} s for a turn of {wall:.4f} s")
        thread, wait = (replies[0].get(name) for name in ("thread_seconds", "core_wait_seconds"))
        if not (isinstance(thread, float) and isinstance(wait, float)):
            raise self.failed("crash", "sent an unreadable reply")
        if len(replies) > 1 or thread < _ONE_THREAD_SHARE * cpu[0] - _PROTOCOL_SECONDS:
            return Turn(max(seconds), wall, max(cpu), sum(cpu), None)
        return Turn(seconds[0], wall, cpu[0], cpu[0], wait if 0 <= wait < seconds[0] else 0.0)

    def cpu_seconds(self) -> float:
        """The side's CPU time since its last turn began."""
        return sum(self._usage.cpu_seconds())

    def processes(self) -> list[psutil.Process]:
        return [process for tree in self._trees for process in tree.processes()]

    def resident_bytes(self) -> int:
        return self._usage.resident_bytes()

    def turn(self, steps: int) -> Turn:
        self.send_turn(steps)
        return self.receive_turn()

    def finish(self) -> dict[str, Any]:
        """End the case. Returns fields of `Samples`: the largest rank's peak, and rank 0's rest."""
        self.send("finish", gpu_memory=self._memory_is_on_gpu)
        replies = self.receive()
        peaks = [
            self._peak_bytes(rank, reply.get("peak_bytes")) for rank, reply in enumerate(replies)
        ]
        told = replies[0].keys() & {"losses", "checks", "recorded", "trace"}
        return {"peak_bytes": max(peaks) or None} | {name: replies[0][name] for name in told}

    def send_release(self) -> None:
        self.send("release", gpu_memory=self._memory_is_on_gpu)

    def receive_release(self) -> bool:
        """Whether the side freed the case's memory. If not, that would count in the next peak."""
        return all(reply.get("clean") for reply in self.receive())

    @property
    def _memory_is_on_gpu(self) -> bool:
        return bool(self._resources.gpus) and self._resources.plan.kind != "loading"

    def _peak_bytes(self, rank: int, reported: int | None) -> int:
        tree = self._trees[rank]
        if self._memory_is_on_gpu:
            return reported or self._resources.gpus[rank].bytes_held_by({tree.pid})
        if not reported:
            return 0
        for process in tree.processes():
            if process.pid != tree.pid:
                with contextlib.suppress(psutil.Error):
                    reported += process.memory_full_info().uss
        return reported

    def pin(self, cores: Sequence[int], *, split_by_rank: bool) -> None:
        for rank, tree in enumerate(self._trees):
            share = cores[rank :: len(self._trees)] if split_by_rank else cores
            tree.pin(share or cores)
        self._usage.find_processes()

    def failed(self, kind: FailureKind, message: str) -> SideFailed:
        """Kill the side, and return the error to raise. Raises MachineFault for a full disk."""
        self._group.end_processes()
        try:
            self._resources.isolation.require_room(message)
        finally:
            self.close()
        logs = [tree.log for tree in self._trees]
        if len(logs) > 1:
            logs = [f"--- rank {rank} ---\n{log}" for rank, log in enumerate(logs)]
        return SideFailed(Failure(side=self.side, kind=kind, message=message, log="\n".join(logs)))

    def start_closing(self) -> None:
        self._group.start_closing()

    def close(self) -> None:
        self._group.close()
        for channel in self._channels:
            channel.close()

    def _check_limits(self) -> None:
        try:
            self._group.check_limits()
        except OverLimit as excess:
            raise self.failed("memory" if excess.memory else "crash", str(excess)) from None

    def _log_stacks(self) -> None:
        for tree in self._trees:
            tree.send_signal(signal.SIGUSR1)
        time.sleep(_STACK_DUMP_SECONDS)

    def _read(self, rank: int) -> bytes:
        with contextlib.suppress(OSError):
            if chunk := self._channels[rank].recv(65536):
                return chunk
        status = self._trees[rank].wait(10)
        ending = "closed its connection" if status is None else describe_exit(status)
        if status == -9:
            raise self.failed(
                "memory", f"{self._who(rank)}{ending}, most likely for lack of memory"
            )
        raise self.failed("crash", f"{self._who(rank)}{ending}")

    def _decode(self, rank: int, line: bytes) -> dict[str, Any]:
        try:
            reply = dict(json.loads(line))
        except (ValueError, TypeError):
            raise self.failed("crash", f"{self._who(rank)}sent an unreadable reply") from None
        if "error" not in reply:
            return reply
        detail = " ".join(str(reply.get("detail", "")).split())[:300]
        if reply["error"] == "LossNotFinite":
            raise self.failed("loss", f"{self._who(rank)}computed a bad result: {detail}")
        message = f"{self._who(rank)}raised {reply['error']}: {detail}".removesuffix(": ")
        signs = ("memoryerror", "out of memory", "allocate memory")
        exhausted = any(sign in message.lower() for sign in signs)
        raise self.failed("memory" if exhausted else "crash", message)

    def _who(self, rank: int) -> str:
        return f"(rank {rank}) " if len(self._trees) > 1 else ""


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def close_all(sides: Sequence[RunningSide]) -> None:
    """Close the sides in parallel, as a large process takes a while to exit."""
    for side in sides:
        side.start_closing()
    for side in sides:
        side.close()
