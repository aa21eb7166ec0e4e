"""Plain SQL for uploads and charts. docs/benchmarks.md shows what the ORM would cost there."""

import itertools
import json
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

from django.db import connection, models

_AT_ONCE = 2000
_COPY_SIGNATURE = b"PGCOPY\n\xff\r\n\0"
_COPY_HEADER_BYTES = len(_COPY_SIGNATURE) + 8
_COPY_ROW = struct.Struct("!6xq4x")  # two fields: a bigint, and the length of the bytes that follow
Table = type[models.Model]
_Item = TypeVar("_Item")
_Row = TypeVar("_Row", bound=models.Model)


def select(query: str, *parameters: int | str) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return list(cursor.fetchall())


def join_bytes(query: str) -> defaultdict[int, bytearray]:
    """Each row is a bigint and some bytes, neither null. Gives each number's bytes, in order."""
    joined: defaultdict[int, bytearray] = defaultdict(bytearray)

    def take(message: bytes) -> None:
        """libpq gives one row at a time: the first behind the header, and then the trailer."""
        row = memoryview(message)[_COPY_HEADER_BYTES * message.startswith(_COPY_SIGNATURE) :]
        if len(row) >= _COPY_ROW.size:
            joined[_COPY_ROW.unpack_from(row)[0]] += row[_COPY_ROW.size :]

    if connection.vendor == "postgresql":
        # A SELECT would come as hex, all at once: twice the time, and three times the memory.
        with connection.cursor() as cursor, connection.wrap_database_errors:
            copy = f"COPY ({query}) TO STDOUT (FORMAT binary)"
            cursor.copy_expert(copy, SimpleNamespace(write=take))
    else:
        for number, part in select(query):
            joined[number] += part
    return joined


def find(model: type[_Row], condition: str, *parameters: int | str) -> list[_Row]:
    query = f"SELECT * FROM {model._meta.db_table} WHERE {condition}"
    return list(model._default_manager.raw(query, parameters))


def locking() -> str:
    """A query's last words. SQLite has one writer at a time anyway."""
    return " FOR NO KEY UPDATE" * connection.features.has_select_for_update


def one_of(texts: Collection[str]) -> str:
    """They follow as parameters."""
    return f"IN ({','.join(['%s'] * len(texts)) or 'NULL'})"


def among(numbers: Iterable[int]) -> str:
    return f"IN ({','.join(str(int(each)) for each in numbers) or 'NULL'})"


def insert_rows(
    model: Table,
    names: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    identity: int = 0,
    change: str = "",
) -> int:
    """No default is filled in.

    A row replaces any whose first `identity` fields are the same, or makes `change` to it.
    """
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    quote, rows, count = connection.ops.quote_name, iter(rows), 0
    columns = [quote(field.column) for field in fields]
    start = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns)}) VALUES"
    changes = change or ", ".join(f"{column} = excluded.{column}" for column in columns[identity:])
    end = f"ON CONFLICT ({', '.join(columns[:identity])}) DO UPDATE SET {changes}" * bool(identity)
    one_row = f"({','.join(['%s'] * len(fields))})"
    adapters = [(place, adapt) for place, field in enumerate(fields) if (adapt := _adapter(field))]
    while batch := list(map(list, itertools.islice(rows, _AT_ONCE))):
        for row, (place, adapt) in itertools.product(batch, adapters):
            row[place] = None if row[place] is None else adapt(row[place])
        count += len(batch)
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cells = list(itertools.chain.from_iterable(batch))
                cursor.execute(f"{start} {','.join([one_row] * len(batch))} {end}", cells)
            else:
                cursor.executemany(f"{start} {one_row} {end}", batch)
    return count


def _adapter(field: object) -> Callable[[Any], Any] | None:
    if isinstance(field, models.JSONField):
        return json.dumps
    if isinstance(field, models.DateTimeField):
        return connection.ops.adapt_datetimefield_value
    return None


def batches(items: Sequence[_Item], size: int = 256) -> Iterator[Sequence[_Item]]:
    """The items, as many at a time as one query should name."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
