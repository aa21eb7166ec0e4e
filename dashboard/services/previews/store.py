"""Stores docs builds, keeping each distinct file once under its digest."""

import contextlib
import hashlib
import tempfile
import time
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from dashboard.services.previews.archive import LARGEST_ARCHIVE, BadArchive, Member, open_archive
from dashboard.storage.previews.models import DocsBuild, DocsFile, Preview
from dashboard.storage.projects.models import Project, PullRequest, Refresh

# A build may arrive before its pull request is known, and a file before its row.
_GRACE = timedelta(days=1)


def blob_path(digest: str) -> Path:
    return _folder() / digest[:2] / digest


def receive_docs(project: Project, commit: str, request: HttpRequest) -> DocsBuild:
    length = request.headers.get("Content-Length", "")
    check_size(int(length) if length.isdecimal() else 0)
    return store_docs(project, commit, iter(lambda: request.read(2**20), b""))


def store_docs(project: Project, commit: str, chunks: Iterable[bytes]) -> DocsBuild:
    """Store a commit's docs from an archive. After a BadArchive, the earlier docs remain."""
    with tempfile.TemporaryFile(dir=_folder()) as file:
        for chunk in chunks:
            file.write(chunk)
            check_size(file.tell())
        with open_archive(file) as members:
            digests = {path: _keep(member) for path, member in members.items()}
    with transaction.atomic():
        build, _ = DocsBuild.objects.update_or_create(project=project, commit=commit)
        build.files.all().delete()
        rows = (DocsFile(build=build, path=path, digest=each) for path, each in digests.items())
        DocsFile.objects.bulk_create(rows, batch_size=1000)
        opened = project.pull_requests.filter(state=PullRequest.State.OPEN)
        for pull in opened.filter(Q(head=commit) | Q(base=commit)):
            follow_head(pull)
            Refresh.mark_on_commit(pull)
    return build


def follow_head(pull: PullRequest) -> None:
    if build := DocsBuild.objects.filter(project=pull.project_id, commit=pull.head).first():
        Preview.objects.update_or_create(pull_request=pull, defaults={"build": build})


def note_refusal(project: Project, commit: str, problem: BadArchive) -> None:
    for pull in project.pull_requests.filter(head=commit):
        fields = {"problem": f"the archive was refused: {problem}", "problem_head": commit}
        Preview.objects.update_or_create(pull_request=pull, defaults=fields)
        Refresh.mark_on_commit(pull)


def expire() -> None:
    now = timezone.now()
    for project in Project.objects.select_related("configuration"):
        since = now - timedelta(days=project.config.docs.keep_days)
        Preview.objects.filter(
            pull_request__project=project, pull_request__closed_at__lt=since
        ).delete()
        bases = project.pull_requests.filter(preview__isnull=False).values("base")
        unused = project.docs_builds.filter(previews=None, stored_at__lt=now - _GRACE)
        # Of the default branch, the newest is kept to compare with.
        newest = newest_branch_build(project)
        unused.exclude(commit__in=bases).exclude(pk=newest.pk if newest else 0).delete()
    used = set(DocsFile.objects.values_list("digest", flat=True).distinct())
    for path in _folder().rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            old = time.time() - path.stat().st_mtime > _GRACE.total_seconds()
            if old and path.name not in used and path.is_file():
                path.unlink()


def newest_branch_build(project: Project) -> DocsBuild | None:
    on_branch = project.commits.filter(sha__in=project.docs_builds.values("commit"))
    newest = on_branch.exclude(position=None).order_by("position").last()
    return project.docs_builds.get(commit=newest.sha) if newest else None


def _folder() -> Path:
    folder: Path = settings.PACELINE_HOME / "previews"
    folder.mkdir(exist_ok=True)
    return folder


def check_size(size: int) -> None:
    if size > LARGEST_ARCHIVE:
        raise BadArchive(f"it is larger than {LARGEST_ARCHIVE // 2**20} MiB")


def _keep(member: Member) -> str:
    digest = hashlib.sha256()
    with tempfile.NamedTemporaryFile(dir=_folder()) as staging:
        for chunk in member.chunks():
            digest.update(chunk)
            staging.write(chunk)
        staging.flush()
        path = blob_path(digest.hexdigest())
        path.parent.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(staging.name)
    path.touch()  # or `expire` might take it before its row is written
    return digest.hexdigest()
