"""Pulls docs from a workflow's artifact. A fork's CI has no token, but it can leave one."""

from dashboard.github.repository import Repo, missing_is_fine
from dashboard.previews.archive import BadArchive
from dashboard.previews.models import Preview
from dashboard.previews.store import check_size, note_refusal, store_docs
from dashboard.projects.models import PullRequest


def pull_docs(repo: Repo, pull: PullRequest) -> None:
    project = pull.project
    if not (name := project.config.docs.artifact) or pull.state != PullRequest.State.OPEN:
        return
    if project.docs_builds.filter(commit=pull.head).exists():
        return
    refused = (
        Preview.objects.filter(pull_request=pull)
        .values_list("refused_artifacts", flat=True)
        .first()
    )
    usable = [
        each for each in repo.artifacts(name) if not each.expired and each.id not in (refused or [])
    ]
    newest = {
        each.workflow_run.head_sha: each
        for each in sorted(usable, key=lambda each: each.id)
        if each.workflow_run
    }
    for commit in (pull.base, pull.head):
        artifact = newest.get(commit)
        if artifact is None or project.docs_builds.filter(commit=commit).exists():
            continue
        try:
            check_size(artifact.size_in_bytes)
            with missing_is_fine():
                store_docs(project, commit, repo.download(artifact))
        except BadArchive as problem:
            note_refusal(project, commit, problem)
            preview, _ = Preview.objects.get_or_create(pull_request=pull)
            preview.refused_artifacts.append(artifact.id)
            preview.save(update_fields=["refused_artifacts"])
