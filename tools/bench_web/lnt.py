"""LLVM LNT, in a virtual environment of its own, with its regression detection on."""

import contextlib
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from django.db import connection

from tools.bench_web.serving import client, gunicorn
from tools.bench_web.workload import results_of
from tools.throwaway import ServerFailed, free_port

_VERSION = "0.4.21"
_API = "/api/db_default/v4/nts"
_EXECUTION_TIME = 3  # its place among the fields of the suite `nts`


class NotInstalled(Exception):
    pass


class Lnt:
    chart_path = f"{_API}/graph/1/1/{_EXECUTION_TIME}"  # the first of a commit's results

    def __init__(self, url: str, api: httpx.Client) -> None:
        self.url, self._api = url, api

    def upload(self, commits: int) -> float:
        """Seconds. It looks for regressions before it answers."""
        began = time.perf_counter()
        for position in range(1, commits + 1):
            tests = [
                {"name": f"{each.name}/{each.framework}/{each.unit}", "execution_time": each.value}
                for each in results_of(position)
            ]
            report = {
                "format_version": "2",
                "machine": {"name": "synthetic"},
                "run": {"llvm_project_revision": str(position)},
                "tests": tests,
            }
            answer = self._api.post(f"{_API}/runs", json=report)
            if answer.status_code != httpx.codes.MOVED_PERMANENTLY:
                raise ServerFailed(f"LNT answered {answer.status_code}: {answer.text[:300]}")
        return time.perf_counter() - began


def find_environment(named: Path | None) -> Path:
    if named:
        if not (named / "bin/lnt").exists():
            raise NotInstalled(f"there is no {named / 'bin/lnt'}")
        return named.absolute()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "paceline" / f"lnt-{_VERSION}"
    if not (path / "installed").exists():
        packages = [f"llvm-lnt=={_VERSION}", "gunicorn>=27", "psycopg2-binary"]
        if problem := _run(sys.executable, "-m", "venv", "--clear", path) or _run(
            path / "bin/pip", "install", "--quiet", *packages
        ):
            raise NotInstalled(problem)
        (path / "installed").touch()
    return path


@contextlib.contextmanager
def serve(environment: Path, folder: Path) -> Iterator[Lnt]:
    """With a database of its own in Paceline's PostgreSQL."""
    server = urlsplit(os.environ["DATABASE_URL"]).netloc
    database, token = f"lnt_{secrets.token_hex(4)}", secrets.token_hex(16)
    instance, url = folder / "lnt", f"http://127.0.0.1:{free_port()}"
    options = [f"--db-dir=postgresql://{server}", f"--default-db={database}"]
    options += [f"--api-auth-token={token}", "--wsgi=lnt_wsgi.py"]
    _execute(f"CREATE DATABASE {database}")
    try:
        if problem := _run(environment / "bin/lnt", "create", instance, *options):
            raise ServerFailed(f"lnt create failed: {problem}")
        python = str(environment / "bin/python")
        with (
            gunicorn(python, url, ["lnt_wsgi:application"], folder / "lnt.log", instance),
            client(url, {"AuthToken": token}) as api,
        ):
            yield Lnt(url, api)
    finally:
        _execute(f"DROP DATABASE {database} WITH (FORCE)")


def _run(*command: str | Path) -> str:
    """The end of its complaint, if it fails."""
    done = subprocess.run(command, capture_output=True, text=True)
    return (done.stderr.strip()[-500:] or f"status {done.returncode}") if done.returncode else ""


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)
