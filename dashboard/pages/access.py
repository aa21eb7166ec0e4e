"""A private project exists only for people who are signed in."""

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from dashboard.projects.models import Project


def may_see(request: HttpRequest, project: Project) -> bool:
    return request.user.is_authenticated or not project.is_private


def require_sight(request: HttpRequest, project: Project) -> Project:
    if not may_see(request, project):
        raise Http404
    return project


def named_project(request: HttpRequest, name: str) -> Project:
    return require_sight(request, get_object_or_404(Project, name=name))
