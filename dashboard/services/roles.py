"""Who may see a project, and who may do what in it."""

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser, User

from dashboard.storage.projects.models import Project, Role

Visitor = AbstractBaseUser | AnonymousUser


def role_of(visitor: Visitor, project: Project) -> Role | None:
    """The visitor's role in a project, or None if they may not know that it exists."""
    role = None if project.is_private else Role.VIEWER
    if not isinstance(visitor, User) or not visitor.is_active:
        return role
    if visitor.is_superuser:
        return Role.ADMIN
    if "_roles" not in vars(visitor):
        vars(visitor)["_roles"] = dict(visitor.memberships.values_list("project", "role"))
    if project.pk in vars(visitor)["_roles"]:
        role = Role(vars(visitor)["_roles"][project.pk])
    if role is Role.VIEWER and visitor.is_staff and visitor.has_perm("runs.change_run"):
        return Role.MAINTAINER
    return role


def has_role(visitor: Visitor, project: Project, least: Role) -> bool:
    return (role_of(visitor, project) or 0) >= least


def projects_of(visitor: Visitor, least: Role = Role.VIEWER) -> list[Project]:
    everything = Project.objects.select_related("configuration")
    return [project for project in everything if has_role(visitor, project, least)]
