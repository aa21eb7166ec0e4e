"""Verifies a delivery, stores it, and answers at once."""

import hashlib
import hmac
import logging
from http import HTTPStatus
from urllib.parse import parse_qs

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from dashboard.storage.encryption import WrongKey
from dashboard.storage.github.models import Connection, Event

log = logging.getLogger(__name__)


@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    try:
        connection = _signer(request)
    except WrongKey as error:
        log.error("a webhook was refused: %s", error)
        why = "the server cannot read its webhook secret; see its log"
        return JsonResponse({"error": why}, status=HTTPStatus.SERVICE_UNAVAILABLE)
    if not connection:
        why = "X-Hub-Signature-256 matches no connection's webhook secret"
        return JsonResponse({"error": why}, status=HTTPStatus.FORBIDDEN)
    delivery, kind = (request.headers.get(f"X-GitHub-{name}", "") for name in ("Delivery", "Event"))
    if not all(0 < len(text) <= 100 and text.isprintable() for text in (delivery, kind)):
        why = "X-GitHub-Delivery and X-GitHub-Event are required"
        return JsonResponse({"error": why}, status=HTTPStatus.BAD_REQUEST)
    payload = request.body
    if payload.startswith(b"payload="):
        payload = parse_qs(payload.decode(errors="replace")).get("payload", [""])[0].encode()
    Event.objects.get_or_create(
        delivery=delivery, defaults={"connection": connection, "kind": kind, "payload": payload}
    )
    return HttpResponse(status=HTTPStatus.ACCEPTED)


def _signer(request: HttpRequest) -> Connection | None:
    claimed = request.headers.get("X-Hub-Signature-256", "").encode(errors="replace")
    for connection in Connection.objects.exclude(encrypted_webhook_secret=""):
        digest = hmac.new(connection.webhook_secret.encode(), request.body, hashlib.sha256)
        if hmac.compare_digest(f"sha256={digest.hexdigest()}".encode(), claimed):
            return connection
    return None
