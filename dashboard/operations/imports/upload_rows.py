"""The rows of `uploads` and `uploaded`. What a release did not write has a default."""

from typing import Annotated, Literal

from pydantic import Field

from benchmarks.records.evidence import Record
from dashboard.operations.imports.cells import Moment, Nested, Number, ShaOrEmpty, Text, Whole
from dashboard.storage.results.models import Series

_Short = Annotated[Text, Field(max_length=50)]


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
    digest: Annotated[Text, Field(max_length=64)] = ""
    repeats: Nested[dict[str, Whole]] = {}


class SeriesCell(Record):
    id: Whole
    case: Text
    metric: Text
    unit: Text
    better: Literal["lower", "higher"]
    framework: Text
    device: Text
    better_from: Series.Basis | Literal[""] = ""
    joined_to: Whole | None = None


class CorrectionCell(Record):
    metric: _Short
    unit: _Short
    factor: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    spelling: _Short = Field(alias="as")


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
    file_unit: _Short | None = None
    correction: Nested[CorrectionCell | None] = None
