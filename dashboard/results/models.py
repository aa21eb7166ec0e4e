from functools import cached_property

from django.db import models

from benchmarks.judging.assess import Outcome
from dashboard.projects.models import Commit, Project
from dashboard.runs.models import Job, Run, Testbed, Worker


class StoredLaunch(models.Model):
    """Raw samples. They are only ever added."""

    uid = models.CharField(max_length=32, unique=True)
    job = models.ForeignKey(Job, models.CASCADE, related_name="launches")
    worker = models.ForeignKey(Worker, models.PROTECT)
    testbed = models.ForeignKey(Testbed, models.PROTECT)
    case = models.CharField(max_length=300)
    segment = models.CharField(max_length=64)
    samples = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"launch {self.uid}"


class Result(models.Model):
    """One case of one job, as judged when its last report came."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="results")
    case = models.CharField(max_length=300)
    place = models.PositiveIntegerField()
    failures = models.JSONField(default=list)
    skipped = models.TextField(blank=True)
    judged = models.JSONField()

    class Meta:
        ordering = ["job_id", "place"]
        constraints = [models.UniqueConstraint(fields=["job", "case"], name="one_result_a_case")]

    def __str__(self) -> str:
        return self.case

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome.model_validate(self.judged)


class Series(models.Model):
    class Metric(models.TextChoices):
        TIME = "time"  # seconds a step
        MEMORY = "memory"  # peak bytes

    project = models.ForeignKey(Project, models.CASCADE, related_name="series")
    case = models.CharField(max_length=300)
    metric = models.CharField(max_length=50, choices=Metric)
    framework = models.CharField(max_length=50)
    testbed = models.ForeignKey(Testbed, models.PROTECT)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "case", "metric", "framework", "testbed"], name="one_series"
            )
        ]

    def __str__(self) -> str:
        return f"{self.framework} {self.case} {self.metric}"


class Point(models.Model):
    series = models.ForeignKey(Series, models.CASCADE, related_name="points")
    commit = models.ForeignKey(Commit, models.CASCADE)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    segment = models.CharField(max_length=64)
    value = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["series", "commit", "segment"], name="one_point")
        ]

    def __str__(self) -> str:
        return f"{self.series} at {self.commit}"


class Calibration(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="calibrations")
    testbed = models.ForeignKey(Testbed, models.PROTECT, related_name="calibrations")
    comparisons = models.PositiveIntegerField()  # cases with the same code on both sides
    false_alarms = models.PositiveIntegerField()
    inconclusive = models.PositiveIntegerField()
    planted = models.JSONField()  # [{"case", "size", "verdict"}]
    detectable = models.FloatField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "testbed"], name="one_calibration")]

    def __str__(self) -> str:
        return f"calibration of {self.testbed}"
