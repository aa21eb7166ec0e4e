"""What several tools' readers share."""

import re
from collections.abc import Iterable
from typing import Any

from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import Row
from benchmarks.formats.tables import Table
from benchmarks.formats.text import shown

_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
_MOST_LISTED = 12


def sha_in(value: object) -> str | None:
    """A commit's hash, or None for the "unknown" that tools write outside a repository."""
    return value if isinstance(value, str) and _SHA.fullmatch(value) else None


def first_of(rows: object) -> Row:
    """The first object of a list, by which a format is recognised, or an empty one."""
    return rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}


def as_list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{what} must be a list, not {shown(value)}")
    return value


def note_left_out(found: Collector, names: Iterable[str]) -> None:
    if names := list(dict.fromkeys(names)):
        more = f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
        found.note(f"left out: {', '.join(map(shown, names[:_MOST_LISTED]))}{more}")


def note_skipped(found: Collector, name: str, reason: object = "") -> None:
    found.note(f"{shown(name)} was skipped" + (f": {shown(reason)}" if reason else ""))


def by_position(table: Table) -> dict[str, str]:
    """Key the table's cells by position, for headings that repeat, and return the headings."""
    table.keys = [str(at) for at in range(len(table.keys))]
    return dict(zip(table.keys, table.headings, strict=True))
