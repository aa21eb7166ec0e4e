"""What server and worker say to each other. Both sides import these, and never each other."""

from typing import Annotated, Literal

from pydantic import Field

from benchmarks.config.plans import SuitePlan
from benchmarks.config.schema import Framework, Subject
from benchmarks.home import broker_url
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import (
    Evidence,
    Failure,
    Hardware,
    Imported,
    Record,
    Side,
    WhenSameCode,
)
from benchmarks.records.explanation import Explanation
from benchmarks.records.reach import ChangedFile

PROTOCOL = 1
# It grows when requests gain a field that a worker must not overlook. Older ones get other jobs.
REVISION = 2
WAKE_TASK = "paceline.wake"
LEASE_SECONDS = 60  # unless the server says otherwise
ANY_POOL = "*"
LEASE_HEADER = "Paceline-Lease"
LARGEST_TRACE_BYTES = 20 * 1024 * 1024  # gzipped
JOURNAL_BYTES = 32 * 1024


def queue_name(pool: str) -> str:
    return "paceline.any-pool" if pool == ANY_POOL else f"paceline.pool.{pool}"


def celery_settings() -> dict[str, object]:
    """Celery's settings. A message only wakes its reader, so it may be lost, late or doubled."""
    url = broker_url()
    local = url.startswith("sqla+")
    # With emulated acks, one that fails in an outage keeps a worker's only prefetch slot for good.
    for_redis = {"socket_timeout": 10, "socket_connect_timeout": 10, "ack_emulation": False}
    return {
        "broker_url": url,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_transport_options": {"connect_args": {"timeout": 30}} if local else for_redis,
        "task_ignore_result": True,
        # No task acks late, so this only spares the log a warning at each outage.
        "worker_cancel_long_running_tasks_on_connection_loss": True,
        "worker_enable_remote_control": False,
        "worker_prefetch_multiplier": 1,
        "worker_redirect_stdouts": False,
    }


class Message(Record):
    protocol: int = PROTOCOL


class Hello(Message):
    """A Hello describes a worker to the server: at start, periodically and with every claim."""

    testbed: Hardware
    sandbox: Annotated[str, Field(max_length=100)] = ""  # its kind; empty for none
    takes_forks: bool = True
    held_by: Annotated[str, Field(max_length=300)] = ""  # what keeps it from claiming
    is_leaving: bool = False
    revision: Annotated[int, Field(ge=1, le=1000)] = 1


class Welcome(Message):
    """The answer to a Hello: the worker's name, its pool and the length of a lease."""

    worker: str
    pool: str
    lease_seconds: float = LEASE_SECONDS


class JobRequest(Message):
    """A JobRequest is a claimed job, as sent to its worker. Every report must carry `lease`."""

    job: int
    lease: str
    lease_seconds: float = LEASE_SECONDS
    project: str
    repository: str
    refs: list[str]  # where to look for the commits
    pull_request: str = ""
    head: str
    base: str | None
    head_scope: str | None  # who may reuse head's build; None means everyone
    base_scope: str | None = None
    subject: Subject
    trusted: bool = True  # false for a stranger's commit
    environment: dict[str, str] = {}  # the pool's
    mounts: list[str] = []  # the pool's
    artifacts: dict[str, int] | None = None  # by commit, if builds come from CI's artifacts
    trial_merges: dict[str, str] = {}  # by commit: what CI built in its place
    submodules: bool = False
    submodule_urls: list[str] = []  # allowed for a stranger's commit, besides those of:
    trusted_commit: str = ""


class DocsRequest(JobRequest):
    """A DocsRequest asks for head's docs, and for base's too if it is named."""

    kind: Literal["docs"] = "docs"
    command: str


class MeasureRequest(JobRequest):
    """A MeasureRequest asks for one suite to be measured."""

    kind: Literal["measure"] = "measure"
    separate_builds: bool = False
    reference: Framework | None
    references: list[Framework] = []  # all of the project's, whose upgrades start no segment
    plan: SuitePlan
    family: int  # the run's case count: so many cases share its allowance of false alarms
    budget: Budget
    timeout_seconds: float
    known: dict[str, Evidence] = {}  # of every segment: only the worker knows its own
    failed_builds: list[Failure] = []  # as the run's other jobs found
    rerun: bool = False
    when_same_code: WhenSameCode = "measure"
    changed: list[ChangedFile] = []
    traces_all: bool = False
    explained: list[str] = []  # cases that need no profile, as the server has one


class Report(Message):
    """A Report is a job's progress and heartbeat: unacknowledged launches, and all else in full.

    `waiting` asks to be retried when CI's build is ready. `released` hands the job back. `journal`
    and `explanations` may be left empty while they have not changed.
    """

    lease: str
    state: Literal["running", "done", "waiting", "released", "failed"] = "running"
    activity: str = ""
    log: str = ""  # of a docs build that failed
    segment: str = ""
    evidence: dict[str, Evidence] = {}
    imported: dict[Side, Imported] = {}
    phases: dict[str, float] = {}
    spent_seconds: float = 0.0
    explanations: dict[str, Explanation] = {}  # by case
    journal: str = ""  # the end of the job's log
    remote_stalled: bool = False  # why it failed: a download made no progress
    awaited: Annotated[str, Field(max_length=64)] = ""  # the commit whose build it is waiting for
    found: Annotated[str, Field(pattern=r"^[0-9a-f]{0,64}$")] = ""  # what that build says it is
    versions: dict[str, str] = {}  # of all in its segment that the server cannot know
    former_segment: Annotated[str, Field(max_length=64)] = ""  # as a first-release worker names it
    gpus: Annotated[int, Field(ge=0, le=1024)] | None = None  # that the job holds


class Download(Message):
    """Where an artifact can be had for the next minute. Empty if it is gone."""

    url: str = ""


class ReportReceipt(Message):
    """The answer to a Report. `give_way` asks an idle-priority job to yield to waiting work."""

    give_way: bool = False
