"""Pulls docs from a workflow's artifact. A fork's CI has no token, but it can leave one."""

from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.services.previews.archive import BadArchive
from dashboard.services.previews.store import check_size, note_refusal, store_docs
from dashboard.storage.previews.models import Preview
from dashboard.storage.projects.models import PullRequest


def pull_docs(repo: Repo, pull: PullRequest) -> None:
    project = pull.project
    if not (name := project.config.docs.artifact) or pull.state != PullRequest.State.OPEN:
        return
    preview = Preview.objects.filter(pull_request=pull).first()
    refused = preview.refused_artifacts if preview else []
    newest = {
        each.workflow_run.head_sha: each
        for each in sorted(repo.artifacts(name), key=lambda each: each.id)
        if each.workflow_run and not each.expired and each.id not in refused
    }
    for commit in (pull.base, pull.head):
        artifact, builds = newest.get(commit), project.docs_builds.filter(commit=commit)
        if artifact is None or builds.filter(artifact_id__gte=artifact.id).exists():
            continue
        try:
            check_size(artifact.size_in_bytes)
            with missing_is_fine():
                store_docs(project, commit, repo.download(artifact))
                builds.update(artifact_id=artifact.id)
        except BadArchive as problem:
            note_refusal(project, commit, problem)
            preview, _ = Preview.objects.get_or_create(pull_request=pull)
            preview.refused_artifacts.append(artifact.id)
            preview.save(update_fields=["refused_artifacts"])
