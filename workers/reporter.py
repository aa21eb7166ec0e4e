"""Keeps a job's lease alive, and delivers its results as they come."""

import logging
import threading
import time
from typing import Literal, Self

from benchmarks.evidence import Evidence
from benchmarks.explaining.records import Explanation
from benchmarks.measuring.runner import Runner
from benchmarks.messages import HEARTBEAT_SECONDS, Errand, Order, Report
from workers.client import Refused, Server, Unreachable
from workers.journal import Journal

log = logging.getLogger(__name__)
_DELIVERY_SECONDS = 15 * 60


class Reporter:
    """Sets `stop` when the job is no longer wanted here."""

    def __init__(self, server: Server, order: Errand, quitting: threading.Event) -> None:
        self._server, self._order, self._quitting = server, order, quitting
        known = order.known.values() if isinstance(order, Order) else []
        self._delivered = {launch.id for each in known for launch in each.launches}
        self._latest = Report(lease=order.lease)
        self._unsent = False
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self.stop = threading.Event()
        self._lease_lost = False
        self.journal = Journal()
        self._delivered_journal = ""

    def __enter__(self) -> Self:
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._heart.join()

    def announce(self, activity: str, segment: str = "") -> None:
        self.journal.note(activity)
        with self._lock:
            self._latest.activity, self._latest.segment = activity, segment
        self._send()

    def record(self, runner: Runner) -> None:
        """Called between timed turns, so that the server's work disturbs none on this machine."""
        with self._lock:
            self._latest.evidence = {
                case: evidence.model_copy(update={"launches": list(evidence.launches)})
                for case, evidence in runner.evidence.items()
            }
            self._latest.imported = dict(runner.imported)
            self._latest.phases, self._latest.spent_seconds = runner.phases, runner.spent_seconds
            self._unsent = True
        self._send()

    def explain(self, case: str, explanation: Explanation) -> None:
        with self._lock:
            self._latest.explanations[case] = explanation
            self._unsent = True
        self._send()

    def finish(
        self, state: Literal["done", "waiting", "released", "failed"], why: str = "", log: str = ""
    ) -> None:
        self.journal.note(f"{state}: {why}" if why else state)
        with self._lock:
            self._latest.state, self._latest.activity, self._latest.log = state, why, log
            self._unsent = True
        deadline = time.monotonic() + _DELIVERY_SECONDS
        while not self._send() and time.monotonic() < deadline:
            if self._quitting.wait(HEARTBEAT_SECONDS):
                return

    def _beat(self) -> None:
        last = time.monotonic()
        while not self._closed.wait(0.25):
            if self._quitting.is_set():
                self.stop.set()
            if time.monotonic() - last > HEARTBEAT_SECONDS:
                self._send()
                last = time.monotonic()

    def _send(self) -> bool:
        """False if it is worth trying again."""
        with self._lock:
            if self._lease_lost or (self._latest.state != "running" and not self._unsent):
                return True
            evidence = self._undelivered() if self._unsent else {}
            journal = self.journal.text
            is_news = journal != self._delivered_journal or self._latest.state != "running"
            report = self._latest.model_copy(
                update={
                    "evidence": evidence,
                    "explanations": self._latest.explanations if self._unsent else {},
                    "journal": journal if is_news else "",
                }
            )
            try:
                receipt = self._server.report(self._order.job, report)
            except Unreachable as error:
                log.warning("job %s: %s", self._order.job, error)
                return False
            except Refused as refusal:
                log.info("job %s stops: %s", self._order.job, refusal)
                self._lease_lost = True
                self.stop.set()
                return True
            self._delivered |= {launch.id for each in evidence.values() for launch in each.launches}
            self._unsent, self._delivered_journal = False, journal
            if receipt.give_way:
                self.stop.set()
            return True

    def _undelivered(self) -> dict[str, Evidence]:
        return {
            case: evidence.model_copy(
                update={"launches": [x for x in evidence.launches if x.id not in self._delivered]}
            )
            for case, evidence in self._latest.evidence.items()
        }
