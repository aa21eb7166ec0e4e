"""Decides when to claim a job, and runs each in a thread of its own."""

import contextlib
import logging
import queue
import threading
import time

from benchmarks.git import GitError
from benchmarks.messages import DocsRequest, Hello, MeasureRequest
from benchmarks.processes.folders import why_unwritable
from workers.client import Incompatible, ServerRefused, Unreachable
from workers.context import WorkerContext
from workers.host_lock import HostLock
from workers.job import run_job
from workers.slots import Reservation, Slots
from workers.sources import tidy_up

log = logging.getLogger(__name__)
_LONGEST_SILENCE_SECONDS = 20  # between two hellos, and between two claims of an idle worker
_RETRY_SECONDS = 2
_TIDY_SECONDS = 3600
_ONCE_PATIENCE_SECONDS = 60
_UNDELIVERED = "it has reports to deliver first"


class Dispatcher:
    """A Dispatcher is the worker's main loop. It raises Incompatible once its jobs have stopped."""

    def __init__(
        self,
        context: WorkerContext,
        slots: Slots,
        lock: HostLock,
        hello: Hello,
        lease_seconds: float,
    ) -> None:
        self._context, self._slots, self._lock = context, slots, lock
        self._hello, self._lease_seconds = hello, lease_seconds
        self._jobs: set[threading.Thread] = set()
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()  # safe in a signal handler
        self._found_nothing = threading.Event()
        self._incompatible: Incompatible | None = None
        self._tidy_at = 0.0
        self._last_trouble = ""

    def stop(self, *, hand_back: bool) -> None:
        self._context.draining.set()
        if hand_back:
            self._context.quitting.set()
        self._wakeups.put(None)

    def wake(self) -> None:
        """Trigger a claim and block until one finds nothing, leaving messages to idle workers."""
        self._found_nothing.clear()
        self._wakeups.put(None)
        self._found_nothing.wait()

    def serve(self) -> None:
        self._begin()
        while not self._context.draining.is_set():
            self._wait(self._try_to_claim())
        self._end()

    def serve_once(self) -> bool:
        """Run at most one job. False if the server could not be asked, or still lacks a report."""
        self._begin()
        self._try_to_claim()
        asked = not self._last_trouble
        if asked and not self._jobs and not self._hello.held_by:
            log.info("no job is waiting")
        self._await_jobs()
        deadline = time.monotonic() + _ONCE_PATIENCE_SECONDS
        while not self._deliver() and time.monotonic() < deadline:
            if self._context.draining.is_set():
                break
            self._wait(_RETRY_SECONDS)
        self._end()
        return asked and not self._context.spool

    @property
    def _silence_seconds(self) -> float:
        return min(_LONGEST_SILENCE_SECONDS, self._lease_seconds / 3)

    def _begin(self) -> None:
        self._context.spool.recover()
        threading.Thread(target=self._stay_present, daemon=True).start()

    def _end(self) -> None:
        if jobs := len(self._jobs):
            verb = "handing back" if self._context.quitting.is_set() else "finishing"
            log.info("stopping, after %s %s job(s)", verb, jobs)
        self._await_jobs()
        context = self._context
        while not self._deliver() and not context.spool.persist() and not context.quitting.is_set():
            self._wait(_RETRY_SECONDS)
        if context.spool:
            log.warning("reports are left in %s for the next start", context.spool.folder)
        if self._incompatible:
            raise self._incompatible
        self._hello = self._hello.model_copy(update={"is_leaving": True})
        if not self._last_trouble:  # or the server is away, and would only delay the exit
            self._say_hello()

    def _await_jobs(self) -> None:
        while self._jobs:
            self._wait(_RETRY_SECONDS)
            self._deliver()
        self._lock.release()

    def _wait(self, seconds: float) -> None:
        with contextlib.suppress(queue.Empty):
            self._wakeups.get(timeout=seconds)

    def _try_to_claim(self) -> float:
        """Claims at most one job. Returns how long to wait before the next turn."""
        if not self._jobs:
            self._lock.release()
            self._tidy()
        retry = min(_RETRY_SECONDS, self._silence_seconds)
        if not self._deliver():
            self._hold(_UNDELIVERED)
            return retry
        if not self._slots.has_room() or self._lock.is_overdue:
            return retry
        try:
            self._hold(self._obstacle())
            if self._hello.held_by or self._context.draining.is_set():
                return retry
            request = self._context.server.claim(self._hello)
            self._last_trouble = ""
            if request:
                self._start(request)
                return 0
            self._found_nothing.set()
            return self._silence_seconds
        except (Unreachable, ServerRefused, Incompatible, OSError) as error:
            self._note(error)
            return retry if isinstance(error, Unreachable) else self._silence_seconds
        finally:
            if not self._jobs:
                self._lock.release()

    def _obstacle(self) -> str:
        """Why the worker cannot claim now, or "". Acquires the host lock along the way."""
        if why := why_unwritable(self._context.home):
            return f"it cannot write to its disk ({why})"
        if not self._lock.acquire():
            return "another program holds the host lock"
        return "" if self._slots.has_idle_gpu() else "other programs use the GPU"

    def _hold(self, why: str) -> None:
        if why != self._hello.held_by:
            log.info("not claiming: %s", why) if why else log.info("claiming again")
            self._hello = self._hello.model_copy(update={"held_by": why})
            self._say_hello()

    def _start(self, request: MeasureRequest | DocsRequest) -> None:
        job = threading.Thread(target=self._work, args=(request, self._slots.reserve(request)))
        self._jobs.add(job)
        job.start()

    def _work(self, request: MeasureRequest | DocsRequest, reservation: Reservation) -> None:
        try:
            run_job(request, self._context, reservation)
        finally:
            self._jobs.discard(threading.current_thread())
            self._wakeups.put(None)

    def _deliver(self) -> bool:
        try:
            self._context.spool.deliver(self._context.server)
        except (Unreachable, Incompatible) as error:
            self._note(error)
            self._context.spool.persist()
            return False
        return True

    def _tidy(self) -> None:
        """Clean up the disk, at most hourly. Called between jobs, where it disturbs no timing."""
        if time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + _TIDY_SECONDS
            try:
                tidy_up()
            except (OSError, GitError) as error:
                log.warning("could not tidy up: %s", error)

    def _stay_present(self) -> None:
        while not self._context.quitting.is_set():
            time.sleep(self._silence_seconds)
            self._say_hello()

    def _say_hello(self) -> None:
        try:
            self._lease_seconds = self._context.server.hello(self._hello).lease_seconds
        except (Unreachable, ServerRefused, Incompatible) as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        if str(error) != self._last_trouble:
            log.warning("%s", error)
        self._last_trouble = str(error)
        if isinstance(error, Incompatible) and not self._incompatible:
            self._incompatible = error
            self.stop(hand_back=True)
