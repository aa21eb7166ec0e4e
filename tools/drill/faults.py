"""What the drill does to an installation. A fault returns once it has struck and is lifted."""

import contextlib
import itertools
import json
import random
import resource
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import redis
from django.conf import settings

from tools.drill import books
from tools.drill.people import People
from tools.drill.sites import Site
from tools.drill.waiting import DrillFailed, wait_until
from tools.drill.witness import DEADLY, Ticket, Witness
from tools.throwaway import PostgreSQL, Redis

Fault = Callable[[], None]


@dataclass
class Faults:
    site: Site
    people: People
    witness: Witness
    draws: random.Random
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def kill_worker(self) -> None:
        with self._job_under_way() as (ticket, _):
            self.site.kill(ticket.worker)

    def kill(self, name: str) -> None:
        with self.site.down(name):
            time.sleep(self.draws.uniform(0, 2))
        self.site.process(name)
        wait_until("the web server is back", self.site.answers)

    def restart(self, server: PostgreSQL | Redis) -> None:
        server.stop(immediate=True)
        time.sleep(self.draws.uniform(0.5, 2))
        server.start()

    def empty(self, broker: Redis) -> None:
        with redis.Redis.from_url(broker.url) as client:
            client.flushall()

    def fill_disk(self) -> None:
        with self._job_under_way() as (ticket, go_on):
            worker, seen = self.site.process(ticket.worker), len(self.site.log(ticket.worker))
            before = worker.rlimit(resource.RLIMIT_FSIZE)
            worker.rlimit(resource.RLIMIT_FSIZE, (0, before[1]))
            go_on.set()
            try:
                self._await_line(ticket.worker, "it cannot write to its disk", seen)
            finally:
                worker.rlimit(resource.RLIMIT_FSIZE, before)

    def freeze_worker(self) -> None:
        """Past its lease. What it then reports must be refused."""
        with self._job_under_way() as (ticket, go_on):
            worker, seen = self.site.process(ticket.worker), len(self.site.log(ticket.worker))
            self.site.note_blow(ticket.worker)
            worker.suspend()
            try:
                wait_until(
                    "another worker has the frozen one's job",
                    lambda: any(t.worker != ticket.worker for t in self.witness.of(ticket.trait)),
                )
            finally:
                go_on.set()
                worker.resume()
        self._await_line(ticket.worker, f"job {ticket.job} stops, and its report is dropped", seen)
        if ticket.number in books.read().tickets:
            raise DrillFailed(f"job {ticket.job}: a superseded attempt's launch was stored")

    def outlast_lease(self) -> None:
        """The web server is away for longer than a lease, and a job ends meanwhile."""
        with self._job_under_way() as (ticket, go_on), self.site.down("web"):
            back_at = time.monotonic() + 1.2 * settings.PACELINE_LEASE_SECONDS
            wait_until("the web server is gone", lambda: not self.site.answers())
            go_on.set()
            wait_until("the last report is in the spool", lambda: self._is_spooled(ticket))
            time.sleep(max(0, back_at - time.monotonic()))
            measured = self.witness.of(ticket.trait)
        self._await_line(
            ticket.worker, f"job {ticket.job}: its report was delivered from the spool"
        )
        stored = books.read()
        if not {each.number for each in measured if each.finished} <= set(stored.tickets):
            raise DrillFailed(f"job {ticket.job}: launches from the spool are missing")
        if stored.jobs[ticket.job].state != "done" or self.witness.of(ticket.trait) != measured:
            raise DrillFailed(f"job {ticket.job} is measured again after the server's return")

    def open_deadly_pull(self) -> None:
        """Its later tries fall among the other faults. The audit sees to its end."""
        self.people.open_bystander(DEADLY)
        wait_until("the deadly job has killed a worker", lambda: self.witness.of(DEADLY))

    @contextlib.contextmanager
    def _job_under_way(self) -> Iterator[tuple[Ticket, threading.Event]]:
        """A job of its own, which waits in its first launch until the event is set."""
        trait = f"bystander {next(self._numbers)}"
        go_on = self.witness.hold(trait)
        self.people.open_bystander(trait)
        try:
            yield wait_until(f"{trait} is measured", lambda: self.witness.of(trait))[0], go_on
        finally:
            go_on.set()

    def _await_line(self, worker: str, line: str, seen: int = 0) -> None:
        wait_until(f"{worker} says {line!r}", lambda: line in self.site.log(worker)[seen:], 60)

    def _is_spooled(self, ticket: Ticket) -> bool:
        for path in (self.site.folder / ticket.worker).glob("spool/*/*/report.json"):
            saved = json.loads(path.read_bytes())
            if (saved["job"], saved["report"]["state"]) == (ticket.job, "done"):
                return True
        return False
