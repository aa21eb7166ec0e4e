"""The sequential rule for sides that were measured in turns. docs/verdicts.md explains it."""

from collections.abc import Sequence

import numpy as np

from benchmarks.judging import error_rates as rates
from benchmarks.judging.bounds import Bounds
from benchmarks.judging.location import (
    MAD_TO_DEVIATION,
    Floats,
    look_sizes,
    running_deviation,
    running_location,
    running_mean,
    running_standard_error,
    running_trimmed_mean,
)
from benchmarks.judging.looks import (
    EARLIEST_LOOK,
    LAUNCHES_TO_EXCLUDE_LUCK,
    MIN_LAUNCHES,
    MOST_LAUNCHES_FOR_METRICS,
    first_decision,
    latest_decision,
)
from benchmarks.judging.priors import Prior
from benchmarks.judging.samples import BadSamples, Launches, log_mean, log_samples, middle_mean
from benchmarks.records.verdict import Judgement, Limits, Verdict

# Three launches cannot measure their own noise, so gross changes are also tested against this
# much: the standard deviation of a launch's ratio on a machine too busy to be of much use.
_NOISE_CEILING = 0.075
_NOISE_CEILING_FOR_TWO = 0.15
_CEILING_OVER_STEP_NOISE = 3
# Stalls count in the estimate once they are this many standard errors from none.
_STALL_EVIDENCE = 2
_FAR_MORE = 3  # times
_WIDEST_LEVELS = 10  # as a log ratio; it keeps the weights finite
# The largest gap between two modes of resident memory that is allowed for, as a log ratio.
_MEMORY_MODE_GAP = 0.25


def judge_times(base: Launches, head: Launches, limits: Limits, case_count: int) -> Judgement:
    """Judge all launches. `case_count` is the number of cases in the whole run."""
    try:
        return latest_decision(time_looks(base, head, case_count), limits)
    except BadSamples as error:
        return Judgement(Verdict.BROKEN, len(head), reason=str(error))


def judge_times_until_decided(
    base: Launches, head: Launches, limits: Limits, case_count: int
) -> Judgement:
    """The first decided answer of `judge_times`, were it called after each launch."""
    try:
        return first_decision(time_looks(base, head, case_count), limits)
    except BadSamples as error:
        return Judgement(Verdict.BROKEN, len(head), reason=str(error))


def judge_per_launch(
    base: Sequence[float],
    head: Sequence[float],
    limits: Limits,
    case_count: int,
    *,
    is_memory: bool = True,
) -> Judgement:
    """Judge a metric with one value a launch and side. `slower` is a rise.

    One that is as steady as memory may be decided early, by a gross change.
    """
    try:
        return latest_decision(_memory_looks(base, head, case_count, is_memory), limits)
    except BadSamples as error:
        return Judgement(Verdict.BROKEN, len(head), reason=str(error))


def time_looks(
    base: Launches, head: Launches, case_count: int, prior: Prior | None = None
) -> list[Bounds]:
    """The bounds after each launch. Raises BadSamples."""
    lengths = [len(launch) for launch in base]
    if lengths != [len(launch) for launch in head]:
        raise BadSamples("base and head differ in their launches or samples")
    if not lengths:
        return []
    summaries = np.empty((6, len(lengths)))
    for length in set(lengths):
        alike = [index for index, other in enumerate(lengths) if other == length]
        summaries[:, alike] = _summarise(
            log_samples([base[index] for index in alike]),
            log_samples([head[index] for index in alike]),
        )
    return _as_looks(_time_bounds(summaries, case_count, prior))


def _summarise(base: Floats, head: Floats) -> Floats:
    """Each launch's typical and mean log ratio, and what its steps say about their noise."""
    ratios = head - base
    count = ratios.shape[-1]
    typical = middle_mean(ratios, cut=1 / 3)
    mean = log_mean(head) - log_mean(base)
    variance = ratios.var(axis=-1) / max(count - 1, 1)
    deviation = middle_mean(np.abs(ratios - typical[..., None]), cut=1 / 2) * MAD_TO_DEVIATION
    # A variance from few steps is itself noisy, so it is mixed with more of the average one.
    pooling = np.full_like(mean, max(2 / max(count - 1, 1), 1 / 8))
    level = middle_mean(head + base, cut=1 / 2) / 2
    return np.array([typical, mean, variance, deviation / np.sqrt(count), pooling, level])


def _time_bounds(summaries: Floats, case_count: int, prior: Prior | None) -> Floats:
    typicals, means, variances, step_noises, pooling, levels = summaries
    sizes = look_sizes(means)

    typical, typical_error = _typical_ratio(typicals, variances, pooling, levels)
    # Launches can agree by luck, but not much better than their own steps allow.
    step_noise = running_mean(step_noises)
    typical_error = np.maximum(typical_error, step_noise / np.sqrt(sizes) / 2)

    # Stalls are what the mean adds to the typical step. Until they recur they are only noise.
    stalls, stalls_error = running_location(means - typicals)
    credit = np.maximum(1 - (_STALL_EVIDENCE * stalls_error) ** 2 / (stalls**2 + 1e-24), 0)
    centre = typical + credit * stalls
    error = np.hypot(typical_error, credit * stalls_error)
    ratios = typicals[..., None, :] + credit[..., None] * (means - typicals)[..., None, :]
    alarm_error = np.maximum(error, _dissent_error(ratios, centre))

    ceiling = np.where(sizes < MIN_LAUNCHES, _NOISE_CEILING_FOR_TWO, _NOISE_CEILING)
    ceiling = np.maximum(ceiling, _CEILING_OVER_STEP_NOISE * step_noise)
    error_at_ceiling = np.hypot(error, ceiling / np.sqrt(sizes))

    def own_reach(share: float) -> Floats:
        allowance = rates.case_allowance(share, case_count)
        levels = rates.alarm_levels(sizes, allowance)
        measured = rates.t_critical(sizes - 1, levels) * alarm_error
        gross = rates.normal_critical(allowance / rates.PLANNED_LAUNCHES) * error_at_ceiling
        may_be_luck = (sizes < LAUNCHES_TO_EXCLUDE_LUCK) & (measured < np.abs(centre))
        return np.where((sizes < MIN_LAUNCHES) | may_be_luck, gross, np.minimum(measured, gross))

    def alarm_reach(share: float) -> Floats:
        if prior is None:
            return own_reach(share)
        levels = rates.early_levels(sizes, rates.case_allowance(share, case_count))
        # Stalls come at random, so a few launches can agree on their cost by luck.
        stalls_chance = credit * np.sqrt(running_mean(variances) / sizes)
        reach = prior.reach(np.maximum(alarm_error, stalls_chance), levels)
        # Too early for an alarm, the interval may come up to zero, and no further.
        reach = np.where(sizes < prior.fewest_launches, np.maximum(reach, np.abs(centre)), reach)
        return np.minimum(own_reach(share), reach)

    low = centre - alarm_reach(rates.SLOWER_SHARE)
    high_for_faster = centre + alarm_reach(rates.FASTER_SHARE)
    known_reach = np.full_like(centre, np.inf)
    if prior:
        known_reach = prior.reach(error, rates.early_clearing_levels(sizes))
    clearing_reach = np.where((sizes < MIN_LAUNCHES) & (low <= 0), np.inf, _clearing_reach(error))
    # Stalls that are not yet proven still stand in the way of an all-clear.
    high = np.maximum(centre, typical + stalls) + np.minimum(clearing_reach, known_reach)
    paid = _mean_without_spoiled(means)
    high, high_for_faster = np.maximum([np.minimum(high, high_for_faster), high_for_faster], paid)

    is_plain = np.abs(centre) > own_reach(rates.SLOWER_SHARE)  # with no prior's help
    early = (sizes >= EARLIEST_LOOK) & (
        (low > 0) | (high_for_faster < 0) | np.isfinite(known_reach)
    )
    provisional = ~is_plain & (sizes < (prior.confirming_launches if prior else 0))
    return np.array([centre, low, high_for_faster, high, error, early, provisional])


def _typical_ratio(
    typicals: Floats, variances: Floats, pooling: Floats, levels: Floats
) -> tuple[Floats, Floats]:
    """The robust log ratio at each look and its error, with less weight on noisy launches.

    Scatter is compared in seconds, not percents: a disturbance also slows both sides down.
    """
    # Where launches differ by far more than their steps explain, the steps say little about
    # which launch to trust, and the weights become equal.
    explained = _FAR_MORE**2 * running_mean(variances) + 1e-18
    unexplained = running_deviation(typicals) ** 2 / explained - 1
    shared = np.maximum(pooling[..., None, :], unexplained[..., None])
    slowness = np.clip(levels - levels[..., :1], -_WIDEST_LEVELS, _WIDEST_LEVELS)
    scatter = variances * np.exp(2 * slowness)
    average = running_mean(scatter) + 1e-18
    return running_location(typicals, scatter[..., None, :] / average[..., None] / shared + 1)


def _dissent_error(ratios: Floats, centre: Floats) -> Floats:
    """The plain standard error, with no launch further away than one that shows no change.

    The robust error overlooks a few such launches, though they may be a second mode.
    """
    sizes = look_sizes(centre)
    squares = np.minimum((ratios - centre[..., None]) ** 2, centre[..., None] ** 2)
    total: Floats = (squares * np.tri(len(sizes))).sum(axis=-1)
    return np.sqrt(total / sizes / np.maximum(sizes - 1, 1))


def _memory_looks(
    base: Sequence[float], head: Sequence[float], case_count: int, is_memory: bool
) -> list[Bounds]:
    if len(base) != len(head):
        raise BadSamples("base and head differ in their launches")
    if len(base) == 0:
        return []
    return _as_looks(_memory_bounds(log_samples(base), log_samples(head), case_count, is_memory))


def _memory_bounds(base: Floats, head: Floats, case_count: int, is_memory: bool = True) -> Floats:
    ratios = head - base
    sizes = look_sizes(ratios)
    centre, error = running_location(ratios)
    allowance = rates.case_allowance(rates.MEMORY_SHARE / 2, case_count)
    levels = rates.alarm_levels(sizes, allowance)
    # A second mode is no spoiled launch, so an alarm must also stand on the plain error.
    reach = rates.t_critical(sizes - 1, levels) * np.maximum(error, running_standard_error(ratios))

    # With two modes, a launch has base low and head high up to one time in four. Only peaks
    # that repeat to the byte show that there is no second mode.
    varies = np.cumsum((base != base[..., :1]) | (head != head[..., :1]), axis=-1) > 0
    may_hide_mode = (varies & (0.25**sizes > allowance)) | (sizes < MIN_LAUNCHES)
    gross = _MEMORY_MODE_GAP + rates.normal_critical(allowance) * error
    if is_memory:
        reach = np.where(may_hide_mode, gross, np.minimum(reach, gross))
    else:  # until luck is ruled out, the interval may come up to zero, and no further
        may_be_luck = (0.25**sizes > allowance) & (sizes < MOST_LAUNCHES_FOR_METRICS)
        reach = np.where(may_be_luck, np.maximum(reach, np.abs(centre)), reach)

    earliest = rates.t_critical(sizes - 1, rates.early_clearing_levels(sizes)) * error
    clearing = np.minimum(np.where(sizes < MIN_LAUNCHES, earliest, _clearing_reach(error)), reach)
    high = centre + np.where(sizes < EARLIEST_LOOK, reach, clearing)
    paid = _mean_without_spoiled(ratios)
    high, high_for_faster = np.maximum([high, centre + reach], paid)
    # Time can be cleared at the earliest look, and peaks that agree should not hold that up.
    early = (sizes >= EARLIEST_LOOK) & (np.abs(centre) < reach)
    return np.array([centre, centre - reach, high_for_faster, high, error, early])


def _clearing_reach(error: Floats) -> Floats:
    sizes = look_sizes(error)
    return rates.t_critical(sizes - 1, rates.clearing_levels(sizes)) * error


def _mean_without_spoiled(ratios: Floats) -> Floats:
    """The trimmed mean that floors upper bounds: a cost in over one launch in eight is real."""
    sizes = np.arange(1, ratios.shape[-1] + 1)
    return running_trimmed_mean(ratios, cut=(sizes + 3) // 8)


def _as_looks(bounds: Floats) -> list[Bounds]:
    return [Bounds(*look[:5], *map(bool, look[5:])) for look in bounds.T.tolist()]
