"""Tables as JSON lines that mean the same to SQLite and PostgreSQL."""

import base64
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.apps.registry import Apps
from django.db import connection, models
from psycopg2.extras import execute_values

_AT_ONCE = 2000
Table = type[models.Model]


def tables(apps: Apps) -> dict[str, Table]:
    found = apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if not model._meta.proxy}


def dump_rows(model: Table) -> Iterator[bytes]:
    """The first line names the columns."""
    names = [field.attname for field in model._meta.concrete_fields]
    rows = model._base_manager.order_by("pk").values_list(*names).iterator(_AT_ONCE)
    for row in itertools.chain([names], rows):
        yield json.dumps(row, default=_encode).encode() + b"\n"


def load_rows(model: Table, lines: Iterable[bytes]) -> int:
    rows = map(json.loads, lines)
    names = next(rows)
    decoders = [_decoder(model._meta.get_field(name)) for name in names]
    decoded = (
        [
            None if value is None else decode(value)
            for decode, value in zip(decoders, row, strict=True)
        ]
        for row in rows
    )
    return insert_rows(model, names, decoded)


def insert_rows(model: Table, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """Unlike `bulk_create`, it leaves automatic dates as they are given."""
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    quote, rows, count = connection.ops.quote_name, iter(rows), 0
    columns = ", ".join(quote(field.column) for field in fields)
    statement = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES "
    with connection.cursor() as cursor:
        database = cursor.db
        while batch := [
            [
                field.get_db_prep_save(value, database)
                for field, value in zip(fields, row, strict=True)
            ]
            for row in itertools.islice(rows, _AT_ONCE)
        ]:
            count += len(batch)
            if connection.vendor == "postgresql":
                with database.wrap_database_errors:
                    execute_values(cursor.cursor, statement + "%s", batch, page_size=_AT_ONCE)
            else:
                cursor.executemany(f"{statement}({', '.join(['%s'] * len(fields))})", batch)
    return count


def _encode(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    raise TypeError(f"a backup cannot hold a {type(value).__name__}")


def _decoder(field: object) -> Callable[[Any], Any]:
    if isinstance(field, models.DateTimeField):
        return datetime.fromisoformat
    if isinstance(field, models.BinaryField):
        return base64.b64decode
    if isinstance(field, models.TextField | models.CharField):
        return lambda text: text.replace("\0", "")  # SQLite stores it, and PostgreSQL cannot
    return lambda value: value
