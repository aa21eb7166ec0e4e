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
    source = models.CharField(max_length=64, blank=True, db_default="")  # a digest of a large file
    part_of = models.CharField(
        max_length=64, blank=True, db_default=""
    )  # shared by its other parts
    complete = models.BooleanField(default=True, db_default=True)  # all its results are stored
    needs_recount = models.BooleanField(default=False, db_default=False)  # as after a void

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_upload")]
        indexes = [
            models.Index(fields=["source"], condition=~models.Q(source=""), name="large_uploads"),
            models.Index(fields=["id"], condition=models.Q(needs_recount=True), name="to_recount"),
            models.Index(fields=["project", "pull_key"]),
            models.Index(fields=["project", "head"]),
        ]

    def __str__(self) -> str:
        return f"upload {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("upload", args=[self.pk])

    @property
    def all_results(self) -> "models.QuerySet[UploadedResult]":
        """Its results, with those that an earlier upload holds for it."""
        if not (originals := set(self.repeats.values_list("original", flat=True))):
            return self.results.all()
        same = self.repeats.filter(original=models.OuterRef("upload"), sha=models.OuterRef("sha"))
        candidates = UploadedResult.objects.filter(upload__in=[self.pk, *originals])
        return candidates.filter(models.Q(upload=self) | models.Exists(same))

    @property
    def parts(self) -> "models.QuerySet[Upload]":
        """All parts of the file or folder that it is one of."""
        own = self.project.uploads
        return own.filter(part_of=self.part_of) if self.part_of else own.filter(pk=self.pk)


class UploadedResult(models.Model):
    """An UploadedResult is one value from an upload, in its series' unit. None is ever deleted."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="results")
    series = models.ForeignKey(Series, models.CASCADE, related_name="+", db_index=False)
    sha = models.CharField(max_length=64, blank=True, db_index=False)
    segment = models.CharField(max_length=64, blank=True)
    value = models.FloatField(null=True)
    samples = models.JSONField(default=list)
    broken = models.TextField(blank=True)  # why there is no value
    imported = models.BooleanField(null=True)  # an export says that an earlier bot measured it

    class Meta:
        indexes = [
            models.Index(fields=["sha", "series"]),
            models.Index(fields=["series"], condition=models.Q(value=None), name="broken_results"),
        ]

    def __str__(self) -> str:
        return f"{self.series} in {self.upload}"


class Repeat(models.Model):
    """A Repeat says that an upload holds the very same results for a commit as an earlier one.

    They are stored and counted once, so a file that grows can be sent again and again.
    """

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="repeats")
    original = models.ForeignKey(Upload, models.CASCADE, related_name="+", db_index=False)
    sha = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["original", "sha", "upload"], name="one_repeat")
        ]

    def __str__(self) -> str:
        return f"{self.upload} repeats {self.original} at {self.sha[:10]}"


def counts_in_history() -> models.Q:
    """A filter for the results of which some upload that is not void holds a copy."""
    repeats = Repeat.objects.filter(
        original=models.OuterRef("upload"), sha=models.OuterRef("sha"), upload__void=None
    )
    return models.Q(upload__pull_key="") & (
        models.Q(upload__void=None) | models.Q(models.Exists(repeats))
    )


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
