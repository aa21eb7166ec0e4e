"""How a run's time is shared among its suites."""

from benchmarks.records.evidence import Record

REACHING_WEIGHT = 3  # a case of a suite that runs the change counts as so many in the sharing


class Budget(Record):
    """A Budget is a suite's time. `loan` may be spent on top, only to reach a first verdict."""

    seconds: float
    loan: float = 0.0


def share_of(seconds_left: float, own_cases: int, waiting_cases: int) -> Budget:
    """A suite's budget, in proportion to its open cases, which `waiting_cases` includes.

    The loan is half of the rest, so that later suites keep at least half of their share.
    """
    left = max(0.0, seconds_left)
    seconds = left * own_cases / waiting_cases
    return Budget(seconds=seconds, loan=(left - seconds) / 2)
