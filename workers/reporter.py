"""Keeps a job's lease alive, and delivers its results as they come."""

import logging
import threading
import time
from typing import Literal, Self

from benchmarks.measuring.runner import Runner
from benchmarks.messages import JobRequest, MeasureRequest, Report
from benchmarks.records.evidence import Evidence
from benchmarks.records.explanation import Explanation
from workers.client import Incompatible, Server, ServerRefused, Unreachable
from workers.job_log import JobLog
from workers.spool import Spool, SpooledReport

log = logging.getLogger(__name__)
_BEATS_A_LEASE = 12


class Reporter:
    """A Reporter sends one job's reports, and sets `stop` when the job should end here."""

    def __init__(
        self, server: Server, spool: Spool, request: JobRequest, quitting: threading.Event
    ) -> None:
        self._spool = spool
        self._server, self._request, self._quitting = server, request, quitting
        known = request.known.values() if isinstance(request, MeasureRequest) else []
        self._delivered = {launch.id for each in known for launch in each.launches}
        self._latest = Report(lease=request.lease)
        self._spooled = SpooledReport(spool.folder, request.job, self._latest)
        self.beat_seconds = request.lease_seconds / _BEATS_A_LEASE
        self._unsent = False
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, daemon=True)
        self.stop = threading.Event()
        self._lease_lost = False
        self.journal = JobLog()
        self._delivered_journal = ""

    def __enter__(self) -> Self:
        self._save()  # so that a restarted worker can tell of its death at once
        self._heartbeat.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._heartbeat.join()

    def announce(self, activity: str, segment: str = "") -> None:
        self.journal.note(activity)
        with self._lock:
            self._latest.activity, self._latest.segment = activity, segment
        self._send()

    def describe(self, **fields: object) -> None:
        """Set fields that every report from now on repeats."""
        with self._lock:
            self._latest = self._latest.model_copy(update=fields)

    def record(self, runner: Runner) -> None:
        """Report the runner's evidence. Called between timed turns, so that it disturbs none."""
        with self._lock:
            self._latest.evidence = {
                case: evidence.model_copy(update={"launches": list(evidence.launches)})
                for case, evidence in runner.evidence.items()
            }
            self._latest.imported = dict(runner.imported)
            self._latest.phases, self._latest.spent_seconds = runner.phases, runner.spent_seconds
            self._unsent = True
            self._save()
        self._send()

    def explain(self, case: str, explanation: Explanation) -> None:
        with self._lock:
            self._latest.explanations[case] = explanation
            self._unsent = True
            self._save()
        self._send()

    def finish(
        self,
        state: Literal["done", "waiting", "released", "failed"],
        why: str = "",
        log: str = "",
        **fields: object,
    ) -> None:
        self.describe(**fields)
        with self._lock:
            self.journal.note(f"{state}: {why}" if why else state)  # no heartbeat says it first
            self._latest.state, self._latest.activity, self._latest.log = state, why, log
            self._unsent = True
            self._save()
        if self._send():
            self._spooled.discard()
        else:
            self._spool.keep(self._spooled)

    def _save(self) -> None:
        self._spooled.save(self._report(full=True, journal=self.journal.text))

    def _beat(self) -> None:
        due = time.monotonic() + self.beat_seconds
        while not self._closed.wait(min(0.25, max(0, due - time.monotonic()))):
            if self._quitting.is_set():
                self.stop.set()
            if self._latest.state != "running":
                return
            if time.monotonic() >= due:
                due = time.monotonic() + self.beat_seconds
                self._send()

    def _report(self, *, full: bool, journal: str) -> Report:
        return self._latest.model_copy(
            update={
                "evidence": self._undelivered() if full else {},
                "explanations": dict(self._latest.explanations) if full else {},
                "versions": self._latest.versions if full else {},
                "journal": journal,
            }
        )

    def _send(self) -> bool:
        """Send the latest report. Returns False if that failed, and is worth trying again."""
        with self._lock:
            if self._lease_lost or (self._latest.state != "running" and not self._unsent):
                return True
            journal = self.journal.text
            is_news = journal != self._delivered_journal or self._latest.state != "running"
            report = self._report(full=self._unsent, journal=journal if is_news else "")
            try:
                receipt = self._server.report(self._request.job, report)
            except (Unreachable, Incompatible) as error:
                log.warning("job %s: %s", self._request.job, error)
                return False
            except ServerRefused as refusal:
                log.warning(
                    "job %s stops, and its report is dropped: %s", self._request.job, refusal
                )
                self._lease_lost = True
                self.stop.set()
                return True
            sent = report.evidence.values()
            self._delivered |= {launch.id for each in sent for launch in each.launches}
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
