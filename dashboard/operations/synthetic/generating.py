"""Puts a synthetic project together, a stretch of its branch at a time."""

from django.db import connection, transaction

from benchmarks.errors import UsageError
from dashboard.operations.synthetic.alerts import bisect_newest_alerts, triage_old_alerts
from dashboard.operations.synthetic.branch import SyntheticBranch
from dashboard.operations.synthetic.pulls import SyntheticPulls
from dashboard.operations.synthetic.setup import create_setup
from dashboard.operations.synthetic.templates import RunTemplates
from dashboard.operations.synthetic.true_history import TrueHistory
from dashboard.services.alerts.checking import check_project
from dashboard.services.results.history import BLOCK_POSITIONS
from dashboard.storage.projects.models import Project

POINTS_A_COMMIT = 39
_STRETCH = 16 * BLOCK_POSITIONS


@transaction.atomic
def generate(name: str, commits: int, pull_requests: int, seed: int = 0) -> Project:
    """Create a synthetic project atomically. A seed fixes its values; its dates end today."""
    if commits < 2 or not 0 <= pull_requests < commits:
        raise UsageError("a synthetic project needs two commits, and fewer pull requests than that")
    setup = create_setup(name)
    project, history = setup.project, TrueHistory(setup, commits, seed)
    templates = RunTemplates(setup, seed)
    pulls = SyntheticPulls(setup, history, templates, pull_requests, seed)
    branch = SyntheticBranch(setup, history, templates, pulls, seed)
    _defer_no_checks()
    for count, start in enumerate(range(0, commits + 1, _STRETCH), start=1):
        branch.grow(range(max(1, start), min(start + _STRETCH, commits + 1)))
        if count.bit_count() == 1:  # whenever the tables have doubled
            _analyse()
        check_project(project)
    branch.tag()
    bisect_newest_alerts(setup, history, templates)
    triage_old_alerts(setup, seed)
    project.tip = history.sha(commits)
    project.save(update_fields=["tip"])
    _analyse()
    return project


def _defer_no_checks() -> None:
    """Skip PostgreSQL's foreign-key checks, or run them at once: deferred ones use up memory."""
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
