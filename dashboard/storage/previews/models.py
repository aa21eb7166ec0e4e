"""Models of docs builds and pull requests' previews."""

from django.db import models

from dashboard.storage.projects.models import Project, PullRequest


class DocsBuild(models.Model):
    """The docs of one commit."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="docs_builds")
    commit = models.CharField(max_length=64)
    artifact_id = models.BigIntegerField(default=0)  # the one it came from, if any
    stored_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "commit"], name="one_docs_build")]

    def __str__(self) -> str:
        return f"docs of {self.commit[:10]}"


class DocsFile(models.Model):
    build = models.ForeignKey(DocsBuild, models.CASCADE, related_name="files")
    path = models.CharField(max_length=500)
    digest = models.CharField(max_length=64, db_index=True)  # names its content on disk

    class Meta:
        constraints = [models.UniqueConstraint(fields=["build", "path"], name="one_docs_file")]

    def __str__(self) -> str:
        return self.path


class Preview(models.Model):
    """The last good docs of a pull request, which may be an earlier head's."""

    pull_request = models.OneToOneField(PullRequest, models.CASCADE, related_name="preview")
    build = models.ForeignKey(DocsBuild, models.SET_NULL, null=True, related_name="previews")
    problem = models.TextField(blank=True)
    problem_head = models.CharField(max_length=64, blank=True)
    refused_artifacts = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"preview of {self.pull_request}"
