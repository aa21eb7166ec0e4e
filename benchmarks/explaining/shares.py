"""From the rounds of a profile to what changed between base and head."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import stdtrit

from benchmarks.records.evidence import Record
from benchmarks.records.explanation import MOST_OPERATORS, Share

_TRIMMED = 0.2  # of the rounds, at each end
_FALSE_FINDINGS = 0.05  # in a whole list
# Two processes of the same code differ by this much for good, which their rounds cannot show.
_PROCESS_NOISE = 0.03
_NEGLIGIBLE = 0.001  # of all operators' time


class Cost(Record):
    """A Cost is one phase's or operator's mean time and calls a step, in one turn."""

    seconds: Annotated[float, Field(ge=0, lt=1e6)] = 0.0
    calls: Annotated[float, Field(ge=0, lt=1e9)] = 0.0


Turns = Sequence[Mapping[str, Cost]]


def phase_shares(base: Turns, head: Turns) -> list[Share]:
    uncounted = {"base_calls": None, "head_calls": None}
    return [share.model_copy(update=uncounted) for share in _shares(base, head)]


def operator_shares(base: Turns, head: Turns) -> list[Share]:
    """The operators that provably changed, as a big one's noise can exceed a small one's rise."""
    shares = _shares(base, head)
    least = _NEGLIGIBLE * sum(share.base_seconds for share in shares)
    changed = [
        share
        for share in shares
        if share.base_calls != share.head_calls or abs(share.rise) > max(share.noise_seconds, least)
    ]
    return changed[:MOST_OPERATORS]


def _shares(base: Turns, head: Turns) -> list[Share]:
    names = sorted({name for turn in (*base, *head) for name in turn})
    shares = []
    for name in names:
        before, after = ([turn.get(name, Cost()) for turn in side] for side in (base, head))
        base_seconds = _trimmed_mean([cost.seconds for cost in before])
        # A round's two turns share the machine's state, so their difference is the steadier figure.
        rises = [new.seconds - old.seconds for old, new in zip(before, after, strict=True)]
        shares.append(
            Share(
                name=name,
                base_seconds=base_seconds,
                head_seconds=max(0.0, base_seconds + _trimmed_mean(rises)),
                base_calls=_mean_calls(before),
                head_calls=_mean_calls(after),
                noise_seconds=max(_noise(rises, len(names)), _PROCESS_NOISE * base_seconds),
            )
        )
    return sorted(shares, key=lambda share: -share.rise)


def _mean_calls(costs: Sequence[Cost]) -> float:
    return round(sum(cost.calls for cost in costs) / len(costs), 2)


def _trimmed_mean(values: Sequence[float]) -> float:
    cut = int(len(values) * _TRIMMED)
    return float(np.mean(sorted(values)[cut : len(values) - cut]))


def _noise(values: Sequence[float], tests: int) -> float:
    """Tukey and McLaughlin's one-sided bound for a trimmed mean, among `tests` tests."""
    count, ordered = len(values), sorted(values)
    cut = int(count * _TRIMMED)
    kept = count - 2 * cut
    spread = np.std(np.clip(values, ordered[cut], ordered[-1 - cut]), ddof=1)
    critical = stdtrit(kept - 1, 1 - _FALSE_FINDINGS / tests)
    return float(critical * spread * math.sqrt(count) / kept)
