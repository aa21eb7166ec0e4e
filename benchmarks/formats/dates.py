"""Reads dates, and refuses one whose day and month could be swapped."""

import calendar
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from benchmarks.formats.collector import Collector
from benchmarks.formats.text import shown

_MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
}
_EPOCH = re.compile(r"(\d{9,10}(?:\.\d+)?)|(\d{12,13})")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_NAMED = [
    re.compile(r"(?P<day>\d\d?)\.?[ -](?P<month>[A-Za-z]+)\.?,?[ -](?P<year>\d{4})"),
    re.compile(r"(?P<month>[A-Za-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})"),
]
_GIT = re.compile(r"[A-Z][a-z]{2} ([A-Z][a-z]{2} \d\d?) ([\d:]{8}) (\d{4})")
_TIME = re.compile(
    r"(?:[T ,]+(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?([AP]M)?)? ?(?:Z|UTC|GMT)?([+-][\d:]{2,5})?",
    re.IGNORECASE,
)


def read_date(value: object, day_first: bool | None = None) -> datetime | None:
    """Parse a date, or return None if it is empty. A time without a zone is taken as UTC."""
    text = "" if value is None else str(value).strip()
    if not text:
        return None
    try:
        date = _parse(text[:100], day_first)
        date = date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except _Ambiguous:
        raise ValueError(
            f"the date {shown(value)} could be read in two ways; write it as YYYY-MM-DD"
        ) from None
    except (ValueError, OverflowError, KeyError):
        raise ValueError(f"{shown(value)} is not a date; write it as YYYY-MM-DD") from None
    if not 1970 <= date.year < 3000:
        raise ValueError(f"the date {shown(value)} is not between 1970 and 2999")
    return date


def date_or_note(value: object, found: Collector) -> datetime | None:
    """Parse a date that a tool added, or note that it is unreadable and return None."""
    try:
        return read_date(value)
    except ValueError as error:
        found.note(f"left out, as {error}")
        return None


def is_day_first(cells: Iterable[str]) -> bool | None:
    """Whether a column's dates put the day first, as in 25/03/2024. None if it is unclear."""
    orders = {
        int(match[1]) > 12
        for cell in cells
        if (match := _YEAR_LAST.match(cell.strip())) and max(int(match[1]), int(match[3])) > 12
    }
    return orders.pop() if len(orders) == 1 else None


class _Ambiguous(Exception):
    pass


def _parse(text: str, day_first: bool | None) -> datetime:
    if match := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(match[1] or int(match[2]) / 1000), UTC)
    text = _GIT.sub(r"\1 \3 \2", text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        year, month, day, end = _day(text, day_first)
    if not (time := _TIME.fullmatch(text, end)):
        raise ValueError(text)
    hour = int(time[1] or 0)
    if time[3]:
        hour = hour % 12 + 12 * (time[3].upper() == "PM")
    clock = f"{hour:02}{time[2] or ':00'}{time[4] or ''}"
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}")


def _day(text: str, day_first: bool | None) -> tuple[int, int, int, int]:
    """Year, month, day and where they end."""
    if match := _YEAR_FIRST.match(text):
        return int(match[1]), int(match[2]), int(match[3]), match.end()
    if match := _NAMED[0].match(text) or _NAMED[1].match(text):
        return int(match["year"]), _MONTHS[match["month"].lower()], int(match["day"]), match.end()
    if not (match := _YEAR_LAST.match(text)):
        raise ValueError(text)
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    if day_first is None:
        # Where dates are written with dots, the day comes first.
        day_first = first > 12 or (match[2] == "." and second <= 12)
        if not day_first and second <= 12 and first != second:
            raise _Ambiguous
    if year < 100 and match[2] == "-":  # 24-03-05 may start with the year
        raise _Ambiguous
    month, day = (second, first) if day_first else (first, second)
    return year + 2000 * (year < 100), month, day, match.end()
