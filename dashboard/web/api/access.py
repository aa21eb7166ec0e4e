"""Whom a request to the API comes from, and what they may do."""

from http import HTTPStatus

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from dashboard.services.audit import Actor
from dashboard.services.roles import projects_of, role_of
from dashboard.storage.projects.models import ApiToken, Project, hash_token
from dashboard.storage.sql import find

Scope = ApiToken.Scope


class Token(HttpBearer):
    """Puts a token, or True for a request without one, in `request.auth`."""

    def __call__(self, request: HttpRequest) -> ApiToken | bool:
        if "Authorization" not in request.headers:
            return True
        if token := super().__call__(request):
            assert isinstance(token, ApiToken)
            return token
        raise HttpError(HTTPStatus.UNAUTHORIZED, "the token is unknown, or was revoked")

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        for known in find(ApiToken, "token_hash = %s", hash_token(token.strip())):
            if project := Project.where("id = %s", known.project_id):
                known.project = project
                return known
        return None


def token_of(request: HttpRequest) -> ApiToken | None:
    token = getattr(request, "auth", None)
    return token if isinstance(token, ApiToken) else None


def not_found(what: str) -> HttpError:
    return HttpError(HTTPStatus.NOT_FOUND, f"there is no such {what}, or it needs another token")


def readable_projects(request: HttpRequest) -> list[Project]:
    projects, token = projects_of(request.user), token_of(request)
    return [*{*projects, *([token.project] if token and token.allows(Scope.READ) else [])}]


def readable(request: HttpRequest, name: str) -> Project:
    token = token_of(request)
    if token and name in (token.project.name, *token.project.former_names):
        if token.project.is_private:
            _require_scope(token, Scope.READ)
        return token.project
    project = Project.named(name)
    if project is None or role_of(request.user, project) is None:
        raise not_found("project")
    return project


def writable(request: HttpRequest, name: str, scope: Scope) -> tuple[Project, Actor]:
    """The project and actor of a write. It needs a token, never a cookie, which rules out CSRF."""
    if not (token := token_of(request)):
        raise HttpError(HTTPStatus.UNAUTHORIZED, f"this needs a token with the scope {scope}")
    if name not in (token.project.name, *token.project.former_names):
        raise not_found("project")
    _require_scope(token, scope)
    if token.project.archived_at:
        raise HttpError(HTTPStatus.CONFLICT, "the project is archived")
    return token.project, Actor(f"token {token.name}")


def _require_scope(token: ApiToken, scope: Scope) -> None:
    if not token.allows(scope):
        raise HttpError(HTTPStatus.FORBIDDEN, f"the token {token.name} lacks the scope {scope}")
