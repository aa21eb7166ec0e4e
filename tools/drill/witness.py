"""Records what the workloads say that they ran. It owes nothing to the server's books."""

import contextlib
import itertools
import socket
import struct
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from tools.drill.sites import Site

DEADLY = "deadly"
_CREDENTIALS = struct.Struct("3i")


@dataclass
class Ticket:
    """One side of one launch."""

    number: int
    trait: str
    worker: str
    job: int
    began: float
    finished: float | None = None


class Witness:
    """It can hold a workload in its set-up, and kills the worker of a deadly one."""

    def __init__(self, address: Path, site: Site) -> None:
        self.tickets: list[Ticket] = []
        self._site, self._numbers = site, itertools.count(1)
        self._holds: dict[str, threading.Event] = {}
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(address))
        self._listener.listen(64)
        threading.Thread(target=self._listen, daemon=True).start()

    def hold(self, trait: str) -> threading.Event:
        """Until the event is set."""
        return self._holds.setdefault(trait, threading.Event())

    def of(self, trait: str) -> list[Ticket]:
        return [ticket for ticket in self.tickets if ticket.trait == trait]

    def measured(self) -> list[Ticket]:
        """Those that finished beside their other side. One alone is the retry of a crash."""
        finished = [each for each in self.tickets if each.finished]
        return [each for each in finished if any(_together(each, other) for other in finished)]

    def _listen(self) -> None:
        while True:
            caller = self._listener.accept()[0]
            threading.Thread(target=self._attend, args=[caller], daemon=True).start()

    def _attend(self, caller: socket.socket) -> None:
        with caller, caller.makefile() as message, contextlib.suppress(OSError, psutil.Error):
            peer = caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            trait = message.readline().strip()
            if not (worker := self._site.worker_above(_CREDENTIALS.unpack(peer)[0])):
                return
            job = self._site.latest_job(worker)
            ticket = Ticket(next(self._numbers), trait, worker, job, time.time())
            self.tickets.append(ticket)
            if trait == DEADLY:
                self._site.kill(worker)
            if trait in self._holds:
                self._holds[trait].wait()
            caller.sendall(b"%d\n" % ticket.number)
            if message.readline():
                ticket.finished = time.time()


def _together(one: Ticket, other: Ticket) -> bool:
    alike = one is not other and (one.worker, one.job) == (other.worker, other.job)
    return alike and one.began < (other.finished or 0) and other.began < (one.finished or 0)
