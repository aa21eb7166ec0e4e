"""The types of an export's fields. Each takes JSON's value, or a cell as a spreadsheet saves it."""

import json
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from benchmarks.formats.dates import read_date
from benchmarks.formats.numbers import ambiguous_mark, read_number
from benchmarks.formats.text import shown
from benchmarks.git import is_full_sha
from benchmarks.records.verdict import WORST_FIRST
from dashboard.storage.storable import storable

_Inner = TypeVar("_Inner")


def _whole(cell: Any) -> Any:
    if isinstance(cell, str) and not cell.isdecimal():  # pydantic would read 1.000 as 1
        raise ValueError(f"{shown(cell)} is not a whole number in plain digits")
    return cell


def _number(cell: Any, info: ValidationInfo) -> Any:
    """The context is the file's delimiter, which says whether 1,234 has a decimal comma."""
    if not isinstance(cell, str):
        return cell
    usual = "," if info.context == ";" else "."
    return read_number(cell, usual if ambiguous_mark(cell) == usual else None)


def _nested(cell: Any) -> Any:
    try:
        return json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        raise ValueError(
            f"{shown(cell)} is not whole JSON; a spreadsheet cuts long cells off, so use the "
            "file as it was exported"
        ) from None


def _sha(text: str) -> str:
    if not is_full_sha(text := text.lower()):
        raise ValueError(f"{shown(text)} is not a commit's full SHA")
    return text


def _verdict(text: str) -> str:
    if text and text not in WORST_FIRST:
        raise ValueError(f"{shown(text)} is not a verdict")
    return text


Text = Annotated[str, BeforeValidator(lambda cell: storable({"": cell})[""])]
Whole = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(_whole)]
Number = Annotated[float | None, BeforeValidator(_number)]
Moment = Annotated[datetime, BeforeValidator(lambda cell: read_date(cell))]
Nested = Annotated[_Inner, BeforeValidator(_nested)]
Sha = Annotated[str, AfterValidator(_sha)]
ShaOrEmpty = Annotated[str, AfterValidator(lambda text: text and _sha(text))]
VerdictWord = Annotated[str, AfterValidator(_verdict)]
