"""A bisection's next move, as a pure function of its trials. Commits are indices into its list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from dashboard.storage.alerts.models import Bisection

_TRIES = 3  # of one pair, while it stays inconclusive
State = Bisection.State


class BisectionTrial(BaseModel):
    base: int
    head: int
    run: int
    verdict: Literal["slower", "not slower", "inconclusive", "broken"]
    change: float | None = None
    broken: list[int] = []


@dataclass(frozen=True)
class NextPair:
    base: int
    head: int
    suspects: int  # commits that could still be the one
    again: bool = False


@dataclass(frozen=True)
class BisectionEnd:
    state: State
    summary: str = ""
    culprit: BisectionTrial | None = None


def next_move(shas: Sequence[str], trials: Sequence[BisectionTrial]) -> NextPair | BisectionEnd:
    broken = {place for trial in trials for place in trial.broken}
    usable = [place for place in range(len(shas)) if place not in broken]
    if len(usable) < 2:
        return BisectionEnd(State.UNDECIDED, "Fewer than two of the commits build and run.")
    start = good = usable[0]
    bad = usable[-1]

    def ask(base: int, head: int) -> BisectionTrial | NextPair:
        tried = [each for each in trials if (each.base, each.head) == (base, head)]
        if tried and (tried[-1].verdict != "inconclusive" or len(tried) >= _TRIES):
            return tried[-1]
        return NextPair(base, head, bad - good, again=bool(tried))

    if isinstance(whole := ask(good, bad), NextPair):
        return whole
    if whole.verdict != "slower":
        return _without_slowdown(whole, is_whole=bad - good == len(shas) - 1)
    while between := [place for place in usable if good < place < bad]:
        middle = min(between, key=lambda place: abs(2 * place - good - bad))
        if isinstance(trial := ask(start, middle), NextPair):
            return trial
        if trial.change is None:
            return BisectionEnd(State.UNDECIDED, f"{shas[middle][:10]} could not be measured.")
        # A wrong turn on an inconclusive trial is caught by the confirmation.
        is_bad = trial.verdict != "not slower" and trial.change >= (whole.change or 0) / 2
        good, bad = (good, middle) if is_bad else (middle, bad)
    if isinstance(confirmation := ask(good, bad), NextPair):
        return confirmation
    return _conclude(shas, confirmation)


def _without_slowdown(trial: BisectionTrial, *, is_whole: bool) -> BisectionEnd:
    if trial.verdict == "inconclusive":
        return BisectionEnd(
            State.UNDECIDED, "The first and the last commit could not be told apart."
        )
    if is_whole:
        return BisectionEnd(
            State.NOT_REPRODUCED, "Measured in turns, the last commit is not the slower."
        )
    return BisectionEnd(
        State.UNDECIDED, "There is no slowdown among the commits that build and run."
    )


def _conclude(shas: Sequence[str], trial: BisectionTrial) -> BisectionEnd:
    base, head = shas[trial.base][:10], shas[trial.head][:10]
    if trial.verdict != "slower":
        summary = f"The search ended at {head}, which was not shown slower than {base}."
        return BisectionEnd(
            State.UNDECIDED, f"{summary} The slowdown may be spread over several commits."
        )
    if (count := trial.head - trial.base) > 1:
        summary = f"It is one of the {count} commits after {base} up to {head}."
        return BisectionEnd(State.UNDECIDED, f"{summary} Those between them do not build or run.")
    return BisectionEnd(State.FOUND, culprit=trial)
