"""Times the statements of `dashboard/storage/sql.py` against the ORM's, on PostgreSQL."""

import os
import tempfile
import timeit
from collections.abc import Callable

from tools.throwaway import PostgreSQL


def _compare(name: str, orm: Callable[[], object], plain: Callable[[], object]) -> None:
    rounds = [[timeit.timeit(each, number=20) / 20 for each in (orm, plain)] for _ in range(9)]
    slow, quick = (min(times) * 1000 for times in zip(*rounds, strict=True))
    print(f"| {name} | {slow:.2f} ms | {quick:.2f} ms |")


def _measure() -> None:
    from dashboard.commands.database import migrate  # only now is the database known
    from dashboard.operations.synthetic.generating import generate
    from dashboard.storage import sql
    from dashboard.storage.projects.models import Project
    from dashboard.storage.results.models import Block, Point

    migrate()
    project = generate("synthetic", 3000, 0)
    projects = Project.objects.select_related("configuration")
    _compare(
        "Find a project and its configuration",
        lambda: projects.get(name=project.name),
        lambda: Project.where("name = %s", project.name),
    )
    commits = project.commits.filter(position__lte=500)
    query = "SELECT position, sha FROM projects_commit WHERE project_id = %s AND position <= 500"
    _compare(
        "Read 500 commits for a chart",
        lambda: list(commits.values_list("position", "sha")),
        lambda: sql.select(query, project.pk),
    )
    _compare(
        "Read the packed points of 39 series",
        lambda: b"".join(Block.objects.values_list("packed", flat=True)),
        lambda: sql.join_bytes("SELECT CAST(series_id AS BIGINT), packed FROM results_block"),
    )
    names = ["series_id", "commit_id", "segment", "value", "imported"]
    rows = list(Point.objects.filter(commit__position=1).values_list(*names))
    _compare(
        "Write the 39 points of an upload",
        lambda: Point.objects.bulk_create(
            [Point(**dict(zip(names, row, strict=True))) for row in rows],
            update_conflicts=True,
            unique_fields=names[:3],
            update_fields=names[3:],
        ),
        lambda: sql.insert_rows(Point, names, rows, identity=3),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, PostgreSQL(fast=True) as database:
        os.environ.update(PACELINE_HOME=home, DATABASE_URL=database.url)
        _measure()
