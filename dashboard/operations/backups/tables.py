"""Tables as JSON lines that mean the same to SQLite and PostgreSQL."""

import base64
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from django.apps.registry import Apps
from django.db import models

from dashboard.storage.sql import Table, insert_rows

_AT_ONCE = 2000


def tables(apps: Apps) -> dict[str, Table]:
    found = apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if not model._meta.proxy}


def dump_rows(model: Table) -> Iterator[bytes]:
    """A table as JSON lines, the first of which names the columns."""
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
