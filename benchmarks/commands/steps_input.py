"""Reads and checks the JSON lines that `paceline steps` takes."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.formats.json_lines import as_json, field, label, read_lines


@dataclass(frozen=True)
class RecordedSeries:
    id: str | int
    values: list[float | None]


def read_series(content: bytes) -> Iterator[RecordedSeries]:
    return read_lines(content, _series, "series")


def read_aligned_series(content: bytes) -> list[RecordedSeries]:
    """Series of the same commits, which must be equally long."""
    aligned: list[RecordedSeries] = []

    def convert(row: object) -> RecordedSeries:
        series = _series(row)
        if aligned and len(series.values) != len(aligned[0].values):
            raise ValueError(
                f"this series has length {len(series.values)} and the first has length "
                f"{len(aligned[0].values)}; --together needs a value or null for every commit"
            )
        return series

    for series in read_lines(content, convert, "series"):
        aligned.append(series)
    return aligned


def _series(row: object) -> RecordedSeries:
    identifier, values = label(row, "id", "a series"), field(row, "values", "a series")
    if not isinstance(values, list):
        raise ValueError(f'"values" must be a list, not {as_json(values)}')
    for index, value in enumerate(values):
        # Not isinstance(): true is an int.
        if value is not None and type(value) not in (float, int):
            raise ValueError(f"values[{index}] must be a number or null, not {as_json(value)}")
    return RecordedSeries(identifier, [None if each is None else float(each) for each in values])
