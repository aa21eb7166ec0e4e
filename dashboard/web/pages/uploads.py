"""The upload page, and what each upload held."""

from typing import get_args

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from benchmarks.errors import UsageError
from benchmarks.formats.detect import LARGEST_BYTES, read_results
from dashboard.services.actions import void_upload
from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.projects.models import Role
from dashboard.storage.uploads.models import Upload
from dashboard.web.access import action, cleaned, named_project, owned, show
from dashboard.web.api.exports import Table
from dashboard.web.pages.runs import ReasonForm
from dashboard.web.paging import page_of
from dashboard.web.upload_limit import TooOften, check_upload_limit


class UploadForm(forms.Form):
    file = forms.FileField(required=False, allow_empty_file=True)
    text = forms.CharField(required=False, strip=False)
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
    results = upload.results.select_related("series__testbed").defer("samples")
    return show(
        request,
        "upload.html",
        upload.project,
        upload=upload,
        pull=upload.project.pull_requests.filter(key=upload.pull_key).first(),
        page=page_of(request, results.order_by("-broken", "pk"), 100),
    )


@action
def void(request: HttpRequest, number: int) -> tuple[str, str]:
    upload = owned(request, Upload.objects.all(), number, Role.MAINTAINER)
    return void_upload(Actor.of(request), upload, **cleaned(ReasonForm(request.POST))), ""


@login_required
def receive(request: HttpRequest, name: str) -> HttpResponse:
    """Store an upload from the form. A refusal shows the form again, with what was typed."""
    project, actor = named_project(request, name, Role.MAINTAINER), Actor.of(request)
    if request.method != "POST":
        return redirect("uploads", name)
    try:
        form = cleaned(UploadForm(request.POST, request.FILES))
        file, text = form.pop("file"), form.pop("text")
        if bool(file) == bool(text.strip()):
            raise Declined("either choose a file, or paste its text")
        check_upload_limit(request, actor)
        parsed = read_results(file.read(LARGEST_BYTES + 1) if file else text.encode())
        upload, is_new = store_upload(
            project, parsed, Origin(actor.name, file.name if file else "", **form)
        )
    except (Declined, UsageError, TooOften) as problem:
        answer = upload_list(request, name, f"Nothing was stored: {problem}")
        answer.status_code = 429 if isinstance(problem, TooOften) else 400
        return answer
    if is_new:
        messages.success(request, actor.did(project, f"Stored {upload.count} results as {upload}"))
    else:
        messages.success(request, "These very results were stored before. Nothing has changed.")
    return redirect(upload)
