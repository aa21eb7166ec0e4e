"""Models of GitHub credentials, events, commands and posted comments."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.utils import timezone

from dashboard.storage.encryption import decrypt, encrypt
from dashboard.storage.projects.models import Project, PullRequest


def _secret(column: str) -> Any:
    """A property that is encrypted into a column, so that backups copy only the encrypted text."""
    return property(
        lambda row: decrypt(getattr(row, column)),
        lambda row, secret: setattr(row, column, encrypt(secret)),
    )


class Connection(models.Model):
    """The credentials for one GitHub: an App's, or a token."""

    api_url = models.TextField(unique=True)
    app_id = models.BigIntegerField(null=True)
    encrypted_private_key = models.TextField(blank=True)
    encrypted_token = models.TextField(blank=True)
    encrypted_webhook_secret = models.TextField(blank=True)
    login = models.TextField()  # whose name our comments bear
    page_url = models.TextField(blank=True)  # the App's
    paused_until = models.DateTimeField(null=True)  # by a rate limit

    private_key = _secret("encrypted_private_key")
    token = _secret("encrypted_token")
    webhook_secret = _secret("encrypted_webhook_secret")

    def __str__(self) -> str:
        return f"{self.login} at {self.api_url}"


class RepositoryLink(models.Model):
    """A RepositoryLink ties a project to its GitHub repository, by an id that survives renames."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="github")
    connection = models.ForeignKey(Connection, models.CASCADE, related_name="links")
    configured_name = models.TextField()
    full_name = models.TextField()
    repository_id = models.BigIntegerField()
    installation_id = models.BigIntegerField(null=True)
    since = models.DateTimeField(default=timezone.now)  # older comments are no commands
    heard_at = models.DateTimeField(null=True)  # its latest webhook
    requests_left = models.PositiveIntegerField(null=True)  # of GitHub's hourly limit
    short_until = models.DateTimeField(null=True)  # while so few are left that routine work waits

    class Meta:
        db_table = "github_link"

    def __str__(self) -> str:
        return self.full_name

    @property
    def gets_webhooks(self) -> bool:
        return self.heard_at is not None and timezone.now() - self.heard_at < timedelta(hours=6)

    @property
    def is_short_of_requests(self) -> bool:
        return self.short_until is not None and self.short_until > timezone.now()


class Event(models.Model):
    """An Event is one webhook delivery, stored before it is handled."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="events")
    delivery = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=100)
    payload = models.BinaryField()
    received_at = models.DateTimeField(default=timezone.now)
    handled = models.BooleanField(default=False, db_index=True)

    def __str__(self) -> str:
        return f"{self.kind} {self.delivery}"


class Push(models.Model):
    """A Push moved a pull request's head. If no event named its `sender`, it may be an outsider."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="pushes")
    number = models.PositiveIntegerField()
    before = models.CharField(max_length=64)
    after = models.CharField(max_length=64)
    sender = models.TextField(blank=True)
    at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "number", "before", "after"], name="one_push"
            )
        ]

    def __str__(self) -> str:
        return f"push of {self.after[:10]}"


class PullRequestSync(models.Model):
    """A PullRequestSync is the state that a pull request's refreshes keep between them."""

    pull_request = models.OneToOneField(PullRequest, models.CASCADE, related_name="sync")
    updated_at = models.DateTimeField(null=True)
    last_comment_id = models.BigIntegerField(default=0)  # read for commands
    alarms = models.PositiveIntegerField(default=0)  # how often it has turned bad
    alarmed = models.BooleanField(default=False)
    open_check_id = models.BigIntegerField(null=True)  # still in progress
    open_check_head = models.CharField(max_length=64, blank=True)
    queue_heads = models.JSONField(default=list)  # of its merge-queue groups
    trial_merges = models.JSONField(default=list)  # [{"sha", "into", "head", "at"}], the last few

    class Meta:
        db_table = "github_tracked"

    def __str__(self) -> str:
        return str(self.pull_request)


class PostedComment(models.Model):
    """A PostedComment is one of the bot's comments, stored before sending so that it goes once."""

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="posted_comments")
    key = models.CharField(max_length=100)
    comment_id = models.BigIntegerField(null=True)
    sent_body = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)
    sent_after_id = models.BigIntegerField(default=0)  # the newest comment at that time

    class Meta:
        db_table = "github_posting"
        constraints = [models.UniqueConstraint(fields=["pull_request", "key"], name="one_posting")]

    def __str__(self) -> str:
        return self.key


class Command(models.Model):
    """A Command holds the `/paceline` commands of one comment, or of one click on the check."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="commands")
    number = models.PositiveIntegerField()
    source = models.CharField(max_length=120)
    author = models.TextField()
    lines = models.JSONField()
    done = models.BooleanField(default=False)
    refused = models.BooleanField(default=False)
    reply = models.TextField(blank=True)  # until it is posted

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number", "source"], name="one_command")
        ]

    def __str__(self) -> str:
        return self.source
