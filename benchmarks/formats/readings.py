"""What every reader returns and every writer takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from benchmarks.errors import UsageError
from benchmarks.formats.case_ids import case_id

Better = Literal["lower", "higher"]
# What a direction rests on, from the weakest to the strongest.
Basis = Literal["default", "name", "unit", "file"]
GUESSES = ("default", "name")


class UnreadableResults(UsageError):
    """A file cannot be read, so none of it counts. The message gives the cause and any line."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")
        self.cause, self.line = cause, line


class Reading(NamedTuple):
    """A Reading is one result from a file. `value` and `samples` are in `unit`.

    It is a tuple, and shares its `params` with others of its case, since a file may hold 200,000.
    """

    name: str
    params: Mapping[str, Any] = MappingProxyType({})
    framework: str | None = None
    metric: str = "time"
    unit: str = "s"
    better: Better = "lower"
    better_from: Basis = "file"
    device: str | None = None
    segment: str = ""
    testbed: str = ""
    file_unit: str | None = None  # as the file spells it; None in an export
    former_case: str = ""  # as its parameters were spelled, if that differs
    value: float | None = None
    samples: Sequence[float] = ()
    broken: str = ""  # why there is no value
    imported: bool = False  # from an earlier bot's comment, so it raises no alert
    commit: str | None = None
    date: datetime | None = None
    pull_request: str | None = None
    line: int | None = None

    @property
    def case(self) -> str:
        return case_id(self.name, self.params)

    @property
    def series_key(self) -> tuple[object, ...]:
        """What the readings of one series in one file share. It is far quicker than `case`."""
        place = self.framework, self.device, self.testbed
        return self.name, id(self.params), self.metric, self.unit, place


@dataclass(frozen=True)
class Parsed:
    """Parsed is one file's format, readings and notes."""

    format: str
    readings: list[Reading]
    notes: list[str]  # all that was left out or is odd
    # By a reading's index: the labels that told nothing apart, and the one that it may itself be.
    labels: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    loads: Mapping[int, str] = field(default_factory=dict)
