"""What all jobs of one worker share."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.evidence import Testbed
from benchmarks.messages import Errand
from benchmarks.processes.cell import Limits, Terms, total_memory_bytes
from workers.client import Server
from workers.settings import Settings
from workers.spool import Spool

_USABLE_MEMORY = 0.9


@dataclass(frozen=True)
class Station:
    server: Server
    testbed: Testbed
    settings: Settings
    home: Path
    spool: Spool
    draining: threading.Event = field(default_factory=threading.Event)  # claim no more
    quitting: threading.Event = field(default_factory=threading.Event)  # and hand jobs back

    def terms(self, order: Errand, share: float) -> Terms:
        """For a job that has this share of the machine."""
        memory = self.settings.memory_bytes or int(total_memory_bytes() * _USABLE_MEMORY * share)
        return Terms(
            environment=order.environment,
            mounts=[Path(mount) for mount in order.mounts],
            sandbox=self.settings.sandbox,
            limits=Limits(memory, self.settings.disk_bytes),
            home=self.home,
        )
