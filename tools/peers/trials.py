"""What a method said about two cases: one unchanged, and one with a planted slowdown."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.evidence import Record

TRUTH = {"same": 0.0, "planted": 0.05}


class Answer(Record):
    change: float
    verdict: str


class Trial(Record):
    method: str
    seconds: float
    answers: dict[str, Answer]


class Round(Record):
    """Every method once, under one condition. Only whole rounds are kept."""

    condition: str
    seconds: float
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
