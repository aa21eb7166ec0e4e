"""What all jobs of one worker share."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.messages import JobRequest
from benchmarks.processes.process_group import Isolation, ResourceLimits, total_memory_bytes
from benchmarks.records.evidence import Hardware
from workers.client import Server
from workers.settings import Settings
from workers.spool import Spool

_USABLE_MEMORY = 0.9


@dataclass(frozen=True)
class WorkerContext:
    """A WorkerContext is the server, hardware, settings and spool that a worker's jobs share."""

    server: Server
    testbed: Hardware
    settings: Settings
    home: Path
    spool: Spool
    draining: threading.Event = field(default_factory=threading.Event)  # claim no more
    quitting: threading.Event = field(default_factory=threading.Event)  # and hand jobs back

    def isolation(self, request: JobRequest, share: float) -> Isolation:
        """The isolation of a job that has this share of the machine."""
        memory = self.settings.memory_bytes or int(total_memory_bytes() * _USABLE_MEMORY * share)
        return Isolation(
            environment=request.environment,
            mounts=[Path(mount) for mount in request.mounts],
            sandbox=self.settings.sandbox,
            limits=ResourceLimits(memory, self.settings.disk_bytes),
            home=self.home,
        )
