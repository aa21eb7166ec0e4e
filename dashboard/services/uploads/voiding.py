"""Takes a mistaken upload out of the history and the verdicts. Its results stay stored."""

from collections import defaultdict

from django.db import transaction

from dashboard.services.results.history import NewPoint, put_points, repack
from dashboard.services.uploads.judging import judge_uploads, judge_uploads_against
from dashboard.services.uploads.points import batches, counted_values, lock_commits, median
from dashboard.storage.projects.models import Refresh
from dashboard.storage.results.models import Point
from dashboard.storage.uploads.models import Upload


def void_upload(upload: Upload, actor: str, reason: str) -> bool:
    """Void an upload, or return False if it was void already. Call it in a transaction."""
    void = upload.project.voids.create(what=f"Upload {upload.pk}", actor=actor, reason=reason)
    if not Upload.objects.filter(pk=upload.pk, void=None).update(void=void):
        void.delete()
        return False
    recount(upload)
    return True


def recount(upload: Upload) -> None:
    """Recompute the points or the verdict that an upload feeds, after it was voided or restored."""
    if upload.pull_key:
        judge_uploads(upload.project, upload.pull_key, upload.head)
        transaction.on_commit(lambda: Refresh.mark(upload.project_id, upload.pull_key))
        return
    touched = defaultdict(set)
    for series, sha, segment in upload.results.values_list("series", "sha", "segment"):
        touched[sha].add((series, sha, segment))
    for shas in batches(sorted(touched)):
        _recount_points(upload, {key for sha in shas for key in touched[sha]})
        judge_uploads_against(upload.project, shas)


def _recount_points(upload: Upload, keys: set[tuple[int, str, str]]) -> None:
    commits = lock_commits(upload.project, dict.fromkeys(sha for _, sha, _ in keys))
    points = Point.objects.filter(commit__in=commits.values()).select_related("commit")
    stored = {(point.series_id, point.commit.sha, point.segment): point for point in points}
    values, fresh, lost = counted_values(upload.project, commits), [], []
    for key in keys:
        if (point := stored.get(key)) and point.run_id:
            continue
        if key in values:
            fresh.append(
                NewPoint(
                    key[0],
                    commits[key[1]],
                    key[2],
                    median(values[key]),
                    imported=bool(point and point.imported),
                )
            )
        elif point:
            lost.append(point)
    put_points(fresh)
    for some in batches(lost):
        Point.objects.filter(pk__in=[point.pk for point in some]).delete()
    if lost:
        repack({each.series_id for each in lost}, min(each.commit.position or 0 for each in lost))
