"""Previews' addresses, and the route to which CI uploads."""

import re
from datetime import timedelta
from http import HTTPStatus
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
    JsonResponse,
)
from django.http.response import HttpResponseBase
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.pages.middleware import is_on_docs_host
from dashboard.previews.archive import BadArchive
from dashboard.previews.links import preview_path
from dashboard.previews.models import Preview
from dashboard.previews.sandbox import OPENER_POLICY, serve_sandboxed
from dashboard.previews.store import blob_path, note_refusal, receive_docs
from dashboard.projects.models import ApiToken, Project, hash_token

_PASS_LASTS = timedelta(hours=8)
_passes = signing.TimestampSigner(salt="docs preview", sep="~")


@require_safe
def stable(request: HttpRequest, owner: str, repo: str, number: str, path: str) -> HttpResponseBase:
    """A sandboxed page's requests carry no cookie, so a private one gets a pass in its address."""
    preview = _find(f"{owner}/{repo}", number)
    if preview and not preview.pull_request.project.is_private:
        if _has_docs_host() and not is_on_docs_host(request):
            return _redirect(settings.PACELINE_DOCS_URL + request.get_full_path())
        return _serve(request, preview, quote(f"/docs/{owner}/{repo}/pr/{number}/"), path)
    if is_on_docs_host(request):
        return _redirect(settings.PACELINE_URL + request.get_full_path())
    if preview is None:
        raise Http404
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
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


@csrf_exempt
@require_http_methods(["PUT"])
def upload(request: HttpRequest, name: str, commit: str) -> HttpResponse:
    secret = request.headers.get("Authorization", "").removeprefix("Bearer ").strip()
    tokens = ApiToken.objects.filter(project__name=name, scope=ApiToken.Scope.DOCS)
    if not (token := tokens.filter(token_hash=hash_token(secret)).first()):
        return _error(HTTPStatus.UNAUTHORIZED, "this needs a docs token of that project")
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        return _error(HTTPStatus.BAD_REQUEST, "the address must end in the commit's full SHA")
    try:
        build = receive_docs(token.project, commit, request)
    except BadArchive as problem:
        note_refusal(token.project, commit, problem)
        return _error(HTTPStatus.BAD_REQUEST, f"the archive was refused: {problem}")
    pulls = token.project.pull_requests.filter(head=commit).values_list("key", flat=True)
    answer = {"commit": commit, "files": build.files.count(), "pull_requests": list(pulls)}
    return JsonResponse(answer, status=HTTPStatus.CREATED)


def _redirect(url: str) -> HttpResponse:
    return HttpResponseRedirect(url, headers=OPENER_POLICY)


def _error(status: HTTPStatus, text: str) -> JsonResponse:
    return JsonResponse({"error": text}, status=status)


def _has_docs_host() -> bool:
    return bool(settings.PACELINE_DOCS_URL != settings.PACELINE_URL)


def _find(slug: str, number: str) -> Preview | None:
    everyone, name = Project.objects.select_related("configuration"), slug.lower()
    projects = [each for each in everyone if each.docs_slug.lower() == name]
    projects = projects or [each for each in everyone if name in each.known_names]
    previews = Preview.objects.exclude(build=None).filter(pull_request__project__in=projects)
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
