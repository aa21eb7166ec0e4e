"""Takes mistaken uploads out of the history and the verdicts. Their results stay stored."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Sum

from dashboard.services.uploads.judging import judge_uploads, judge_uploads_against
from dashboard.services.uploads.points import (
    RESULTS_A_STEP,
    let_others_write,
    lock_commits,
    steps,
    update_points,
)
from dashboard.services.uploads.restoring import restore_repeats
from dashboard.storage.projects.models import Refresh
from dashboard.storage.sql import batches
from dashboard.storage.uploads.models import Upload


def void_uploads(uploads: Sequence[Upload], what: str, actor: str, reason: str) -> bool:
    """Void uploads together, or return False if all were void already. Call it in a transaction."""
    void = uploads[0].project.voids.create(what=what, actor=actor, reason=reason)
    if not Upload.objects.filter(pk__in=[each.pk for each in uploads], void=None).update(void=void):
        void.delete()
        return False
    recount_soon(list(void.uploads.all()))
    return True


def recount_soon(uploads: Sequence[Upload]) -> None:
    """Recount uploads that were voided or restored: now, or if they are large by the scheduler."""
    Upload.objects.filter(pk__in=[each.pk for each in uploads]).update(needs_recount=True)
    unfinished = Upload.objects.filter(
        project__in={each.project_id for each in uploads}, complete=False
    )
    size = sum(each.count for each in uploads) + (unfinished.aggregate(n=Sum("count"))["n"] or 0)
    if size <= RESULTS_A_STEP:
        for upload in uploads:
            _recount(upload.pk)


def finish_recounts() -> None:
    for number in list(Upload.objects.filter(needs_recount=True).values_list("pk", flat=True)):
        _recount(number)


def _recount(number: int) -> None:
    """Recompute the points or the verdict that an upload feeds. It is safe to cut off."""
    upload = Upload.objects.select_related("project").get(pk=number)
    project, is_void = upload.project, bool(upload.void_id)
    if upload.pull_key and not upload.imported:
        judge_uploads(project, upload.pull_key, upload.head)
        transaction.on_commit(lambda: Refresh.mark(project.pk, upload.pull_key))
    elif not upload.pull_key:
        if is_void:
            restore_repeats(upload)
        fed = defaultdict(set)
        for sha, series in upload.all_results.values_list("sha", "series").iterator():
            fed[sha].add(series)
        for some, shas in steps(fed):
            with transaction.atomic():
                update_points(some, lock_commits(project, dict.fromkeys(shas)), after_void=is_void)
            let_others_write()
        for bases in batches(list(fed)):
            with transaction.atomic():
                judge_uploads_against(project, bases)
    # Unless it was voided or restored again meanwhile.
    Upload.objects.filter(pk=number, void=upload.void_id).update(needs_recount=False)
