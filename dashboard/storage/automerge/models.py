"""Models of a pull request's merge state, timeline, approvals and acceptances."""

from django.db import models
from django.utils import timezone

from dashboard.storage.projects.models import PullRequest


class MergeState(models.Model):
    """A MergeState is a pull request's automerge state at its last refresh."""

    pull_request = models.OneToOneField(PullRequest, models.CASCADE, related_name="merge_state")
    state = models.CharField(max_length=20)
    reasons = models.JSONField(default=list)  # [{"text", "url"}]
    retried_jobs = models.JSONField(default=list)  # failed on this head, and passed on a retry
    ci_jobs = models.JSONField(default=list)  # [{"name", "state", "url"}]
    has_running_workflow = models.BooleanField(default=False)
    basis = models.CharField(max_length=64, null=True)  # noqa: DJ001  See `shown_state`.
    updating_since = models.DateTimeField(null=True)  # it has the project's one branch update
    updating_head = models.CharField(max_length=64, blank=True)

    class Meta:
        db_table = "automerge_standing"

    def __str__(self) -> str:
        return self.state


class TimelineEntry(models.Model):
    """One line of a pull request's timeline. Those with an `actor` are the audit trail."""

    class Kind(models.TextChoices):
        NOTE = "note"
        MERGE_STATE = "merge_state"
        IMPORTED_DOCS = "imported_docs"  # from an earlier bot's comment, like the next
        IMPORTED_REMOVAL = "imported_removal"

    kind = models.CharField(max_length=20, choices=Kind, default=Kind.NOTE)
    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="timeline")
    at = models.DateTimeField(default=timezone.now)
    head = models.CharField(max_length=64)
    actor = models.TextField(blank=True)
    title = models.TextField()
    details = models.JSONField(default=list)  # [{"text", "url"}]

    class Meta:
        db_table = "automerge_entry"
        verbose_name_plural = "timeline"

    def __str__(self) -> str:
        return self.title


class Approval(models.Model):
    """An Approval lets one commit of a fork run on the workers."""

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="approvals")
    commit = models.CharField(max_length=64)
    actor = models.TextField()

    def __str__(self) -> str:
        return f"{self.commit[:10]} by {self.actor}"


class Acceptance(models.Model):
    """An Acceptance is a maintainer's waiver of the speed gate's objections to one change."""

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="acceptances")
    commit = models.CharField(max_length=64)
    change = models.CharField(max_length=64)  # a digest of its diff, which base updates keep
    ceilings = models.JSONField()  # the accepted size of each objection, by its key
    actor = models.TextField()
    reason = models.TextField()

    def __str__(self) -> str:
        return f"{self.commit[:10]} by {self.actor}"


class Removal(models.Model):
    """A Removal records that the automerge label was last taken off one head."""

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="removals")
    head = models.CharField(max_length=64)
    labelled_at = models.DateTimeField()  # when the label that it took had been put on
    jobs = models.JSONField(default=list)  # [{"text", "url"}]: their names, as they failed
    announced = models.JSONField(default=list)  # names, as its comment lists them
    count = models.PositiveIntegerField(default=1)  # each time gets a comment of its own
    after_push = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pull_request", "head"], name="one_removal")]

    def __str__(self) -> str:
        return f"removal from {self.head[:10]}"
