"""Finds the points at which a series moved to a new level; see docs/change-points.md."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from benchmarks.change_points.candidates import SHORTEST_LEVEL, propose_cuts
from benchmarks.change_points.noise_model import TICKS, NoiseModel
from benchmarks.change_points.ramps import is_ramp
from benchmarks.change_points.series import (
    Floats,
    Integers,
    Values,
    despiked,
    level,
    scatter,
    without_gaps,
)

_FEWEST_POINTS = 10
# No more points than this on either side of a change point have a say in it.
_CONTEXT = 150
# Log likelihood ratios: to stay a boundary between levels, and to be reported.
_KEEP = 6.0
_REPORT = 8.0
# A young series has not yet shown what its noise can do, so its change points need more.
_YOUTH = 100.0
# A change point must lie within `_NEAR` points of its index with this probability, or it is drift.
_NEAR = 3
_PINNED = 0.8
# In ticks around a level's first estimate.
_LEVEL_TRIALS = np.array([-12, -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8, 12])
# A level this short may be a burst of noise.
_BRIEF = 12


@dataclass(frozen=True)
class DetectedChangePoint:
    """A shift in level: `index` is its first point, and `earliest` to `latest` the 95% range."""

    index: int
    earliest: int
    latest: int
    before: float
    after: float

    @property
    def change(self) -> float:
        return self.after / self.before - 1


@dataclass(frozen=True)
class _Split:
    """The best way to divide the points from `start` to `stop` into two levels."""

    start: int
    index: int
    stop: int
    before: int
    after: int
    evidence: float
    # For each index from `start + SHORTEST_LEVEL` on, that it is the new level's first.
    chances: Floats


def find_change_points(values: Values, smallest: float = 0.02) -> list[DetectedChangePoint]:
    """The change points of at least `smallest`, in order. Values not above zero are gaps."""
    numbers, indices = without_gaps(values)
    if len(numbers) < _FEWEST_POINTS:
        return []
    logs = np.log(numbers)
    # Without a floor, a constant or quantised series would have no scale.
    unit = max(scatter(logs), smallest / 20, 1e-6)
    scores = (logs - logs[0]) / unit
    calm = despiked(scores, limit=2.5)
    cuts = propose_cuts(calm / max(scatter(calm, lag=3), 1.0))
    if not cuts:
        return []
    ticks = np.rint(scores * TICKS).astype(np.intp)
    splits = _settle(ticks, cuts)
    if not splits:
        return []
    strays = _strays(ticks, splits)
    change_points = []
    for split in splits:
        before = _nearest_level(numbers[split.start : split.index][::-1], unit)
        after = _nearest_level(numbers[split.index : split.stop], unit)
        if (
            # The allowance keeps a change of exactly `smallest`, whatever the rounding.
            abs(after / before - 1) >= smallest - 1e-12
            and split.evidence >= _REPORT + _YOUTH / len(numbers)
            and _is_pinned(split)
            and _outlasts_the_noise(split, strays)
            and not _is_gradual(split, scores)
        ):
            index, earliest, latest = indices[[split.index, *_plausible_range(split)]].tolist()
            change_points.append(DetectedChangePoint(index, earliest, latest, before, after))
    return change_points


def noise(values: Values) -> float:
    """The relative standard deviation around the level, robust to change points and outliers."""
    logs = np.log(without_gaps(values)[0])
    return scatter(logs) if len(logs) > 3 else 0.0


def _settle(ticks: Integers, cuts: list[int]) -> list[_Split]:
    """Learns the noise around the levels, then moves or drops each cut, until none is dropped."""
    for _ in range(4):
        edges = [0, *cuts, len(ticks)]
        levels = [round(level(ticks[a:b].astype(np.float64))) for a, b in pairwise(edges)]
        residuals = ticks - np.repeat(levels, np.diff(edges))
        model = NoiseModel(residuals, len(levels))
        splits = _prune(ticks, edges, model)
        proposed, cuts = cuts, [split.index for split in splits]
        if not cuts or len(cuts) == len(proposed):
            break
    return splits


def _prune(ticks: Integers, edges: list[int], model: NoiseModel) -> list[_Split]:
    """Drops the weakest cut and refits its neighbours, until all are strong enough."""

    def refit(number: int) -> _Split:
        split = _split(ticks, edges[number], edges[number + 1], edges[number + 2], model)
        if split.evidence >= _KEEP:
            edges[number + 1] = split.index
        return split

    splits = [refit(number) for number in range(len(edges) - 2)]
    evidence = np.array([split.evidence for split in splits])
    while splits:
        weakest = int(evidence.argmin())
        if splits[weakest].evidence >= _KEEP:
            break
        del splits[weakest], edges[weakest + 1]
        evidence = np.delete(evidence, weakest)
        for number in range(max(weakest - 1, 0), min(weakest + 1, len(splits))):
            splits[number] = refit(number)
            evidence[number] = splits[number].evidence
    return splits


def _split(ticks: Integers, start: int, cut: int, stop: int, model: NoiseModel) -> _Split:
    start, stop = max(start, cut - _CONTEXT), min(stop, cut + _CONTEXT)
    old, new, both = (
        round(level(ticks[a:b].astype(np.float64)))
        for a, b in ((start, cut), (cut, stop), (start, stop))
    )
    trials = np.concatenate([old + _LEVEL_TRIALS, new + _LEVEL_TRIALS, both + _LEVEL_TRIALS[::2]])
    sums = model.log_likelihood(ticks[start:stop] - trials[:, None]).cumsum(axis=1)
    heads = sums[:, SHORTEST_LEVEL - 1 : -SHORTEST_LEVEL]
    tails = sums[:, -1:] - heads
    fits = heads.max(axis=0) + tails.max(axis=0)
    chances = np.exp(fits - fits.max())
    chances /= chances.sum()
    best = _centre(chances)
    index = start + SHORTEST_LEVEL + best
    before, after = int(trials[heads[:, best].argmax()]), int(trials[tails[:, best].argmax()])
    # Counted, because a level could otherwise pad a few outliers with ordinary points.
    beyond = (2 * ticks[start:stop] - before - after) * (1 if after > before else -1) > 0
    held = min(
        np.count_nonzero(~beyond[: index - start]), np.count_nonzero(beyond[index - start :])
    )
    evidence = -math.inf
    if held >= SHORTEST_LEVEL:
        # The briefer a level, the more places there are for noise to fake it.
        places = min(len(ticks), 2 * _CONTEXT) / min(index - start, stop - index)
        evidence = float(fits.max() - sums[:, -1].max()) - math.log(places)
    return _Split(start, index, stop, before, after, evidence, chances)


def _centre(chances: Floats) -> int:
    """The index likeliest to be near the change point, with ties going to the likeliest itself."""
    nearby = np.convolve(chances, np.ones(2 * _NEAR + 1))[_NEAR:-_NEAR]
    return int((nearby + 0.1 * chances).argmax())


def _nearest_level(numbers: Floats, unit: float) -> float:
    """The level of all the points or, where they creep away, of the first few."""
    whole, nearest = level(numbers), level(numbers[:_BRIEF])
    return nearest if abs(math.log(nearest) - math.log(whole)) > 1.5 * unit else whole


def _is_pinned(split: _Split) -> bool:
    at = split.index - split.start - SHORTEST_LEVEL
    return bool(split.chances[max(at - _NEAR, 0) : at + _NEAR + 1].sum() >= _PINNED)


def _plausible_range(split: _Split) -> tuple[int, int]:
    first = split.start + SHORTEST_LEVEL
    earliest, latest = (first + np.searchsorted(split.chances.cumsum(), [0.02, 0.98])).tolist()
    return min(earliest, split.index), max(latest, split.index)


def _strays(ticks: Integers, splits: list[_Split]) -> Integers:
    """The residuals, with each brief level that is left again counted as noise."""
    lengths = np.diff([0, *(split.index for split in splits), len(ticks)])
    levels = np.array([splits[0].before, *(split.after for split in splits)])
    lasting = levels.copy()
    lasting[1:-1] = np.sort([levels[:-2], levels[1:-1], levels[2:]], axis=0)[1]
    baseline: Integers = np.repeat(np.where(lengths <= _BRIEF, lasting, levels), lengths)
    return ticks - baseline


def _outlasts_the_noise(split: _Split, strays: Integers) -> bool:
    """Whether the shorter level lasts well beyond any other run that strayed about as far."""
    start, stop, jump = split.index, split.stop, split.after - split.before
    if split.index - split.start < stop - start:
        start, stop, jump = split.start, split.index, -jump
    others = [strays[max(start - 2 * _CONTEXT, 0) : start], strays[stop : stop + 2 * _CONTEXT]]
    strayed = np.concatenate([[0], others[0], [0], others[1], [0]]) * np.sign(jump)
    home = np.flatnonzero(strayed <= 0.75 * abs(jump))
    longest = int((home[1:] - home[:-1]).max()) - 1
    return stop - start >= SHORTEST_LEVEL + 2 * longest


def _is_gradual(split: _Split, scores: Floats) -> bool:
    old = split.index - split.start
    levels = np.repeat([split.before, split.after], [old, split.stop - split.index]) / TICKS
    return is_ramp(np.clip(scores[split.start : split.stop], levels - 3, levels + 3), old)
