"""Where a slower case's time went, as sent and stored."""

from pydantic import Field

from benchmarks.records.evidence import Record

MOST_OPERATORS = 15


class Share(Record):
    """One phase's or operator's part of a step. Phases have no calls."""

    name: str
    base_seconds: float
    head_seconds: float
    base_calls: float | None = None
    head_calls: float | None = None
    noise_seconds: float = 0.0  # a rise up to this may be chance

    @property
    def rise(self) -> float:
        return self.head_seconds - self.base_seconds


class Explanation(Record):
    """An Explanation is a slower case's phases and changed operators, largest rise first.

    `problem` says what is missing from it.
    """

    phases: list[Share] = []
    operators: list[Share] = Field(default=[], max_length=MOST_OPERATORS)
    problem: str = ""
