"""Keeps the tests out of a real installation's folder and broker."""

import atexit
import os
import shutil
import tempfile

from tools.throwaway import PostgreSQL

os.environ["PACELINE_HOME"] = tempfile.mkdtemp(prefix="paceline-tests-")
atexit.register(shutil.rmtree, os.environ["PACELINE_HOME"], ignore_errors=True)
for name in ("REDIS_URL", "PACELINE_URL", "PACELINE_DOCS_URL", "DATABASE_URL"):
    os.environ.pop(name, None)
database = os.environ.get("PACELINE_TEST_DATABASE") == "postgresql" and PostgreSQL.is_installed()
if database:
    _server = PostgreSQL(fast=True).__enter__()
    atexit.register(_server.__exit__)
    os.environ["DATABASE_URL"] = _server.url

from dashboard.settings import *  # noqa: E402, F403

os.environ.pop("DATABASE_URL", None)
# A file, so that the live server's threads get connections of their own.
if not database:
    DATABASES["default"]["TEST"] = {"NAME": str(PACELINE_HOME / "test.sqlite3")}  # noqa: F405
    # Without an ORDER BY, PostgreSQL gives rows in any order, so nothing may rely on the usual.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA reverse_unordered_selects=ON"  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
