"""Settings come from the environment; docs/operating.md lists them. None is required."""

import os
import secrets
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import django_stubs_ext
import environ
from filelock import FileLock

from benchmarks.errors import UsageError
from benchmarks.home import home, served_url_file

django_stubs_ext.monkeypatch()  # lets admin classes and forms take type parameters

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package.
_ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").exists() else _PACKAGE.parent

PACELINE_HOME = home()
_served = served_url_file().read_text() if served_url_file().exists() else ""
PACELINE_URL = (os.environ.get("PACELINE_URL") or _served or "http://127.0.0.1:8000").rstrip("/")
PACELINE_DOCS_URL = (os.environ.get("PACELINE_DOCS_URL") or PACELINE_URL).rstrip("/")


def _site(name: str, url: str) -> SplitResult:
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname or address.path:
        raise UsageError(f"{name} must look like https://pace.example, not {url!r}")
    return address


_address = _site("PACELINE_URL", PACELINE_URL)
_docs_address = _site("PACELINE_DOCS_URL", PACELINE_DOCS_URL)


def _stored_secret() -> str:
    path = PACELINE_HOME / "secret-key"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
    return path.read_text()


def _database() -> dict[str, object]:
    url = os.environ.get("DATABASE_URL")
    if url and not url.startswith(("postgres://", "postgresql://", "sqlite://")):
        raise UsageError("DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME")
    database = (
        environ.Env.db_url_config(url)
        if url
        else {"ENGINE": "django.db.backends.sqlite3", "NAME": PACELINE_HOME / "paceline.sqlite3"}
    )
    if str(database["ENGINE"]).endswith("sqlite3"):
        # A deferred transaction that later writes fails at once, whatever the timeout.
        database["OPTIONS"] = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL",
        }
    return dict(database)


SECRET_KEY = os.environ.get("PACELINE_SECRET_KEY") or _stored_secret()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _address.hostname, _docs_address.hostname]
CSRF_TRUSTED_ORIGINS = [PACELINE_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _address.scheme == "https"
DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024 * 1024  # a report may hold a log for every case

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "dashboard.projects",
    "dashboard.runs",
    "dashboard.results",
    "dashboard.automerge",
    "dashboard.github",
    "dashboard.previews",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.pages.middleware.refuse_nul",
    "dashboard.pages.middleware.confine_docs_host",
]
ROOT_URLCONF = "dashboard.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["dashboard.pages.filters"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # so that there is no collectstatic step
LOGIN_URL = "admin:login"
TIME_ZONE = "UTC"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
