"""What `serve` and `demo` need from the database before they start."""

import secrets

from django.contrib.auth.models import User

from benchmarks.messages import ANY_POOL
from dashboard.storage.runs.models import Worker

ADMIN = "admin"
_WORKER = "embedded"


def create_admin(*, replace_password: bool) -> str | None:
    """Create the admin, and return its new password, or None if a superuser is kept as it is."""
    if User.objects.filter(is_superuser=True).exists() and not replace_password:
        return None
    password = secrets.token_hex(8)
    admin, _ = User.objects.get_or_create(username=ADMIN)
    admin.is_staff = admin.is_superuser = True
    admin.set_password(password)
    admin.save()
    return password


def enrol_worker() -> str:
    """Return a new token for the embedded worker. It keeps its name, and so its spool."""
    return Worker.issue_token(_WORKER, ANY_POOL)
