"""Reads numbers as people and spreadsheets spell them, and refuses what could mean two things."""

import math
import re
from collections.abc import Iterable, Sequence

from benchmarks.formats.text import shown

_LONGEST = 400
_NO_VALUE = {"", "-", "–", "—", "na", "n/a", "null", "none", "error", "failed", "broken"}
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def read_number(value: object, decimal_mark: str | None = ".") -> float | None:
    """Parse a number, or return None for no value. `decimal_mark` settles 1.234 and 1,234."""
    if value is None or isinstance(value, float):
        return value
    if type(value) is int:  # not isinstance(): true is an int
        return float(str(value))  # which overflows to infinity, where float(value) raises
    if isinstance(value, str) and len(value) <= _LONGEST:
        text = _tidy(value)
        if text.lower() in _NO_VALUE or text.startswith("#"):  # a spreadsheet's #DIV/0!
            return None
        marks = _possible_marks(text)
        if decimal_mark is None and _AMBIGUOUS.fullmatch(text):
            raise ValueError(
                f"{shown(value)} could hold a decimal mark or a thousands separator; "
                "add a 0 after the decimals, or take the separator out"
            )
        if marks:
            mark = decimal_mark if decimal_mark in marks else marks[0]
            text = text.replace("," if mark == "." else ".", "").replace(",", ".")
        try:
            return float(text)
        except ValueError:
            pass
    raise ValueError(f"{shown(value)} is not a number")


def decimal_marks_in(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    possible = (_possible_marks(_tidy(cell)) for cell in cells if len(cell) <= _LONGEST)
    return {marks[0] for marks in possible if len(marks) == 1}


def ambiguous_mark(cell: str) -> str | None:
    match = _AMBIGUOUS.fullmatch(_tidy(cell))
    return match[1] if match else None


def mean(numbers: Sequence[float]) -> float:
    try:
        return math.fsum(numbers) / len(numbers)
    except OverflowError:
        return math.inf


def _tidy(text: str) -> str:
    return _SPACED_THOUSANDS.sub("", text.strip().replace("−", "-").removeprefix("'"))


def _possible_marks(text: str) -> list[str]:
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark, or says that it has none."""
    try:
        read_number(cell)
    except ValueError:
        return False
    return True
