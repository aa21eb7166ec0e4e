"""Floors on speed relative to the reference."""

from benchmarks.records.verdict import Judgement


def crossed_floor(floor: float, head_speed: float, time: Judgement) -> bool:
    """Whether head is provably slower than base, and below a floor that base was above."""
    if time.change is None or time.low is None:
        return False
    return head_speed < floor <= head_speed * (1 + time.change) and time.low > 0
