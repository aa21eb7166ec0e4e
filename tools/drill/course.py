"""One drill: events, faults of the machines and faults of the forge run side by side."""

import contextlib
import itertools
import random
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tools.drill import books
from tools.drill.audit import Audit
from tools.drill.faults import Fault, Faults
from tools.drill.forge import FakeForge
from tools.drill.people import People
from tools.drill.sites import Site
from tools.drill.waiting import DrillFailed, wait_until
from tools.drill.witness import Witness
from tools.throwaway import PostgreSQL, Redis

_WORKERS = 4
_SETTLING_SECONDS = 300
_Lane = list[tuple[str, Fault]]


@dataclass(frozen=True)
class Size:
    events: int
    rounds: int  # of every kind of fault
    seconds: float  # over which the events are spread
    poll_seconds: float
    ci_jobs: int  # for each push


class Drill:
    """Without `servers`, the site is the embedded one."""

    def __init__(
        self, site: Site, servers: tuple[PostgreSQL, Redis] | None, size: Size, seed: int
    ) -> None:
        self._site, self._servers, self._size = site, servers, size
        self._draws, self._began = random.Random(seed), time.monotonic()
        self._address = _made(site.folder / "witness") / "socket"
        self._forge = FakeForge(site.folder / "remote", self._address, seed)
        self._people, self._witness = (
            People(self._forge, seed, size.ci_jobs),
            Witness(self._address, site),
        )
        self._faults = Faults(site, self._people, self._witness, self._draws)
        self._looks = itertools.count()
        self._struck: list[str] = []
        self._failures: list[str] = []

    def run(self) -> dict[str, int]:
        site, workers = self._site, _WORKERS if self._servers else 0
        tokens = books.set_up(self._forge, self._address.parent, self._size.poll_seconds, workers)
        with site.running(tokens):
            self._forge.deliver_to(site.url)
            self._say("all is up")
            forge_lane = threading.Thread(target=self._strike, args=[list(self._forge_faults())])
            sides = [threading.Thread(target=self._act), forge_lane]
            for thread in sides:
                thread.daemon = True
                thread.start()
            self._strike(list(self._machine_faults()))
            for thread in sides:
                thread.join()
            self._say("waiting for Paceline to catch up")
            with contextlib.suppress(DrillFailed):  # the audit names what is missing
                wait_until("all is done", self._is_settled, _SETTLING_SECONDS)
        return self._count(self._audit())

    def _machine_faults(self) -> Iterator[tuple[str, Fault]]:
        faults = self._faults
        kinds: dict[str, Fault] = {
            "kill a worker": faults.kill_worker,
            "kill the web server": partial(faults.kill, "web"),
            "kill the scheduler": partial(faults.kill, "scheduler"),
        }
        if self._servers:
            database, broker = self._servers
            kinds |= {
                "crash PostgreSQL": partial(faults.restart, database),
                "crash Redis": partial(faults.restart, broker),
                "empty Redis": partial(faults.empty, broker),
                "fill a worker's disk": faults.fill_disk,
                "freeze a worker past its lease": faults.freeze_worker,
                "keep the web server away past a lease": faults.outlast_lease,
            }
        else:
            kinds["kill all of `paceline serve`"] = partial(faults.kill, "serve")
        yield "a job that kills its workers", faults.open_deadly_pull
        for _ in range(self._size.rounds):
            yield from self._draws.sample(list(kinds.items()), len(kinds))

    def _forge_faults(self) -> Iterator[tuple[str, Fault]]:
        """The first round's cause Paceline the shortest waits."""
        for later in map(bool, range(self._size.rounds)):
            yield "the forge answers 5xx", partial(self._forge.fail, lose_comments=later)
            yield "the forge limits the rate", self._forge.limit_rate
            yield "the forge times out", partial(self._forge.time_out, writing=later)

    def _act(self) -> None:
        while self._people.events < self._size.events:
            self._people.act()
            time.sleep(self._size.seconds / self._size.events)
        self._people.finish_stories()

    def _strike(self, lane: _Lane) -> None:
        """Spread over the events, unless the faults take longer."""
        start = time.monotonic()
        for place, (name, fault) in enumerate(lane):
            time.sleep(max(0, start + self._size.seconds * place / len(lane) - time.monotonic()))
            try:
                fault()
            except Exception as error:
                self._failures.append(f"{name}: {error!r}")
                self._say(f"FAILED {self._failures[-1]}")
            else:
                self._struck.append(name)
                self._say(f"{name} ({self._people.events} events so far)")

    def _audit(self) -> Audit:
        return Audit(self._forge, self._people, self._witness, self._site, books.read())

    def _is_settled(self) -> bool:
        time.sleep(1)
        owed = list(self._audit().outstanding())
        if owed and next(self._looks) % 15 == 0:
            self._say(f"{len(owed)} things are owed, such as: {owed[-1]}")
        return not owed

    def _count(self, audit: Audit) -> dict[str, int]:
        findings = {
            "lost": list(audit.lost()),
            "doubled": list(audit.doubled()),
            "wrong_merges": self._people.wrong_merges,
            "orphans": self._site.orphans,
            "other_failures": [*self._failures, *audit.other_failures()],
        }
        for kind, lines in findings.items():
            for line in lines:
                self._say(f"{kind}: {line}")
        self._say(f"webhooks: {dict(self._forge.webhooks)}")
        pulls = self._forge.world.pulls.values()
        return {
            "events": self._people.events,
            "faults": len(self._struck),
            **{kind: len(lines) for kind, lines in findings.items()},
            **self._people.interventions,
            "pull_requests": len(pulls),
            "merged": sum(bool(pull.merged) for pull in pulls),
            "runs": len(audit.books.jobs),
            "samples_stored": len(audit.books.tickets),
            "samples_discarded": len(audit.unstored()),
            "seconds": round(time.monotonic() - self._began),
        }

    def _say(self, news: str) -> None:
        print(f"{time.monotonic() - self._began:5.0f} s  {news}", file=sys.stderr, flush=True)


def _made(folder: Path) -> Path:
    folder.mkdir()
    return folder
