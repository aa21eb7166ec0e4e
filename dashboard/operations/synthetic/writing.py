"""Writes many rows fast."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import models

from dashboard.storage.sql import Table, insert_rows

Row = dict[str, Any]


def write(model: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Insert rows that are keyed by column name. A field that is left out gets its default."""
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    defaults = {field.attname: field.get_default() for field in fields}
    whole = ((defaults | dict(row)).values() for row in rows)
    insert_rows(model, list(defaults), map(list, whole))


def write_numbered(siblings: models.QuerySet[Any], rows: Sequence[Row]) -> list[int]:
    """Insert rows and return their ids. They must match `siblings`, which nobody else adds to."""
    last = siblings.model._base_manager.aggregate(last=models.Max("pk"))["last"] or 0
    write(siblings.model, rows)
    return list(siblings.filter(pk__gt=last).order_by("pk").values_list("pk", flat=True))
