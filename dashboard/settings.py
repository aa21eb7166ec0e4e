"""Settings come from the environment; docs/settings.md lists them. None is required."""

import math
import os
import secrets
from pathlib import Path
from typing import cast
from urllib.parse import SplitResult, urlsplit

import django_stubs_ext
import environ
from csp.constants import NONE, SELF
from filelock import FileLock

from benchmarks.addresses import address_setting
from benchmarks.errors import UsageError
from benchmarks.home import home, number_setting, served_url_file
from benchmarks.messages import LEASE_SECONDS

django_stubs_ext.monkeypatch()  # lets admin classes and forms take type parameters

_GITHUB = "https://github.com"
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package.
_ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").exists() else _PACKAGE.parent

PACELINE_HOME = home()
_served = served_url_file().read_text() if served_url_file().exists() else ""
PACELINE_URL = (address_setting("PACELINE_URL") or _served or "http://127.0.0.1:8000").rstrip("/")
PACELINE_DOCS_URL = (address_setting("PACELINE_DOCS_URL") or PACELINE_URL).rstrip("/")


def _site(name: str, url: str) -> SplitResult:
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname or address.path:
        raise UsageError(f"{name} must look like https://pace.example, not {url!r}")
    return address


_address = _site("PACELINE_URL", PACELINE_URL)
_docs_address = _site("PACELINE_DOCS_URL", PACELINE_DOCS_URL)


PACELINE_LEASE_SECONDS = number_setting("PACELINE_LEASE_SECONDS", LEASE_SECONDS, above_zero=True)
PACELINE_KEEP_LOGS_DAYS = number_setting("PACELINE_KEEP_LOGS_DAYS", 90, above_zero=True)
PACELINE_UPLOADS_PER_MINUTE = math.ceil(
    number_setting("PACELINE_UPLOADS_PER_MINUTE", 120, above_zero=True)
)
PACELINE_METRICS_TOKEN = os.environ.get("PACELINE_METRICS_TOKEN", "")
PACELINE_GITHUB_URL = (os.environ.get("PACELINE_GITHUB_URL") or _GITHUB).rstrip("/")
PACELINE_GITHUB_CLIENT_ID = os.environ.get("PACELINE_GITHUB_CLIENT_ID", "")
PACELINE_NOTIFY = {
    name.removeprefix("PACELINE_NOTIFY_"): value
    for name, value in os.environ.items()
    if name.startswith("PACELINE_NOTIFY_")
}


def _mail() -> dict[str, object]:
    url = address_setting("EMAIL_URL") or "smtp://localhost:25"
    if not url.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
        raise UsageError("EMAIL_URL must look like smtp+tls://USER:PASSWORD@HOST:587")
    return dict(environ.Env.email_url_config(url))


def _stored_secret(name: str) -> str:
    path = PACELINE_HOME / name
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
    return path.read_text()


def _database() -> dict[str, object]:
    url = address_setting("DATABASE_URL")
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
    else:
        # A database that falls silent must fail its queries, and not hold their threads for good.
        limits = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
        database["OPTIONS"] = limits | cast(dict[str, int], database.get("OPTIONS", {}))
    return {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True, **database}


SECRET_KEY = os.environ.get("PACELINE_SECRET_KEY") or _stored_secret("secret-key")
PACELINE_CREDENTIALS_KEY = os.environ.get("PACELINE_CREDENTIALS_KEY") or _stored_secret(
    "credentials-key"
)
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _address.hostname, _docs_address.hostname]
CSRF_TRUSTED_ORIGINS = [PACELINE_URL]
CSRF_FAILURE_VIEW = "dashboard.web.access.expired_form"
if _address.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    ALLAUTH_TRUSTED_PROXY_COUNT = 1  # or all visitors would share the proxy's address
    SECURE_REDIRECT_EXEMPT = ["^worker/", "^healthz$", "^metrics$"]  # reached without the proxy too
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
DATABASES = {"default": _database()}
CACHES = {
    # Only for rate limits. On disk, so that all web processes share it, with or without Redis.
    "default": {
        "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
        "LOCATION": PACELINE_HOME / "limits",
        "OPTIONS": {"MAX_ENTRIES": 5000},
    }
}
vars().update(_mail(), EMAIL_TIMEOUT=30)
DEFAULT_FROM_EMAIL = os.environ.get("PACELINE_EMAIL_FROM") or f"paceline@{_address.hostname}"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024 * 1024  # a report may hold a log for every case

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "ninja",  # for Swagger UI's files, so that the API's manual needs no other host
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "dashboard.web.accounts.apps.GitHubSignIn",
    "dashboard.storage.projects",
    "dashboard.storage.runs",
    "dashboard.storage.results",
    "dashboard.storage.automerge",
    "dashboard.storage.github",
    "dashboard.storage.previews",
    "dashboard.storage.uploads",
    "dashboard.storage.alerts",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "dashboard.web.api.root.shape_errors",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "dashboard.web.middleware.refuse_nul",
    "dashboard.web.middleware.confine_docs_host",
]
PREVIEW_PATHS = ("/docs/", "/docs-pass/")
CONTENT_SECURITY_POLICY = {
    "EXCLUDE_URL_PREFIXES": PREVIEW_PATHS,  # they have a sandbox of their own
    "DIRECTIVES": {
        **{name: [NONE] for name in ("default-src", "base-uri", "frame-ancestors")},
        **{name: [SELF] for name in ("script-src", "style-src", "img-src", "connect-src")},
        # Browsers hold a form's redirects to this too, and signing in may lead to these.
        "form-action": [SELF, PACELINE_DOCS_URL, PACELINE_GITHUB_URL],
    },
}
ROOT_URLCONF = "dashboard.web.urls"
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
            "builtins": ["dashboard.web.filters"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # so that there is no collectstatic step
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "/"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword")
]
LOGIN_PAUSE_SECONDS = 300
ACCOUNT_RATE_LIMITS = {
    "login_failed": f"100/{LOGIN_PAUSE_SECONDS}s/ip,10/{LOGIN_PAUSE_SECONDS}s/key"
}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SIGNUP_FIELDS = ["username*"]
SOCIALACCOUNT_PROVIDERS = {
    "github": {
        "APP": {
            "client_id": PACELINE_GITHUB_CLIENT_ID,
            "secret": os.environ.get("PACELINE_GITHUB_CLIENT_SECRET", ""),
        },
        **({} if PACELINE_GITHUB_URL == _GITHUB else {"GITHUB_URL": PACELINE_GITHUB_URL}),
    }
}
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacting": {"class": "benchmarks.logs.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "redacting"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
