"""Reports on disk, from before they are sent until the server has them."""

import logging
import os
from collections import deque
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from benchmarks.messages import PROTOCOL, Report
from benchmarks.processes.folders import LockedFolder
from benchmarks.records.evidence import Record
from workers.client import Server, ServerRefused

log = logging.getLogger(__name__)
_FILE = "report.json"


class _Saved(Record):
    format: Literal[1] = 1
    job: int
    report: Report


class SpooledReport:
    """A SpooledReport is one attempt's latest report, on disk and, for a full disk, in memory."""

    def __init__(
        self, spool: Path, job: int, report: Report, folder: LockedFolder | None = None
    ) -> None:
        self.job, self.report = job, report
        self._spool, self._folder = spool, folder
        self.on_disk = folder is not None

    def save(self, report: Report) -> None:
        self.report, self.on_disk = report, False
        try:
            self._folder = self._folder or LockedFolder.create(self._spool)
            saved = _Saved(job=self.job, report=report).model_dump_json()
            _replace(self._folder.path / _FILE, saved.encode())
            self.on_disk = True
        except OSError as error:
            log.warning("job %s: cannot spool its report: %s", self.job, error)

    def discard(self) -> None:
        if self._folder:
            self._folder.remove()


class Spool:
    """A Spool holds the final reports that the server has yet to receive."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._waiting: deque[SpooledReport] = deque()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def keep(self, spooled: SpooledReport) -> None:
        self._waiting.append(spooled)

    def recover(self) -> None:
        """Load the reports that an earlier process of this worker left undelivered."""
        for folder in LockedFolder.abandoned(self.folder):
            try:
                saved = _Saved.model_validate_json((folder.path / _FILE).read_bytes())
            except FileNotFoundError:
                folder.remove()
                continue
            except (OSError, ValidationError):
                log.error("%s is damaged or of another format, and stays unsent", folder.path)
                folder.release()
                continue
            report = saved.report
            report.protocol = PROTOCOL
            if report.state == "running":  # not "released", or it could kill workers for ever
                report.state, report.activity = "failed", "the worker died during the job"
            self.keep(SpooledReport(self.folder, saved.job, report, folder))

    def deliver(self, server: Server) -> None:
        """Send the waiting reports. Raises Unreachable, and keeps those not yet sent."""
        while self._waiting:
            spooled = self._waiting[0]
            try:
                server.report(spooled.job, spooled.report)
                log.info("job %s: its report was delivered from the spool", spooled.job)
            except ServerRefused as refusal:
                log.warning("job %s: its spooled report is dropped: %s", spooled.job, refusal)
            self._waiting.popleft().discard()

    def persist(self) -> bool:
        """Try again to write what is only in memory. True if the worker could end without loss."""
        for spooled in (waiting := list(self._waiting)):
            if not spooled.on_disk:
                spooled.save(spooled.report)
        return all(spooled.on_disk for spooled in waiting)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
