"""Writes many rows fast."""

import io
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from django.db import connection, models

from dashboard.storage.sql import Table, insert_rows

Row = dict[str, Any]
_AT_ONCE = 5000


def write(model: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Insert rows that are keyed by column name. A field that is left out gets its default."""
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    defaults = {field.attname: field.get_default() for field in fields}
    whole = ((defaults | dict(row)).values() for row in rows)
    if connection.vendor != "postgresql":
        insert_rows(model, list(defaults), map(list, whole))
        return
    encoders = [_encoder(field) for field in fields]
    lines = (
        "\t".join(
            [
                r"\N" if value is None else encode(value)
                for encode, value in zip(encoders, row, strict=True)
            ]
        )
        for row in whole
    )
    columns = ", ".join(connection.ops.quote_name(name) for name in defaults)
    statement = f"COPY {model._meta.db_table} ({columns}) FROM STDIN"
    with connection.cursor() as cursor:
        while batch := list(itertools.islice(lines, _AT_ONCE)):
            cursor.copy_expert(statement, io.StringIO("\n".join(batch)), size=1 << 20)


def write_numbered(siblings: models.QuerySet[Any], rows: Sequence[Row]) -> list[int]:
    """Insert rows and return their ids. They must match `siblings`, which nobody else adds to."""
    last = siblings.model._base_manager.aggregate(last=models.Max("pk"))["last"] or 0
    write(siblings.model, rows)
    return list(siblings.filter(pk__gt=last).order_by("pk").values_list("pk", flat=True))


def _encoder(field: object) -> Callable[[Any], str]:
    if isinstance(field, models.JSONField):
        return lambda value: _escape(json.dumps(value))
    if isinstance(field, models.BinaryField):
        return lambda value: r"\\x" + value.hex()
    return _escape if isinstance(field, models.TextField | models.CharField) else str


def _escape(text: str) -> str:
    return text.replace("\\", r"\\").replace("\t", r"\t").replace("\n", r"\n").replace("\r", r"\r")
