from functools import cached_property

from django.db import models
from django.urls import reverse
from django.utils import timezone

from benchmarks.config.schema import Config


class Configuration(models.Model):
    """One applied version. It never changes, so a run keeps the one that it was made with."""

    text = models.TextField()
    values = models.TextField()  # JSON; PostgreSQL's jsonb would reorder the suites and pools
    suite_files = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"configuration {self.pk}"

    @cached_property
    def config(self) -> Config:
        return Config.model_validate_json(self.values)


class Project(models.Model):
    name = models.CharField(max_length=50, unique=True)
    configuration = models.ForeignKey(Configuration, models.PROTECT)
    tip = models.CharField(max_length=64, blank=True)  # empty until the first good poll
    next_poll_at = models.DateTimeField(default=timezone.now)
    polled_at = models.DateTimeField(null=True, blank=True)
    poll_error = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.name])

    @property
    def config(self) -> Config:
        return self.configuration.config


class Commit(models.Model):
    """A first-parent commit of the default branch. A force push takes its `position` away."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="commits")
    sha = models.CharField(max_length=64)
    parent = models.CharField(max_length=64, blank=True)
    position = models.PositiveIntegerField(null=True)
    subject = models.TextField()
    committed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha"], name="one_row_a_commit")]
        indexes = [models.Index(fields=["project", "position"])]

    def __str__(self) -> str:
        return self.sha[:10]


class PullRequest(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        MERGED = "merged"
        CLOSED = "closed"
        DORMANT = "dormant"  # seen, but not measured until its next push

    project = models.ForeignKey(Project, models.CASCADE, related_name="pull_requests")
    key = models.CharField(max_length=255)  # its number, or its branch
    ref = models.TextField()
    title = models.TextField()
    author = models.TextField(blank=True)
    head = models.CharField(max_length=64)
    base = models.CharField(max_length=64, blank=True)
    trusted = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State)
    pushed_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "key"], name="one_row_a_pull_request")
        ]

    def __str__(self) -> str:
        return f"#{self.key}" if self.ref.startswith("refs/pull/") else self.key

    def get_absolute_url(self) -> str:
        return reverse("pull_request", args=[self.project.name, self.key])
