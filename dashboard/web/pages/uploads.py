"""The upload page, and what each upload held."""

from typing import Any, get_args

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import F, OuterRef, Q, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from benchmarks.errors import UsageError
from benchmarks.formats.detect import LARGEST_BYTES, read_results
from benchmarks.formats.summary import UploadPreview
from dashboard.services.actions import void_upload
from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.services.uploads.previewing import held, hold, preview_upload
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.projects.models import Project, Role
from dashboard.storage.uploads.models import Upload
from dashboard.web.access import action, cleaned, named_project, owned, show
from dashboard.web.api.exports import Table
from dashboard.web.pages.runs import ReasonForm
from dashboard.web.paging import page_of
from dashboard.web.upload_limit import TooOften, check_upload_limit

_ROWS_A_PAGE = 100
_SERIES_PREVIEWED = 500


class UploadForm(forms.Form):
    file = forms.FileField(required=False, allow_empty_file=True)
    text = forms.CharField(required=False, strip=False)
    held = forms.CharField(required=False)  # in place of both, once a preview is confirmed
    name = forms.CharField(required=False, max_length=255)
    commit = forms.CharField(required=False, max_length=255)
    pull_key = forms.CharField(required=False, max_length=255, label="Pull request")
    device = forms.CharField(required=False, max_length=200)
    framework = forms.CharField(required=False, max_length=50)


def upload_list(request: HttpRequest, name: str, problem: str = "") -> HttpResponse:
    project = named_project(request, name)
    uploads = project.uploads.defer("notes").order_by("-pk")
    context = {"page": page_of(request, uploads), "tables": get_args(Table), "problem": problem}
    return show(request, "uploads.html", project, **context)


def upload_detail(request: HttpRequest, number: int) -> HttpResponse:
    upload = owned(request, Upload.objects.all(), number)
    results = upload.all_results.select_related("series__testbed").defer("samples")
    if not upload.head:
        position = upload.project.commits.filter(sha=OuterRef("sha")).values("position")
        results = results.annotate(position=Subquery(position))
    newest_first: list[Any] = [] if upload.head else [F("position").desc(nulls_first=True), "sha"]
    in_order = results.alias(is_broken=Q(value=None)).order_by("-is_broken", *newest_first, "pk")
    return show(
        request,
        "upload.html",
        upload.project,
        upload=upload,
        pull=upload.project.pull_requests.filter(key=upload.pull_key).first(),
        parts=upload.parts.count() if upload.part_of else 1,
        page=page_of(request, in_order, _ROWS_A_PAGE),
    )


@action
def void(request: HttpRequest, number: int) -> tuple[str, str]:
    upload = owned(request, Upload.objects.all(), number, Role.MAINTAINER)
    reason, all_parts = cleaned(ReasonForm(request.POST))["reason"], "all_parts" in request.POST
    return void_upload(Actor.of(request), upload, reason, all_parts=all_parts), ""


@login_required
def receive(request: HttpRequest, name: str) -> HttpResponse:
    """Preview or store an upload. A refusal shows the form again, with what was typed."""
    project, actor = named_project(request, name, Role.MAINTAINER), Actor.of(request)
    if request.method != "POST":
        return redirect("uploads", name)
    try:
        form = cleaned(UploadForm(request.POST, request.FILES))
        content, file_name = _content(project, form)
        check_upload_limit(request, actor)
        parsed, origin = read_results(content, file_name), Origin(actor.name, file_name, **form)
        if "preview" in request.POST:
            preview = preview_upload(project, parsed, origin)
            fields = form | {"name": file_name, "held": hold(project, content)}
            return _show_preview(request, project, preview, fields)
        upload, is_new = store_upload(project, parsed, origin)
    except (Declined, UsageError, TooOften) as problem:
        answer = upload_list(request, name, f"Nothing was stored: {problem}")
        answer.status_code = 429 if isinstance(problem, TooOften) else 400
        return answer
    if is_new:
        messages.success(request, actor.did(project, f"Stored {upload.count} results as {upload}"))
    else:
        messages.success(request, "These very results were stored before. Nothing has changed.")
    return redirect(upload)


def _content(project: Project, form: dict[str, Any]) -> tuple[bytes, str]:
    """The file and its name. Takes their fields out of the form's."""
    file, text, key, name = (form.pop(each) for each in ("file", "text", "held", "name"))
    if key:
        return held(project, key), name
    if bool(file) == bool(text.strip()):
        raise Declined("either choose a file, or paste its text")
    return (file.read(LARGEST_BYTES + 1), file.name) if file else (text.encode(), "")


def _show_preview(
    request: HttpRequest, project: Project, preview: UploadPreview, fields: dict[str, Any]
) -> HttpResponse:
    doubtful_first = sorted(preview.series, key=lambda each: (not each.broken, not each.is_guessed))
    rows = doubtful_first[:_SERIES_PREVIEWED]
    return show(request, "upload_preview.html", project, preview=preview, rows=rows, fields=fields)
