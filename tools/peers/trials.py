"""The changes that are planted, and what a method said about one of them."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.records.evidence import Record


@dataclass(frozen=True)
class Change:
    label: str
    kind: str  # see `subject.make_step`
    size: float
    script_times: int = 1  # how long Paceline may take

    @property
    def right_verdict(self) -> str:
        return "slower" if self.size else "unchanged"


CHANGES = {
    "harmless": Change("Harmless", "harmless", 0.0),
    "work5": Change("5% more work", "work", 0.05),
    "wait8": Change("8% more waiting", "wait", 0.08),
    "work3": Change("3% more work, twice the time", "work", 0.03, script_times=2),
    "stall8": Change("8% as a sleep in every tenth step", "stall", 0.08),
    "spin5": Change("5% as a spin until a deadline", "spin", 0.05),
}
USUAL_CHANGES = ["harmless", "work5", "wait8", "work3"]


class Trial(Record):
    method: str
    change: str
    seconds: float
    verdict: str
    estimate: float
    low: float | None = None
    high: float | None = None
    timed_share: float | None = None  # of the wall time


class Round(Record):
    """One method on every change, under one condition. Only whole rounds are kept."""

    condition: str
    method: str
    trials: list[Trial]


@dataclass(frozen=True)
class Journal:
    path: Path

    def read(self) -> list[Round]:
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return [Round.model_validate_json(line) for line in lines]

    def add(self, finished: Round) -> None:
        staging = self.path.with_suffix(".staging")
        staging.write_text("".join(f"{r.model_dump_json()}\n" for r in [*self.read(), finished]))
        staging.replace(self.path)
