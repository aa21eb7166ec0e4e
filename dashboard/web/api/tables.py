"""The rows behind each list and export, fetched with all that their schemas read."""

from django.db.models import QuerySet

from dashboard.storage.alerts.models import Alert
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.results.models import Result, Series, StoredLaunch
from dashboard.storage.runs.models import ImportedCase, ImportedLaunch, Run
from dashboard.storage.uploads.models import Upload, UploadedResult, counts_in_history


def pull_requests(project: Project) -> QuerySet[PullRequest]:
    return project.pull_requests.select_related("merge_state", "preview")


def runs(project: Project) -> QuerySet[Run]:
    return Run.with_imported.filter(project=project).select_related("pull_request")


def cases(project: Project) -> QuerySet[Result]:
    return Result.objects.filter(job__run__project=project).select_related("job__testbed")


def launches(project: Project) -> QuerySet[StoredLaunch]:
    return StoredLaunch.objects.filter(job__run__project=project).select_related("job", "worker")


def imported_cases(project: Project) -> QuerySet[ImportedCase]:
    return ImportedCase.objects.filter(run__project=project)


def imported_launches(project: Project) -> QuerySet[ImportedLaunch]:
    return ImportedLaunch.objects.filter(run__project=project)


def series(project: Project) -> QuerySet[Series]:
    return project.series.select_related("testbed")


def alerts(project: Project) -> QuerySet[Alert]:
    related = project.alerts.select_related("since", "until", "acceptance")
    return related.prefetch_related("change_points__series__testbed", "bisections")


def uploads(project: Project) -> QuerySet[Upload]:
    return project.uploads.all()


def uploads_with_repeats(project: Project) -> QuerySet[Upload]:
    return uploads(project).prefetch_related("repeats")


def uploaded_results(project: Project) -> QuerySet[UploadedResult]:
    return with_counts(UploadedResult.objects.filter(upload__project=project))


def with_counts(results: QuerySet[UploadedResult]) -> QuerySet[UploadedResult]:
    return results.select_related("series__testbed").annotate(counts=counts_in_history())
