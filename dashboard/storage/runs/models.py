"""Models of runs, jobs, workers and testbeds."""

import re
import secrets
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from benchmarks.config.plans import SuitePlan, count_run_cases
from benchmarks.config.schema import Config
from benchmarks.digest import digest
from benchmarks.messages import REVISION
from benchmarks.records import evidence
from benchmarks.records.budget import REACHING_WEIGHT
from benchmarks.records.reach import ChangedFile
from benchmarks.records.verdict import Judgement, rank_of
from dashboard.storage.pairing import Pairing
from dashboard.storage.projects.models import Configuration, Project, PullRequest, hash_token
from dashboard.storage.sql import find

BAD_VERDICTS = ("slower", "broken")


class Testbed(models.Model):
    """A Testbed is a kind of worker hardware, or only the name that an upload gave its device."""

    fingerprint = models.CharField(max_length=32, unique=True)
    facts = models.JSONField()

    def __str__(self) -> str:
        return self.facts.get("name") or self.hardware.label

    def get_absolute_url(self) -> str:
        return reverse("testbed", args=[self.pk])

    @property
    def hardware(self) -> evidence.Hardware:
        return evidence.Hardware.model_validate(self.facts)

    @classmethod
    def of(cls, hardware: evidence.Hardware) -> "Testbed":
        facts = hardware.model_dump(include={"device", "cpu", "cores", "gpu", "gpus"})
        testbed = cls._with(digest(facts), facts)
        if "name" in testbed.facts:  # an export has brought it, and knew no more than that
            testbed.facts = facts
            testbed.save(update_fields=["facts"])
        return testbed

    @classmethod
    def named(cls, name: str, variant: str = "") -> "Testbed":
        return cls._with(cls.fingerprint_of_name(name, variant), {"name": name})

    @classmethod
    def uploaded(cls, name: str, fingerprint: str) -> "Testbed":
        """An export's testbed keeps its fingerprint, so that new results continue its series."""
        if re.fullmatch("[0-9a-f]{24,32}", fingerprint) and not cls.with_fingerprint(fingerprint):
            return cls._with(fingerprint, {"name": name})
        return cls.named(name, fingerprint)

    @staticmethod
    def fingerprint_of_name(name: str, variant: str) -> str:
        return digest("named", name, variant)

    @classmethod
    def with_fingerprint(cls, fingerprint: str) -> "Testbed | None":
        return next(iter(find(cls, "fingerprint = %s", fingerprint)), None)

    @classmethod
    def _with(cls, fingerprint: str, facts: dict[str, object]) -> "Testbed":
        if known := cls.with_fingerprint(fingerprint):
            return known
        return cls.objects.get_or_create(fingerprint=fingerprint, defaults={"facts": facts})[0]


class Worker(models.Model):
    """A Worker is a registered machine that claims the jobs of one pool, or of any."""

    name = models.CharField(max_length=50, unique=True)
    pool = models.CharField(max_length=50)
    token_hash = models.CharField(max_length=64, db_index=True, blank=True)  # empty: revoked
    testbed = models.ForeignKey(Testbed, models.PROTECT, null=True, blank=True)
    seen_at = models.DateTimeField(null=True, blank=True)
    busy_at = models.DateTimeField(null=True, blank=True)
    paused = models.BooleanField(default=False)  # it finishes its jobs, and gets no more
    sandbox = models.CharField(max_length=100, blank=True)  # its kind; empty for none
    stopped = models.BooleanField(default=False)  # it has said goodbye
    takes_forks = models.BooleanField(default=True)
    held_by = models.TextField(blank=True)  # what keeps it from claiming, in its own words
    revision = models.PositiveSmallIntegerField(default=1)  # of the messages that it understands

    def __str__(self) -> str:
        return self.name

    @property
    def is_outdated(self) -> bool:
        return self.seen_at is not None and self.revision < REVISION

    @classmethod
    def issue_token(cls, name: str, pool: str) -> str:
        """Create and return a worker's token, revoking any earlier one."""
        token = "pw_" + secrets.token_urlsafe(32)
        fields = {"pool": pool, "token_hash": hash_token(token)}
        cls.objects.update_or_create(name=name, defaults=fields)
        return token


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"  # jobs only: their run is done, and "not measured"
    CANCELLED = "cancelled"


UNFINISHED = [State.QUEUED, State.RUNNING]


class Void(models.Model):
    """A Void excludes stored samples from every verdict and chart. Deleting it restores them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="voids")
    what = models.TextField()
    reason = models.TextField()
    actor = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.what


class JobTrigger(models.TextChoices):
    """What triggered a job."""

    PULL_REQUEST = "pull request"
    LABEL = "label"
    REACH = "reach"  # the suite runs code that the pull request changes
    REQUEST = "request"  # a rerun, a command or a run that someone started
    BRANCH = "branch"
    SCHEDULE = "schedule"
    BISECTION = "bisection"
    CALIBRATION = "calibration"


class CodeChange(models.Model):
    """A CodeChange holds the source files and functions that differ between two commits."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="code_changes")
    key = models.CharField(max_length=64, unique=True)  # a digest of the commits and the rules
    stored = models.JSONField()

    def __str__(self) -> str:
        return f"change {self.key}"

    @cached_property
    def files(self) -> list[ChangedFile]:
        return [ChangedFile.model_validate(each) for each in self.stored]


class _MeasuredHere(models.Manager["Run"]):
    def get_queryset(self) -> "models.QuerySet[Run]":
        return super().get_queryset().filter(exported_as=None)


class Run(models.Model):
    """A Run is the work on one commit in one pool: a job for each suite, or a docs build.

    An imported run decides nothing. It has no jobs, and `objects`, `project.runs` and `pull.runs`
    leave it out, so that only code which asks for it by name ever meets one.
    """

    class Kind(models.TextChoices):
        PULL_REQUEST = "pull request"
        BRANCH = "default branch"
        CALIBRATION = "calibration"
        DOCS = "docs"
        BISECTION = "bisection"
        COMPARISON = "comparison"
        REFERENCE = "reference"  # a further one, beside a commit of the default branch

    class Priority(models.IntegerChoices):
        RERUN = 10
        AUTOMERGE = 20
        DOCS = 25
        PULL_REQUEST = 30
        BRANCH = 40
        IDLE = 50

    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    configuration = models.ForeignKey(Configuration, models.PROTECT)
    kind = models.CharField(max_length=20, choices=Kind)
    pull_request = models.ForeignKey(PullRequest, models.CASCADE, null=True, related_name="runs")
    pool = models.CharField(max_length=50)
    only_testbed = models.ForeignKey(Testbed, models.PROTECT, null=True, related_name="+")
    head = models.CharField(max_length=64)
    base = models.CharField(max_length=64, blank=True)
    paired = models.JSONField(default=dict)  # a `Pairing`
    change = models.ForeignKey(CodeChange, models.SET_NULL, null=True, related_name="+")
    branch = models.CharField(max_length=255, blank=True)  # a release branch, for its history
    reference = models.CharField(max_length=50, blank=True)  # the label of a further one
    required_suites = models.JSONField(null=True)  # None: all. Others may be measured on request.
    trigger = models.CharField(max_length=20, choices=JobTrigger, blank=True)
    only_case = models.CharField(max_length=300, blank=True)
    for_segment = models.CharField(max_length=64, blank=True)  # the new one that it ties to the old
    trusted = models.BooleanField(default=True)
    priority = models.PositiveSmallIntegerField(choices=Priority)
    is_rerun = models.BooleanField(default=False)
    requested_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    # Copies for lists, of what this run and the earlier ones of its commits say together.
    verdict = models.CharField(max_length=20, blank=True)  # set early only by a finding
    worst = models.JSONField(default=dict)
    note = models.TextField(blank=True)
    cancelled_by_hand = models.BooleanField(default=False)  # so it is not queued again
    created_at = models.DateTimeField(auto_now_add=True)
    waiting_since = models.DateTimeField(null=True)  # for a build from CI
    awaited_builds = models.JSONField(default=list)  # commits; until then no job is claimable
    finished_at = models.DateTimeField(null=True)
    exported_as = models.PositiveIntegerField(null=True)  # if it is imported: its id in the export

    objects = _MeasuredHere()
    with_imported = models.Manager["Run"]()

    class Meta:
        indexes = [
            models.Index(fields=["project", "head"]),
            models.Index(fields=["project", "kind", "-id"]),
            models.Index(fields=["project", "-id"]),
            models.Index(fields=["project", "verdict", "-id"]),
            models.Index(fields=["state"]),
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def config(self) -> Config:
        return self.configuration.config

    @property
    def imported(self) -> bool:
        return self.exported_as is not None

    @property
    def title(self) -> str:
        """Its kind, with what tells it from the others of that kind."""
        what = f"branch {self.branch}" if self.branch else f"{self.kind} {self.reference}".strip()
        return f"{what}, scheduled" if self.trigger == JobTrigger.SCHEDULE else what

    @property
    def pairing(self) -> Pairing:
        plain = {"head": self.head, "fork_point": self.base, "base": self.base}
        return Pairing.model_validate(self.paired or plain)

    @property
    def suites(self) -> list[str]:
        """The suites that it needs for a verdict."""
        return list(self.config.suites if self.required_suites is None else self.required_suites)

    def case_count(self, suite: str) -> int:
        """The number of cases that share an allowance of false alarms with this suite's."""
        return 1 if self.only_case else count_run_cases(self.config, {*self.suites, suite})

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def status(self) -> str:
        return self.verdict or self.state

    @property
    def has_finding(self) -> bool:
        return self.verdict in BAD_VERDICTS or bool(self.verdict and self.worst.get("other_result"))

    @property
    def rank(self) -> float:
        """A sort key that puts the worst of a pull request's runs first."""
        return rank_of(self.status, other_result=self.worst.get("other_result", False))

    @property
    def turn_at(self) -> datetime:
        """The queue's sort key: creation time plus a delay by priority, so that nothing starves."""
        if (self.kind, self.priority) == (Run.Kind.DOCS, Run.Priority.AUTOMERGE):
            return self.created_at + _AUTOMERGE_DOCS_HANDICAP
        return self.created_at + _HANDICAPS[Run.Priority(self.priority)]

    @classmethod
    def locked(cls, number: int) -> "Run":
        """Lock and return a run. Every change to a run or its jobs holds this lock."""
        return cls.with_imported.select_for_update(no_key=True).get(pk=number)


_AUTOMERGE_DOCS_HANDICAP = timedelta(hours=3)  # docs are quick, so they go before their peers
_HANDICAPS = {
    Run.Priority.RERUN: timedelta(0),
    Run.Priority.AUTOMERGE: timedelta(hours=4),
    Run.Priority.DOCS: timedelta(hours=7),
    Run.Priority.PULL_REQUEST: timedelta(hours=8),
    Run.Priority.BRANCH: timedelta(hours=16),
    Run.Priority.IDLE: timedelta(hours=40),
}


class Job(models.Model):
    """A Job is one suite of a run, or its docs build, leased to one worker at a time."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    suite = models.CharField(max_length=50)
    trigger = models.CharField(max_length=20, choices=JobTrigger, blank=True)
    open_cases = models.PositiveIntegerField()
    reaches_change = models.BooleanField(default=False, db_default=False)  # as far as is known
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    activity = models.TextField(blank=True)
    log = models.TextField(blank=True)  # of a docs build that failed
    journal = models.TextField(blank=True)  # the end of the worker's log
    turn_at = models.DateTimeField(default=timezone.now)  # a copy of its run's, for the index
    void = models.ForeignKey(Void, models.SET_NULL, null=True, related_name="jobs")
    queued_at = models.DateTimeField(default=timezone.now)  # for its present attempt
    not_before = models.DateTimeField(default=timezone.now)
    failed_attempts = models.PositiveSmallIntegerField(default=0)
    extended = models.BooleanField(default=False)  # given what the run's other jobs left over

    carried_over = models.BooleanField(default=False)  # a copy that the first release made; ignored
    worker = models.ForeignKey(Worker, models.PROTECT, null=True)
    lease = models.CharField(max_length=64, blank=True)
    lease_expires_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)  # the present attempt
    testbed = models.ForeignKey(Testbed, models.PROTECT, null=True)
    driver = models.TextField(blank=True)
    planned = models.JSONField(null=True)
    segment = models.CharField(max_length=64, blank=True)
    imported = models.JSONField(default=dict)

    budget_seconds = models.FloatField(default=0)  # of the present attempt
    earlier_seconds = models.FloatField(default=0)
    attempt_seconds = models.FloatField(default=0)
    earlier_phases = models.JSONField(default=dict)
    attempt_phases = models.JSONField(default=dict)

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(
                fields=["turn_at", "id"], condition=models.Q(state="queued"), name="job_queue"
            )
        ]

    def __str__(self) -> str:
        return f"{self.suite} of run {self.run_id}"

    @property
    def plan(self) -> SuitePlan:
        return SuitePlan.model_validate(self.planned)

    @property
    def weight(self) -> int:
        """Its claim on the run's budget."""
        return self.open_cases * (REACHING_WEIGHT if self.reaches_change else 1)

    @property
    def spent_seconds(self) -> float:
        return self.earlier_seconds + self.attempt_seconds

    @property
    def phases(self) -> dict[str, float]:
        earlier, present = self.earlier_phases, self.attempt_phases
        return {name: earlier.get(name, 0) + present.get(name, 0) for name in earlier | present}


class ImportedCase(models.Model):
    """An ImportedCase is one case's verdict in an imported run. It is shown, and never judged."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="imported_cases", db_index=False)
    case = models.CharField(max_length=300)
    turn = models.PositiveIntegerField()  # among the run's results of this case, from 1
    record = models.JSONField()  # its row of the export `cases`, without `run`

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "case", "turn"], name="one_imported_case")
        ]

    def __str__(self) -> str:
        return self.case

    @property
    def time(self) -> Judgement | None:
        return Judgement(**self.record["time"]) if self.record["time"] else None

    @property
    def memory(self) -> Judgement | None:
        return Judgement(**self.record["memory"]) if self.record["memory"] else None


class ImportedLaunch(models.Model):
    """An ImportedLaunch holds raw samples of an imported run. No verdict reads them."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="imported_launches", db_index=False)
    uid = models.CharField(max_length=32)
    worker = models.CharField(max_length=50)  # its name on the other server
    created_at = models.DateTimeField()
    voided = models.BooleanField()
    samples = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "uid"], name="one_imported_launch")]

    def __str__(self) -> str:
        return f"launch {self.uid}"


class Attempt(models.Model):
    """An Attempt is the time that one claim of a job held a worker, and had waited for one."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="attempts")
    lease = models.CharField(max_length=64, db_index=True)  # a digest of it
    pool = models.CharField(max_length=50)
    suite = models.CharField(max_length=50)
    trigger = models.CharField(max_length=20, choices=JobTrigger)
    started_at = models.DateTimeField(db_index=True)
    waited_seconds = models.FloatField()  # while it could have been claimed
    seconds = models.FloatField(default=0)
    gpus = models.PositiveSmallIntegerField()

    def __str__(self) -> str:
        return f"attempt at {self.suite}"


class Build(models.Model):
    """A Build is what is known of CI's build of one commit."""

    class Status(models.TextChoices):
        AWAITED = "awaited"
        READY = "ready"
        MISSING = "missing"

    project = models.ForeignKey(Project, models.CASCADE, related_name="builds")
    commit = models.CharField(max_length=64)
    status = models.CharField(max_length=10, choices=Status, default=Status.AWAITED)
    problem = models.TextField(blank=True)  # why it is missing
    since = models.DateTimeField(default=timezone.now)  # when it was first needed
    due_at = models.DateTimeField(null=True, default=timezone.now)  # to ask CI about it
    ready_at = models.DateTimeField(null=True)  # set only where its base keeps a run waiting
    artifact_id = models.BigIntegerField(null=True)
    from_fork = models.BooleanField(default=False)
    claimed = models.CharField(max_length=64, blank=True)  # what it says it is; not yet checked
    trial_merge = models.CharField(max_length=64, blank=True)
    merged_into = models.CharField(max_length=64, blank=True)  # unless the commit has it anyway

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "commit"], name="one_build")]
        indexes = [models.Index(fields=["project", "due_at"])]

    def __str__(self) -> str:
        return f"build of {self.commit[:10]}"
