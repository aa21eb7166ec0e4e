"""Pages of a list, without counting it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest

Row = TypeVar("Row")
_LARGEST = 2**31 - 1


def whole_number(text: str | None) -> int | None:
    """A query parameter as a whole number, or None for anything else."""
    is_whole = text and text.isascii() and text.isdecimal() and len(text) <= 10
    return min(int(text), _LARGEST) if text and is_whole else None


@dataclass(frozen=True)
class ListPage(Generic[Row]):
    rows: list[Row]
    previous: int | None
    next: int | None


def page_of(
    request: HttpRequest, rows: "QuerySet[Any, Row] | Sequence[Row]", size: int = 50
) -> ListPage[Row]:
    number = whole_number(request.GET.get("page")) or 1
    stretch = slice((number - 1) * size, number * size + 1)
    if number > 1 and isinstance(rows, QuerySet):  # the rows before it are skipped without joins
        found = list(rows.filter(pk__in=list(rows.values_list("pk", flat=True)[stretch])))
    else:
        found = list(rows[stretch])
    return ListPage(found[:size], number - 1 or None, number + 1 if len(found) > size else None)
