"""Models of launches, results, series, points and calibrations."""

from functools import cached_property

from django.db import models
from django.urls import reverse

from benchmarks.formats.readings import GUESSES
from benchmarks.formats.units import PASS
from benchmarks.judging.outcome import Outcome
from benchmarks.metrics.built_in import THROUGHPUT
from benchmarks.metrics.registry import METRICS, PER_LAUNCH
from benchmarks.records.evidence import Failure
from benchmarks.records.explanation import Explanation
from dashboard.storage.projects.models import Commit, Project
from dashboard.storage.runs.models import Job, Run, Testbed, Void, Worker

# The series that tell of a case's speed, and not of its memory or the like.
OF_SPEED = (
    ~models.Q(metric__in=[each.name for each in PER_LAUNCH])
    & ~models.Q(unit=PASS)
    & models.Q(recorded=False)
)


class StoredLaunch(models.Model):
    """A StoredLaunch holds one launch's raw samples of one case. Rows are only ever added."""

    uid = models.CharField(max_length=32, unique=True)
    job = models.ForeignKey(Job, models.CASCADE, related_name="launches")
    worker = models.ForeignKey(Worker, models.PROTECT)
    testbed = models.ForeignKey(Testbed, models.PROTECT)
    case = models.CharField(max_length=300)
    segment = models.CharField(max_length=64)
    samples = models.JSONField()
    void = models.ForeignKey(Void, models.SET_NULL, null=True, related_name="launches")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"launch {self.uid}"


class Result(models.Model):
    """A Result is one case of one job, as judged when its last report came."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="results")
    case = models.CharField(max_length=300)
    place = models.PositiveIntegerField()
    failures = models.JSONField(default=list)
    skipped = models.TextField(blank=True)
    judged = models.JSONField()
    explained = models.JSONField(null=True)  # where the time went, if it is slower
    traces = models.JSONField(default=list)  # the sides whose trace is on disk

    class Meta:
        ordering = ["job_id", "place"]
        constraints = [models.UniqueConstraint(fields=["job", "case"], name="one_result_a_case")]

    def __str__(self) -> str:
        return self.case

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome.model_validate(self.judged)

    @property
    def failed_builds(self) -> list[Failure]:
        return [Failure.model_validate(each) for each in self.failures if each["kind"] == "build"]

    @property
    def explanation(self) -> Explanation | None:
        return Explanation.model_validate(self.explained) if self.explained else None


class CaseTrace(models.Model):
    """A CaseTrace is the code that a case ran when the default branch was last traced."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="case_traces")
    pool = models.CharField(max_length=50)
    suite = models.CharField(max_length=50)
    case = models.CharField(max_length=300)
    device = models.CharField(max_length=20)
    stored = models.JSONField()  # a `Seen`

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "pool", "case"], name="one_trace")
        ]

    def __str__(self) -> str:
        return f"trace of {self.case}"


class Series(models.Model):
    """A Series is the history of one metric of one case, on one framework and testbed."""

    class Basis(models.TextChoices):
        """What an uploaded series' direction rests on, from the weakest to the strongest."""

        DEFAULT = "default", "assumed, as nothing says"
        NAME = "name", "guessed from its name"
        UNIT = "unit", "by its unit"
        FILE = "file", "as its file says"
        MAINTAINER = "maintainer", "as a maintainer set it"

    project = models.ForeignKey(Project, models.CASCADE, related_name="series")
    case = models.CharField(max_length=300)
    metric = models.CharField(max_length=50)  # an upload may bring any
    unit = models.CharField(max_length=50, default="s", blank=True)
    higher_is_better = models.BooleanField(default=False)
    recorded = models.BooleanField(default=False, db_default=False)  # by a suite, beside its time
    exact = models.BooleanField(default=False, db_default=False)  # any change is real; it may be 0
    framework = models.CharField(max_length=50)
    testbed = models.ForeignKey(Testbed, models.PROTECT)
    branch = models.CharField(max_length=255, blank=True)  # a release branch, or else the default
    last_position = models.PositiveIntegerField(null=True)  # None while nothing is on the branch
    unchecked_from = models.PositiveIntegerField(null=True)  # a position; alerts are due from there
    revision = models.PositiveIntegerField(default=0)
    changed_at = models.DateTimeField(null=True)
    better_from = models.CharField(
        max_length=10, choices=Basis, blank=True, default="", db_default=""
    )
    params = models.JSONField(null=True)  # from an upload; a long case shows only their start
    file_unit = models.CharField(max_length=50, null=True)  # noqa: DJ001 (None if it is not known)
    # Of its unit, by a maintainer: the "metric" and "unit" that files give, what their numbers are
    # read "as", and the "factor" that this brings.
    correction = models.JSONField(null=True)
    # It keeps its points, and that series shows them as its own.
    joined_to = models.ForeignKey("self", models.SET_NULL, null=True, related_name="joined")

    class Meta:
        indexes = [
            models.Index(
                fields=["project"],
                condition=models.Q(unchecked_from__isnull=False),
                name="unchecked",
            )
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "case", "metric", "unit", "framework", "testbed", "branch"],
                name="one_series",
            )
        ]

    def __str__(self) -> str:
        return f"{self.framework} {self.case} {self.metric}"

    def get_absolute_url(self) -> str:
        return reverse("series", args=[self.pk])

    @property
    def is_uploaded(self) -> bool:
        return bool(self.better_from)

    @property
    def is_guessed(self) -> bool:
        """Whether its direction is a guess."""
        return self.better_from in GUESSES

    @property
    def may_be_a_count(self) -> bool:
        """Whether only its values can tell if it has noise, as an uploaded file does not say."""
        return self.is_uploaded and self.unit != "s" and not self.unit.endswith("/s")

    @property
    def is_judged(self) -> bool:
        """Whether a worker's runs give its metric a verdict."""
        return self.metric in METRICS or (self.recorded and self.metric != THROUGHPUT)

    @property
    def benchmark_key(self) -> tuple[str, str, str, int, str]:
        """The key that this series shares with other frameworks' series of the same work."""
        return self.case, self.metric, self.unit, self.testbed_id, self.branch


class JoinSuggestion(models.Model):
    """A JoinSuggestion says that a new series may continue an old one under another name."""

    old = models.ForeignKey(Series, models.CASCADE, related_name="+")
    new = models.ForeignKey(Series, models.CASCADE, related_name="+")
    ended_at = models.PositiveIntegerField()  # the old one's last position; it lapses if that moves
    reason = models.TextField()

    def __str__(self) -> str:
        return f"{self.old} may continue as {self.new}"


class Point(models.Model):
    """A Point is a series' value at one commit.

    Write it only through `services/results/history.py`, which keeps the blocks in sync.
    """

    series = models.ForeignKey(Series, models.CASCADE, related_name="points", db_index=False)
    commit = models.ForeignKey(Commit, models.CASCADE)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")  # None if uploaded
    segment = models.CharField(max_length=64)
    value = models.FloatField()
    imported = models.BooleanField(default=False)  # from an earlier bot's comment
    proven_change = models.FloatField(null=True)  # if its run called it slower or faster

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["series", "commit", "segment"], name="one_point")
        ]
        indexes = [
            models.Index(
                fields=["series"], condition=models.Q(proven_change__isnull=False), name="proven"
            )
        ]

    def __str__(self) -> str:
        return f"{self.series} at {self.commit}"


class Block(models.Model):
    """A Block is a packed copy of a range of a series' points. See services/results/history.py."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="blocks", db_index=False)
    number = models.PositiveIntegerField()
    packed = models.BinaryField()
    outline = models.BinaryField(null=True)  # a few of them, for charts of a long stretch

    class Meta:
        constraints = [models.UniqueConstraint(fields=["series", "number"], name="one_block")]

    def __str__(self) -> str:
        return f"block {self.number} of {self.series_id}"


class Segment(models.Model):
    """A Segment records what was installed and configured, so that a change can be named."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="segments")
    key = models.CharField(max_length=64)  # as the workers name it
    history_key = models.CharField(max_length=64)  # in points: an earlier name, if it had one
    number = models.BigIntegerField()  # in blocks
    versions = models.JSONField()
    digests = models.JSONField()  # of what cannot be shown

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_segment")]

    def __str__(self) -> str:
        return self.key


class ReferenceVersion(models.Model):
    """A ReferenceVersion is the version that a reference's series has from one position on."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="versions")
    position = models.PositiveIntegerField()
    version = models.CharField(max_length=100)
    earlier = models.CharField(max_length=100, blank=True)  # empty for the first that is known
    at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.series.framework} {self.earlier} to {self.version}"


class Calibration(models.Model):
    """A Calibration is a testbed's false alarms, noise and sensitivity, from one run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="calibrations")
    testbed = models.ForeignKey(Testbed, models.PROTECT, related_name="calibrations")
    comparisons = models.PositiveIntegerField()  # cases with the same code on both sides
    false_alarms = models.PositiveIntegerField()
    inconclusive = models.PositiveIntegerField()
    planted = models.JSONField()  # [{"case", "size", "verdict"}]
    detectable = models.FloatField(null=True)
    noise = models.JSONField(default=dict)  # a `Noise` for each case
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "testbed"], name="one_calibration")]

    def __str__(self) -> str:
        return f"calibration of {self.testbed}"
