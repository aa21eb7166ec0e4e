"""Puts a synthetic project together, a stretch of its branch at a time."""

from django.db import connection, transaction

from benchmarks.errors import UsageError
from dashboard.alerts.checking import check_project
from dashboard.projects.models import Project
from dashboard.results.history import BLOCK_POSITIONS
from dashboard.synthetic.aftermath import bisect_newest_alerts, triage_old_alerts
from dashboard.synthetic.branch import Branch
from dashboard.synthetic.course import Course
from dashboard.synthetic.pulls import Pulls
from dashboard.synthetic.setting import create_setting
from dashboard.synthetic.specimens import Specimens

POINTS_A_COMMIT = 39
_STRETCH = 16 * BLOCK_POSITIONS


@transaction.atomic
def generate(name: str, commits: int, pull_requests: int, seed: int = 0) -> Project:
    """All of it, or nothing. One seed gives the same values; the dates end at the present."""
    if commits < 2 or not 0 <= pull_requests < commits:
        raise UsageError("a synthetic project needs two commits, and fewer pull requests than that")
    setting = create_setting(name)
    project, course = setting.project, Course(setting, commits, seed)
    specimens = Specimens(setting, seed)
    pulls = Pulls(setting, course, specimens, pull_requests, seed)
    branch = Branch(setting, course, specimens, pulls, seed)
    _defer_no_checks()
    for count, start in enumerate(range(0, commits + 1, _STRETCH), start=1):
        branch.grow(range(max(1, start), min(start + _STRETCH, commits + 1)))
        if count.bit_count() == 1:  # whenever the tables have doubled
            _analyse()
        check_project(project)
    branch.tag()
    bisect_newest_alerts(setting, course, specimens)
    triage_old_alerts(setting, seed)
    project.tip = course.sha(commits)
    project.save(update_fields=["tip"])
    _analyse()
    return project


def _defer_no_checks() -> None:
    """Each foreign key would wait in memory for the commit. A superuser may skip the checks."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SHOW is_superuser")
            may_skip = cursor.fetchone()[0] == "on"
            skip = "SET LOCAL session_replication_role = replica"
            cursor.execute(skip if may_skip else "SET CONSTRAINTS ALL IMMEDIATE")


def _analyse() -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")
