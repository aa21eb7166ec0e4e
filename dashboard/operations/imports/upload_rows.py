"""The rows of `uploads` and `uploaded`. What a release did not write has a default."""

from typing import Annotated, Literal

from pydantic import Field

from benchmarks.records.evidence import Record
from dashboard.operations.imports.cells import Moment, Nested, Number, ShaOrEmpty, Text, Whole


class ListedUpload(Record):
    id: Whole
    name: Text = ""
    format: Text
    pull_request: Text = ""
    results: Whole
    notes: Nested[list[Text]] = []
    imported: bool = False
    voided: bool
    created_at: Moment
    base: ShaOrEmpty = ""
    part_of: Annotated[Text, Field(max_length=64)] = ""
    repeats: Nested[dict[str, Whole]] = {}


class SeriesCell(Record):
    id: Whole
    case: Text
    metric: Text
    unit: Text
    better: Literal["lower", "higher"]
    framework: Text
    device: Text
    joined_to: Whole | None = None


class UploadedRow(Record):
    upload: Whole
    commit: ShaOrEmpty = ""
    series: Nested[SeriesCell]
    value: Number = None
    samples: Nested[list[float]] = []
    broken: Text = ""
    segment: Text = ""
    counts: bool | None = None
    testbed: Text = ""
    imported: bool | None = None
