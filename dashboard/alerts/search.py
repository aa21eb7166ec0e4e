"""A bisection's next move, as a pure function of its trials. Commits are places in its list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from dashboard.alerts.models import Bisection

_TRIES = 3  # of one pair, while it stays inconclusive
State = Bisection.State


class Trial(BaseModel):
    base: int
    head: int
    run: int
    verdict: Literal["slower", "not slower", "inconclusive", "broken"]
    change: float | None = None
    broken: list[int] = []


@dataclass(frozen=True)
class Measure:
    base: int
    head: int
    suspects: int  # commits that could still be the one
    again: bool = False


@dataclass(frozen=True)
class End:
    state: State
    said: str = ""
    culprit: Trial | None = None


def next_move(shas: Sequence[str], trials: Sequence[Trial]) -> Measure | End:
    broken = {place for trial in trials for place in trial.broken}
    usable = [place for place in range(len(shas)) if place not in broken]
    if len(usable) < 2:
        return End(State.UNDECIDED, "Fewer than two of the commits build and run.")
    start = good = usable[0]
    bad = usable[-1]

    def ask(base: int, head: int) -> Trial | Measure:
        tried = [each for each in trials if (each.base, each.head) == (base, head)]
        if tried and (tried[-1].verdict != "inconclusive" or len(tried) >= _TRIES):
            return tried[-1]
        return Measure(base, head, bad - good, again=bool(tried))

    if isinstance(whole := ask(good, bad), Measure):
        return whole
    if whole.verdict != "slower":
        return _without_slowdown(whole, is_whole=bad - good == len(shas) - 1)
    while between := [place for place in usable if good < place < bad]:
        middle = min(between, key=lambda place: abs(2 * place - good - bad))
        if isinstance(trial := ask(start, middle), Measure):
            return trial
        if trial.change is None:
            return End(State.UNDECIDED, f"{shas[middle][:10]} could not be measured.")
        # A wrong turn on an inconclusive trial is caught by the confirmation.
        is_bad = trial.verdict != "not slower" and trial.change >= (whole.change or 0) / 2
        good, bad = (good, middle) if is_bad else (middle, bad)
    if isinstance(confirmation := ask(good, bad), Measure):
        return confirmation
    return _conclude(shas, confirmation)


def _without_slowdown(trial: Trial, *, is_whole: bool) -> End:
    if trial.verdict == "inconclusive":
        return End(State.UNDECIDED, "The first and the last commit could not be told apart.")
    if is_whole:
        return End(State.NOT_REPRODUCED, "Measured in turns, the last commit is not the slower.")
    return End(State.UNDECIDED, "There is no slowdown among the commits that build and run.")


def _conclude(shas: Sequence[str], trial: Trial) -> End:
    base, head = shas[trial.base][:10], shas[trial.head][:10]
    if trial.verdict != "slower":
        said = f"The search ended at {head}, which was not shown slower than {base}."
        return End(State.UNDECIDED, f"{said} The slowdown may be spread over several commits.")
    if (count := trial.head - trial.base) > 1:
        said = f"It is one of the {count} commits after {base} up to {head}."
        return End(State.UNDECIDED, f"{said} Those between them do not build or run.")
    return End(State.FOUND, culprit=trial)
