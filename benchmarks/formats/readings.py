"""What every reader returns and every writer takes."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from benchmarks.errors import UsageError
from benchmarks.formats.case_ids import case_id
from benchmarks.records.evidence import Record

Better = Literal["lower", "higher"]
_Positive = Annotated[float, Field(gt=0)]


class UnreadableResults(UsageError):
    """A file cannot be read, so none of it counts. The message gives the cause and any line."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")


class Reading(Record):
    """A Reading is one result from a file. `value` and `samples` are in `unit`."""

    name: str
    params: dict[str, Any] = Field(default_factory=dict)
    framework: str | None = Field(default=None, max_length=50)
    metric: str = Field(default="time", max_length=50)
    value: _Positive | None = None
    unit: str = Field(default="s", max_length=50)
    better: Better = "lower"
    states_better: bool = False  # or it follows from the unit or the name
    imported: bool = False  # from an earlier bot's comment, so it raises no alert
    samples: list[_Positive] = Field(default_factory=list)
    broken: str = ""  # why there is no value
    device: str | None = Field(default=None, max_length=200)
    commit: str | None = None
    date: AwareDatetime | None = None
    pull_request: str | None = None
    segment: str = Field(default="", max_length=64)
    testbed: str = ""
    line: int | None = None

    @model_validator(mode="after")
    def _has_value_or_cause(self) -> Self:
        if (self.value is None) != bool(self.broken):
            raise ValueError("a reading has either a value or the cause of having none")
        return self

    @property
    def case(self) -> str:
        return case_id(self.name, self.params)


@dataclass(frozen=True)
class Parsed:
    """Parsed is one file's format, readings and notes."""

    format: str
    readings: list[Reading]
    notes: list[str]  # all that was left out or is odd
