"""Encrypts stored credentials, with a key that is in neither the database nor its backups."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings


class WrongKey(Exception):
    def __init__(self) -> None:
        super().__init__(
            "GitHub's credentials were encrypted with another key; copy the file credentials-key "
            "from the PACELINE_HOME that stored them (or set the same PACELINE_CREDENTIALS_KEY), "
            "or else connect GitHub again"
        )


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def decrypt(stored: str) -> str:
    try:
        return _cipher().decrypt(stored).decode() if stored else ""
    except InvalidToken:
        raise WrongKey from None


def _cipher() -> Fernet:
    key = hashlib.sha256(settings.PACELINE_CREDENTIALS_KEY.strip().encode()).digest()
    return Fernet(base64.urlsafe_b64encode(key))
