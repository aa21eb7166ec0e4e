"""Shares a machine among jobs. A slot is one GPU and its own cores."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accelerators.interface import Gpu
from benchmarks.messages import DocsRequest, MeasureRequest
from benchmarks.processes.process_tree import Interrupted

_FOREIGN_PATIENCE_SECONDS = 600


@dataclass(frozen=True, eq=False)
class _Slot:
    gpus: Sequence[Gpu]
    cores: Sequence[int]

    def is_idle(self) -> bool:
        return all(gpu.is_idle() for gpu in self.gpus)


class Slots:
    """Slots splits a machine into equal parts, so that it does not matter which a job gets.

    Where they cannot be, with mixed GPUs or too few cores, the machine is one slot.
    """

    def __init__(self, gpus: Sequence[Gpu], cores: Collection[int], usable: int = 0) -> None:
        """`usable` is how many of the cores a CPU quota pays for; by default, all."""
        self._cores = sorted(cores, key=_place)
        self._all = [_Slot(gpus, self._cores)]
        usable = usable or len(cores)
        if 1 < len(gpus) <= usable and len({gpu.name for gpu in gpus}) == 1:
            shares = _share_out(self._cores, gpus, usable // len(gpus))
            self._all = [_Slot([gpu], share) for gpu, share in zip(gpus, shares, strict=True)]
        self._lock = threading.Lock()
        self._taken: dict[Reservation, list[_Slot]] = {}  # none while it waits

    def __len__(self) -> int:
        return len(self._all)

    def has_room(self) -> bool:
        """Whether a slot is free and no job waits for slots, which smaller ones would starve."""
        with self._lock:
            return all(self._taken.values()) and bool(self._free())

    def has_idle_gpu(self) -> bool:
        with self._lock:
            return any(slot.is_idle() for slot in self._free())

    def reserve(self, request: MeasureRequest | DocsRequest) -> "Reservation":
        on_gpu = isinstance(request, MeasureRequest) and request.plan.device != "cpu"
        reservation = Reservation(self, self._wanted_by(request), on_gpu)
        with self._lock:
            self._taken[reservation] = []
        self._try_to_assign(reservation)
        return reservation

    def _wanted_by(self, request: MeasureRequest | DocsRequest) -> int:
        if isinstance(request, DocsRequest):
            return 1
        plan = request.plan
        if plan.device == "cpu":  # its testbed is all of the cores
            return len(self)
        loaders = [case.params["num_workers"] for case in plan.cases if case.kind == "loading"]
        cores = (plan.threads or 1) * max([plan.world_size, *loaders])
        return min(len(self), max(plan.world_size, math.ceil(cores / len(self._all[0].cores))))

    def _free(self) -> list[_Slot]:
        taken = {slot for slots in self._taken.values() for slot in slots}
        return [slot for slot in self._all if slot not in taken]

    def _try_to_assign(self, reservation: "Reservation") -> bool:
        with self._lock:
            if not self._taken[reservation]:
                usable = [slot for slot in self._free() if not reservation.on_gpu or slot.is_idle()]
                if len(usable) < reservation.wanted:
                    return False
                assigned = self._taken[reservation] = usable[: reservation.wanted]
                reservation.gpus = [
                    gpu for slot in assigned for gpu in slot.gpus if reservation.on_gpu
                ]
                cores = [core for slot in assigned for core in slot.cores]
                reservation.cores = self._cores if len(assigned) == len(self) else cores
            return True

    def _waits_for_other_programs(self, reservation: "Reservation") -> bool:
        with self._lock:
            return len(self._free()) >= reservation.wanted

    def _cancel(self, reservation: "Reservation") -> None:
        with self._lock:
            self._taken.pop(reservation, None)


class Reservation:
    """A Reservation is one job's claim on slots. `gpus` and `cores` are set once granted."""

    def __init__(self, slots: Slots, wanted: int, on_gpu: bool) -> None:
        self._slots, self.wanted, self.on_gpu = slots, wanted, on_gpu
        self.share = wanted / len(slots)  # of the machine
        self.gpus: Sequence[Gpu] = ()
        self.cores: Sequence[int] = ()

    @contextlib.contextmanager
    def occupy(
        self, stop: threading.Event, draining: threading.Event, announce: Callable[[str], None]
    ) -> Iterator[None]:
        """Wait for the slots, and keep this thread and all that it starts on their cores."""
        slots = self._slots
        if not slots._try_to_assign(self):
            announce(f"waiting for {self.wanted} of this machine's {len(slots)} slots")
        since = time.monotonic()
        while not slots._try_to_assign(self):
            if not slots._waits_for_other_programs(self):
                since = time.monotonic()
            overdue = time.monotonic() - since > _FOREIGN_PATIENCE_SECONDS
            if stop.wait(0.25) or draining.is_set() or overdue:
                raise Interrupted
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, self.cores)
        try:
            yield
        finally:
            os.sched_setaffinity(0, before)

    def cancel(self) -> None:
        self._slots._cancel(self)


def _share_out(cores: Sequence[int], gpus: Sequence[Gpu], most: int) -> list[Sequence[int]]:
    """Equal shares, each on its GPU's NUMA node, unless that would leave most cores unused."""
    nodes = [gpu.near_cores for gpu in gpus]
    for each in range(most, (most - 1) // 2, -1):
        free, shares = list(cores), list[Sequence[int]]()
        for node in nodes:
            shares.append([core for core in free if core in node][:each])
            free = [core for core in free if core not in shares[-1]]
        if all(len(share) == each for share in shares):
            return shares
    return [cores[index * most : (index + 1) * most] for index in range(len(gpus))]


def _place(core: int) -> tuple[int, ...]:
    """A sort key that groups the threads of one physical core, and the cores of one socket."""
    topology = Path(f"/sys/devices/system/cpu/cpu{core}/topology")
    try:
        numbers = [(topology / name).read_text() for name in ("physical_package_id", "core_id")]
        return (*map(int, numbers), core)
    except (OSError, ValueError):
        return (0, core, core)
