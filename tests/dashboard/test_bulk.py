import pytest
from django.db import DatabaseError, connection, transaction

from dashboard.storage.projects.models import Commit, Configuration, Project
from dashboard.storage.runs.models import Job, Run
from dashboard.storage.sql import find, join_bytes

QUERY = "SELECT number, part FROM parts ORDER BY place"
SIGNATURE = b"PGCOPY\n\xff\r\n\0"


@pytest.mark.parametrize(
    ("rows", "joined"),
    [
        ([], {}),
        ([(1, b"")], {1: b""}),
        ([(2**40, b"a"), (7, b"\xff\xff"), (2**40, b"\0b")], {2**40: b"a\0b", 7: b"\xff\xff"}),
        ([(1, SIGNATURE), (1, SIGNATURE)], {1: SIGNATURE * 2}),
        ([(1, b"x" * 300_000), (1, b"y")], {1: b"x" * 300_000 + b"y"}),
    ],
    ids=["none", "empty", "mixed", "like a header", "larger than a network buffer"],
)
def test_bytes_are_joined_by_their_number(db, rows, joined):
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE parts (place INTEGER, number BIGINT, part BYTEA)")
        for place, row in enumerate(rows):
            cursor.execute("INSERT INTO parts VALUES (%s, %s, %s)", [place, *row])
    assert join_bytes(QUERY) == joined


def test_a_failed_read_raises_djangos_error(db):
    with pytest.raises(DatabaseError, match="parts"), transaction.atomic():
        join_bytes(QUERY)


def test_rows_are_found_as_the_orm_reads_them(project, worker):
    worker.finish_run()
    for model in (Project, Configuration, Commit, Run, Job):
        names = [field.attname for field in model._meta.concrete_fields]
        found = find(model, "id > %s ORDER BY id", 0)
        fields = [tuple(getattr(row, name) for name in names) for row in found]
        assert found and repr(fields) == repr(
            list(model.objects.order_by("pk").values_list(*names))
        )
