"""One run of the benchmark: fills the database, starts the servers, and goes through the parts."""

import argparse
import contextlib
import subprocess
import sys
import time
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from benchmarks.errors import UsageError
from dashboard.commands.database import migrate
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Point
from tools.bench_web import lnt, serving, uploading, visiting
from tools.bench_web.addresses import Addresses, admins_addresses, visitors_addresses
from tools.bench_web.report import WebReport
from tools.bench_web.side_by_side import compare
from tools.bench_web.workload import RESULTS_A_COMMIT
from tools.throwaway import ServerFailed

_PROJECT = "synthetic"
_ADMIN = "bench-web-admin"
_MOST_UPLOADS_A_SECOND = 100  # while the readers read
_UPLOADS_TO_SHOW = 5


def measure(args: argparse.Namespace, folder: Path) -> WebReport:
    if "browser" in args.only:
        visiting.find_chromium()
    project, url = _synthetic_project(args.points), settings.PACELINE_URL
    report = WebReport(Point.objects.filter(series__project=project).count())
    commits = 2 * args.commits + _UPLOADS_TO_SHOW + _MOST_UPLOADS_A_SECOND * args.reader_seconds
    with contextlib.ExitStack() as stack:
        _remove_own_rows()
        stack.callback(_remove_own_rows)
        uploader = stack.enter_context(uploading.uploader(url, folder, commits))
        web = stack.enter_context(serving.paceline(url, folder))
        _await_scheduler(uploader.project)
        if "uploads" in args.only:
            _compare_uploads(args, folder, uploader, report)
        else:
            uploader.upload(_UPLOADS_TO_SHOW)
        addresses = visitors_addresses(project, uploader.project, args.requests)
        if "pages" in args.only:
            _say("Timing the pages")
            every = addresses | admins_addresses(project, args.requests)
            report.pages = {
                "anonymous": visiting.time_pages(url, _matching(addresses, args.match), {}),
                "admin": visiting.time_pages(url, _matching(every, args.match), _admins_cookie()),
            }
        if "browser" in args.only:
            _say("Drawing charts in Chromium")
            report.drawing = visiting.time_drawing(url, project)
        if "readers" in args.only:
            _say("Reading during uploads")
            seconds = args.reader_seconds
            report.load = visiting.read_during_uploads(url, addresses, uploader, seconds)
        report.peak_megabytes = serving.peak_megabytes(web)
    return report


def _synthetic_project(points: int) -> Project:
    migrate()
    if real := Project.objects.filter(synthetic=False).exclude(name=uploading.NAME).first():
        raise UsageError(f"the database holds the real project {real}; use one without any")
    if not Project.objects.filter(name=_PROJECT).exists():
        _say(f"Generating {points:,} points")
        tool = [sys.executable, "-m", "tools.synthetic_project", f"--name={_PROJECT}"]
        if subprocess.run([*tool, f"--points={points}"], stdout=sys.stderr).returncode:
            raise UsageError("the synthetic project could not be generated")
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")  # or autovacuum would do it during the timings
    return Project.objects.get(name=_PROJECT)


def _remove_own_rows() -> None:
    """So that a kept database starts each run alike."""
    Project.objects.filter(name=uploading.NAME).delete()
    User.objects.filter(username=_ADMIN).delete()


def _await_scheduler(project: Project) -> None:
    """Its first poll shows that it is up, so its start is not counted as upload time."""
    unpolled = Project.objects.filter(pk=project.pk, polled_at=project.polled_at)
    deadline = time.monotonic() + serving.START_SECONDS
    while unpolled.exists():
        if time.monotonic() > deadline:
            raise ServerFailed("the scheduler did not start")
        time.sleep(0.1)


def _compare_uploads(
    args: argparse.Namespace, folder: Path, uploader: uploading.Uploader, report: WebReport
) -> None:
    with contextlib.ExitStack() as stack:
        peer = None
        if not args.no_lnt:
            _say("Starting LNT")
            try:
                peer = stack.enter_context(lnt.serve(lnt.find_environment(args.lnt), folder))
            except lnt.NotInstalled as problem:
                report.no_lnt = f"it could not be installed: {problem}"
        _say(f"Uploading {args.commits} commits")
        report.commits = args.commits
        report.servers = compare(settings.PACELINE_URL, uploader, peer, args.commits)
        seconds = uploader.upload(args.commits, in_one_file=True)
        report.imported_per_second = args.commits * RESULTS_A_COMMIT / seconds


def _matching(addresses: Addresses, text: str) -> Addresses:
    return {kind: paths for kind, paths in addresses.items() if text in kind}


def _admins_cookie() -> dict[str, str]:
    browser, name = Client(), settings.SESSION_COOKIE_NAME
    browser.force_login(User.objects.create_superuser(_ADMIN))
    return {"Cookie": f"{name}={browser.cookies[name].value}"}


def _say(step: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {step}", file=sys.stderr)
