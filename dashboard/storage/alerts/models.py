"""Models of alerts, change points, bisections and notices."""

from django.conf import settings
from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from benchmarks.metrics.built_in import TIME
from benchmarks.records.verdict import log_ratio, relative_change
from dashboard.storage.automerge.models import Acceptance
from dashboard.storage.projects.models import Commit, Project, PullRequest
from dashboard.storage.results.models import Series
from dashboard.storage.runs.models import Run, Testbed


class Kind(models.TextChoices):
    STEP = "step"
    DRIFT = "drift"
    GOAL = "goal"  # alerts only


class Alert(models.Model):
    """An Alert groups the regressions after commit `since`, up to and including `until`."""

    class Status(models.TextChoices):
        OPEN = "open"
        ACKNOWLEDGED = "acknowledged"
        INTENDED = "intended"
        FIXED = "fixed"
        INVALID = "invalid"

    class Finding(models.TextChoices):
        """A reason to close the alert that Paceline found by itself."""

        ACCEPTED = "accepted", "It was accepted on its pull request."
        RECOVERED = "recovered", "The results have recovered."
        WITHDRAWN = "withdrawn", "The results no longer show it, or the rules no longer count it."
        MUTED = "muted", "Its case is muted."
        NOT_REPRODUCED = "not reproduced", "A paired run ruled it out, so the machine changed."

    project = models.ForeignKey(Project, models.CASCADE, related_name="alerts")
    kind = models.CharField(max_length=10, choices=Kind)
    since = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    until = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    case = models.CharField(
        max_length=300, blank=True
    )  # of its largest change, even once withdrawn
    branch = models.CharField(max_length=255, blank=True)  # a release branch, or else the default
    goal = models.CharField(max_length=100, blank=True)  # its testbed's id and its reference
    acceptance = models.ForeignKey(Acceptance, models.SET_NULL, null=True, related_name="+")
    title = models.TextField(blank=True)
    status = models.CharField(max_length=20, choices=Status, default=Status.OPEN)
    chosen = models.CharField(max_length=20, choices=Status, blank=True)  # by a person
    finding = models.CharField(max_length=20, choices=Finding, blank=True)
    owner = models.CharField(max_length=150, blank=True)
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["project", "status"])]

    def __str__(self) -> str:
        return f"alert {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("alert", args=[self.pk])

    @property
    def commits(self) -> int:
        return max(1, self.until.place - self.since.place)


# By the bare column, PostgreSQL would walk through all commits in search of alerts.
NEWEST_FIRST = Coalesce("until__position", "until__depth", 0).desc()
UNRESOLVED = [Alert.Status.OPEN, Alert.Status.ACKNOWLEDGED]


class ChangePoint(models.Model):
    """A ChangePoint is a shift in a series' level, for better or worse, at commit positions."""

    class Cause(models.TextChoices):
        CODE = "code"
        MACHINE = "machine"  # the reference moved as well, or this is the reference
        IMPORTED = "imported"

    series = models.ForeignKey(Series, models.CASCADE, related_name="change_points", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    cause = models.CharField(max_length=10, choices=Cause)
    segment = models.BigIntegerField()
    since = models.PositiveIntegerField()  # surely at the old level
    position = models.PositiveIntegerField()  # most likely the first at the new one
    until = models.PositiveIntegerField()  # surely at the new one
    before = models.FloatField()
    after = models.FloatField()
    proven = models.BooleanField(default=False)  # by a paired run
    pooled = models.BooleanField(default=False, db_default=False)  # found with other series
    recovered = models.BooleanField(default=False)
    # The one that it reached. None if it stays only when the next check finds it again.
    threshold = models.FloatField(null=True)
    voided = models.BooleanField(default=False, db_default=False)  # results at it were, since
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True, related_name="change_points")

    class Meta:
        db_table = "alerts_step"
        indexes = [models.Index(fields=["series", "position"])]

    def __str__(self) -> str:
        return f"{self.kind} of {self.series}"

    @property
    def change(self) -> float:
        return relative_change(self.before, self.after)

    @property
    def size(self) -> float:
        return log_ratio(self.before, self.after)

    @property
    def is_worse(self) -> bool:
        return (self.after > self.before) != self.series.higher_is_better


class Bisection(models.Model):
    """A Bisection searches a range of commits, by paired runs, for the one that slowed a case."""

    class State(models.TextChoices):
        RUNNING = "running"
        FOUND = "found"
        NOT_REPRODUCED = "not reproduced"
        UNDECIDED = "undecided"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="bisections")
    alert = models.ForeignKey(Alert, models.CASCADE, null=True, related_name="bisections")
    case = models.CharField(max_length=300)
    metric = models.CharField(max_length=50, default=TIME.name)
    pool = models.CharField(max_length=50)
    testbed = models.ForeignKey(Testbed, models.PROTECT, null=True)  # settled by its first run
    commits = models.JSONField()  # their SHAs, from the good one to the bad one
    trials = models.JSONField(default=list)  # finished `BisectionTrial`s
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")  # the present one
    state = models.CharField(max_length=20, choices=State, default=State.RUNNING, db_index=True)
    summary = models.TextField(blank=True, db_column="said")
    culprit = models.CharField(max_length=64, blank=True)
    pull_request = models.ForeignKey(
        PullRequest, models.SET_NULL, null=True, related_name="bisections"
    )
    requested_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"bisection {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("bisection", args=[self.pk])


class Notice(models.Model):
    """A Notice is one notification on one channel. Its unique key keeps it from going twice."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="notices")
    key = models.CharField(max_length=200)
    channel = models.CharField(max_length=10)
    text = models.TextField()
    path = models.TextField()
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    failures = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "key", "channel"], name="one_notice")
        ]

    def __str__(self) -> str:
        return self.key
