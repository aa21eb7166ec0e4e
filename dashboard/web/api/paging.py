"""Cursor pagination, newest first, so that new rows do not shift the pages."""

from typing import Annotated, Any, Generic, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja import Field, Schema

from dashboard.web.api.access import not_found

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Model)


class Paging(Schema):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[int, Field(ge=0, le=2**31 - 1, description="Taken from `next`.")] = 0


class Page(Schema, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The address of the next page, if there is one.")


def page(
    request: HttpRequest, rows: QuerySet[Any], paging: Paging, key: str = "pk"
) -> dict[str, Any]:
    rows = rows.filter(**{f"{key}__lt": paging.cursor}) if paging.cursor else rows
    found = list(rows.order_by(f"-{key}")[: paging.limit + 1])
    if len(found) <= paging.limit:
        return {"items": found, "next": None}
    query = request.GET.copy()
    query["cursor"] = getattr(found[-2], key)
    return {
        "items": found[:-1],
        "next": f"{settings.PACELINE_URL}{request.path}?{query.urlencode()}",
    }


def get_or_404(rows: QuerySet[Row], number: int) -> Row:
    if found := rows.filter(pk=number).first():
        return found
    raise not_found(str(rows.model._meta.verbose_name))
