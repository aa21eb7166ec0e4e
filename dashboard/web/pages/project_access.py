"""The forms in Settings that say who may use a project: its members and its tokens."""

from allauth.socialaccount.models import SocialAccount
from django import forms
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse

from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.storage.projects.models import ApiToken, Project, Role
from dashboard.web.access import action, cleaned, named_project
from dashboard.web.secrets_once import hand_over


class MemberForm(forms.Form):
    name = forms.CharField(max_length=150)
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int, required=False)


class TokenForm(forms.Form):
    name = forms.SlugField(max_length=50)
    scopes = forms.MultipleChoiceField(choices=ApiToken.Scope.choices)


@action
def create_token(request: HttpRequest, name: str) -> tuple[str, str]:
    project, form = named_project(request, name, Role.ADMIN), cleaned(TokenForm(request.POST))
    if project.tokens.filter(name=form["name"]).exists():
        raise Declined(f"The name {form['name']} is taken; choose another, or revoke that token.")
    hand_over(request, ApiToken.issue(form["name"], project, form["scopes"]))
    text = f"Created the token {form['name']}: {', '.join(form['scopes'])}"
    return Actor.of(request).did(project, text), reverse("settings", args=[project.name])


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
    with transaction.atomic():
        roles = dict(Project.locked(project.pk).members.values_list("user", "role"))
        present, wanted = roles.get(user.pk), form["role"] or None
        if present == wanted:
            raise Declined(f"{user} is {_describe(present)}, so nothing was changed.")
        if present and f"{user.pk}:{present}" not in request.POST.getlist("seen"):
            raise Declined(f"Nothing was changed: meanwhile, {user} became {_describe(present)}.")
        if not wanted:
            project.members.filter(user=user).delete()
            return actor.did(project, f"Removed the member {user}"), ""
        project.members.update_or_create(user=user, defaults={"role": wanted})
        return actor.did(project, f"Made {user} {_describe(wanted)}"), ""


def _describe(role: int | None) -> str:
    return str(Role(role).label) if role else "no member"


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
