"""Leads a superuser from an empty server to the bot's first comment."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from dashboard.reports.pool_view import is_live, pools_of
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.services.errors import Declined
from dashboard.services.queue.sweeper import is_scheduler_on_time
from dashboard.storage.github.models import Connection, PostedComment
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Worker
from dashboard.web import secrets_once
from dashboard.web.access import action, cleaned, for_superusers
from dashboard.web.forms import ProjectForm


class WorkerForm(forms.Form):
    name = forms.SlugField(max_length=50)
    pool = forms.CharField(max_length=50)


@for_superusers
@never_cache
def guide(request: HttpRequest) -> HttpResponse:
    projects = list(Project.active().select_related("configuration"))
    commented = PostedComment.objects.exclude(comment_id=None).select_related(
        "pull_request__project"
    )
    secret = secrets_once.take(request)
    context = {
        "live": not secret,
        "site": settings.PACELINE_URL,
        "secret": secret,
        "has_scheduler": is_scheduler_on_time(),
        "projects": projects,
        "pools": pools_of(projects) or ["default"],
        "workers": [worker for worker in Worker.objects.order_by("name") if is_live(worker)],
        "connections": Connection.objects.all(),
        "commenting": [p for p in projects if p.config.github and p.config.github.comment != "off"],
        "first_comment": commented.order_by("pk").first(),
    }
    return render(request, "setup.html", context)


@for_superusers
def new_project(request: HttpRequest) -> HttpResponse:
    form = ProjectForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        project = apply_project(form.cleaned_data["file"], Actor.of(request))[0]
        messages.success(request, f"Added the project {project}.")
        return redirect("setup")
    return render(request, "new_project.html", {"form": form})


@for_superusers
@action
@transaction.atomic
def add_worker(request: HttpRequest) -> tuple[str, str]:
    form = cleaned(WorkerForm(request.POST))
    if Worker.objects.filter(name=form["name"]).exclude(token_hash="").exists():
        raise Declined(f"There is a worker called {form['name']} already; choose another name.")
    secrets_once.hand_over(request, Worker.issue_token(form["name"], form["pool"]))
    text = f"Created a token for worker {form['name']} of pool {form['pool']}"
    return Actor.of(request).did(None, text), reverse("setup")
