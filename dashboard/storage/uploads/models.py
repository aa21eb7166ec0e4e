"""Models of uploads, their results and their verdicts."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.runs.models import Void


class Upload(models.Model):
    """An Upload is one results file or imported comment. It counts as one process in a verdict."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="uploads")
    digest = models.CharField(max_length=64)  # of what was read, however it was encoded
    name = models.CharField(max_length=200, blank=True)
    format = models.CharField(max_length=50)
    pull_key = models.CharField(max_length=255, blank=True)  # the pull request may be unknown yet
    head = models.CharField(max_length=64, blank=True)  # empty for many commits, or an old comment
    base = models.CharField(max_length=64, blank=True)  # if it is not the merge base
    actor = models.TextField()
    imported = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    count = models.PositiveIntegerField()
    broken = models.PositiveIntegerField()
    notes = models.JSONField(default=list)
    void = models.ForeignKey(Void, models.SET_NULL, null=True, related_name="uploads")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_upload")]
        indexes = [
            models.Index(fields=["project", "pull_key"]),
            models.Index(fields=["project", "head"]),
        ]

    def __str__(self) -> str:
        return f"upload {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("upload", args=[self.pk])


class UploadedResult(models.Model):
    """An UploadedResult is one raw value from an upload. Rows are only ever added."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="results")
    series = models.ForeignKey(Series, models.CASCADE, related_name="+", db_index=False)
    sha = models.CharField(max_length=64, blank=True, db_index=False)
    segment = models.CharField(max_length=64, blank=True)
    value = models.FloatField(null=True)
    samples = models.JSONField(default=list)
    broken = models.TextField(blank=True)  # why there is no value

    class Meta:
        indexes = [models.Index(fields=["sha", "series"])]

    def __str__(self) -> str:
        return f"{self.series} in {self.upload}"


class UploadVerdict(models.Model):
    """An UploadVerdict is the joint verdict of all uploads for one head of a pull request."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="upload_verdicts")
    pull_key = models.CharField(max_length=255)
    head = models.CharField(max_length=64)
    base = models.CharField(max_length=64, blank=True, db_index=True)
    verdict = models.CharField(max_length=20)
    rows = models.JSONField()  # `UploadRow`s, worst first

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "pull_key", "head"], name="one_upload_verdict"
            )
        ]

    def __str__(self) -> str:
        return f"uploads for {self.head[:10]}: {self.verdict}"


class Backfill(models.Model):
    """A Backfill records how far the import of some authors' old comments has got."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="backfills")
    authors = models.TextField()
    read_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "authors"], name="one_backfill")]

    def __str__(self) -> str:
        return f"backfill of {self.authors}"
