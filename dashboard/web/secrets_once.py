"""Shows a new token once, on the page after its form, so that reloading sends nothing again."""

from django.http import HttpRequest

from dashboard.storage.encryption import decrypt, encrypt

_KEY = "new token"


def hand_over(request: HttpRequest, secret: str) -> None:
    request.session[_KEY] = encrypt(secret)  # sessions are in the database


def take(request: HttpRequest) -> str:
    return decrypt(request.session.pop(_KEY, ""))
