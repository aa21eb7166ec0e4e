"""The views that serve docs previews."""

from datetime import timedelta
from urllib.parse import quote

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core import signing
from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseNotModified,
    HttpResponseRedirect,
)
from django.http.response import HttpResponseBase
from django.views.decorators.http import require_safe

from dashboard.reports.docs_view import preview_path
from dashboard.services.previews.store import blob_path
from dashboard.services.roles import role_of
from dashboard.storage.previews.models import Preview
from dashboard.storage.projects.models import Project
from dashboard.web.middleware import is_on_docs_host
from dashboard.web.preview_sandbox import OPENER_POLICY, serve_sandboxed

_PASS_LASTS = timedelta(hours=8)
_passes = signing.TimestampSigner(salt="docs preview", sep="~")


@require_safe
def stable(request: HttpRequest, owner: str, repo: str, number: str, path: str) -> HttpResponseBase:
    """Serve a preview at its permanent URL, or redirect a private one to a signed URL.

    A sandboxed page's requests carry no cookie, so the signature stands in for the session.
    """
    preview = _find(f"{owner}/{repo}", number)
    if preview and not preview.pull_request.project.is_private:
        if _has_docs_host() and not is_on_docs_host(request):
            return _redirect(settings.PACELINE_DOCS_URL + request.get_full_path())
        return _serve(request, preview, quote(f"/docs/{owner}/{repo}/pr/{number}/"), path)
    if is_on_docs_host(request):
        return _redirect(settings.PACELINE_URL + request.get_full_path())
    # Asked of everyone, so that the answer does not tell which private previews exist.
    if not request.user.is_authenticated and not _is_public(f"{owner}/{repo}"):
        return redirect_to_login(request.get_full_path())
    if preview is None or role_of(request.user, preview.pull_request.project) is None:
        raise Http404
    site = settings.PACELINE_DOCS_URL if _has_docs_host() else ""
    query = f"?{request.META['QUERY_STRING']}" if request.GET else ""
    return _redirect(f"{site}/docs-pass/{_passes.sign(str(preview.pk))}/{quote(path)}{query}")


@require_safe
def with_pass(request: HttpRequest, ticket: str, path: str) -> HttpResponseBase:
    try:
        preview = Preview.objects.get(pk=_passes.unsign(ticket))
        _passes.unsign(ticket, max_age=_PASS_LASTS)
    except signing.SignatureExpired:
        again = settings.PACELINE_URL + preview_path(preview.pull_request) + quote(path)
        return _redirect(again)
    except (signing.BadSignature, Preview.DoesNotExist):
        raise Http404 from None
    return _serve(request, preview, f"/docs-pass/{ticket}/", path)


def _redirect(url: str) -> HttpResponse:
    return HttpResponseRedirect(url, headers=OPENER_POLICY)


def _has_docs_host() -> bool:
    return bool(settings.PACELINE_DOCS_URL != settings.PACELINE_URL)


def _projects(slug: str) -> list[Project]:
    everyone, name = Project.objects.select_related("configuration"), slug.lower()
    projects = [each for each in everyone if each.docs_slug.lower() == name]
    return projects or [each for each in everyone if name in each.known_names]


def _is_public(slug: str) -> bool:
    return any(not project.is_private for project in _projects(slug))


def _find(slug: str, number: str) -> Preview | None:
    previews = Preview.objects.exclude(build=None).filter(pull_request__project__in=_projects(slug))
    if number.startswith("b"):
        return previews.filter(pull_request=int(number[1:])).first()
    return previews.filter(pull_request__key=number).first()


def _serve(request: HttpRequest, preview: Preview, root: str, path: str) -> HttpResponseBase:
    if preview.build is None:
        raise Http404
    files = preview.build.files
    name = path + "index.html" if not path or path.endswith("/") else path
    if not (file := files.filter(path=name).first()):
        if files.filter(path=f"{path}/index.html").exists():
            return _redirect(f"{root}{quote(path)}/")
        raise Http404
    headers = {"ETag": f'"{file.digest}"', "Cache-Control": "private, no-cache"}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return HttpResponseNotModified(headers=headers | OPENER_POLICY)
    # With no scheme, it holds behind a proxy that ends TLS too.
    return serve_sandboxed(blob_path(file.digest), name, request.get_host() + root, headers)
