"""What only a project's admins see and change: its configuration, members and tokens."""

from typing import Any

from allauth.socialaccount.models import SocialAccount
from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.services.errors import Declined
from dashboard.storage.projects.models import ApiToken, Project, Role
from dashboard.storage.runs.models import Worker
from dashboard.web.access import action, cleaned, named_project, show
from dashboard.web.forms import ProjectForm
from dashboard.web.paging import page_of


class MemberForm(forms.Form):
    name = forms.CharField(max_length=150)
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int, required=False)


class TokenForm(forms.Form):
    name = forms.SlugField(max_length=50)
    scopes = forms.MultipleChoiceField(choices=ApiToken.Scope.choices)


@login_required
def settings_page(request: HttpRequest, name: str) -> HttpResponse:
    project, context = named_project(request, name, Role.ADMIN), {}
    form = ProjectForm(request.POST if "text" in request.POST else None, instance=project)
    if form.is_valid():
        if apply_project(form.cleaned_data["text"])[1] != "unchanged":
            messages.success(request, Actor.of(request).did(project, "Changed the configuration"))
        return redirect("settings", name)
    if "new_token" in request.POST:
        try:
            context["secret"] = _issue(Actor.of(request), project, cleaned(TokenForm(request.POST)))
        except Declined as refusal:
            messages.error(request, str(refusal))
    answer = show(
        request,
        "settings.html",
        project,
        form=form,
        members=project.members.select_related("user").prefetch_related("user__socialaccount_set"),
        roles=Role.choices,
        tokens=project.tokens.order_by("name"),
        scopes=ApiToken.Scope.values,
        page=page_of(request, project.actions.order_by("-pk")),
        **context,
    )
    answer["Cache-Control"] = "no-store"
    return answer


def _issue(actor: Actor, project: Project, form: dict[str, Any]) -> str:
    name = form["name"]
    if ApiToken.objects.filter(name=name).exists() or Worker.objects.filter(name=name).exists():
        raise Declined(f"The name {name} is taken; choose another, or revoke that token first.")
    actor.did(project, f"Created the token {name}: {', '.join(form['scopes'])}")
    return ApiToken.issue(name, project, form["scopes"])


@action
def revoke(request: HttpRequest, name: str) -> tuple[str, str]:
    project, token = named_project(request, name, Role.ADMIN), request.POST.get("name", "")
    if not project.tokens.filter(name=token).delete()[0]:
        raise Declined("There is no such token.")
    return Actor.of(request).did(project, f"Revoked the token {token}"), ""


@action
def set_role(request: HttpRequest, name: str) -> tuple[str, str]:
    project, form = named_project(request, name, Role.ADMIN), cleaned(MemberForm(request.POST))
    user, actor = _find_user(form["name"]), Actor.of(request)
    if user == request.user and not user.is_superuser:
        raise Declined("Another admin must change your own role.")
    if not form["role"]:
        project.members.filter(user=user).delete()
        return actor.did(project, f"Removed the member {user}"), ""
    project.members.update_or_create(user=user, defaults={"role": form["role"]})
    return actor.did(project, f"Made {user} {Role(form['role']).label}"), ""


def _find_user(name: str) -> User:
    """`@LOGIN` names a GitHub account, which a local account of that name need not be."""
    if name.startswith("@"):
        accounts = SocialAccount.objects.filter(
            provider="github", extra_data__login__iexact=name[1:]
        )
        users = User.objects.filter(socialaccount__in=accounts).order_by("-last_login")
    else:
        users = User.objects.filter(username=name)
    if user := users.first():
        return user
    raise Declined(f"There is no account {name}. A GitHub user must sign in once first.")
