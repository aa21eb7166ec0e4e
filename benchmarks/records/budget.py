"""How a run's time is shared among its suites."""

from benchmarks.records.evidence import Record


class Budget(Record):
    """`loan` may be spent on top of `seconds`, but only to reach a first verdict."""

    seconds: float
    loan: float = 0.0


def share_of(seconds_left: float, own_cases: int, waiting_cases: int) -> Budget:
    """By open cases; `waiting_cases` includes the suite's own. Later suites keep at least half."""
    left = max(0.0, seconds_left)
    seconds = left * own_cases / waiting_cases
    return Budget(seconds=seconds, loan=(left - seconds) / 2)
