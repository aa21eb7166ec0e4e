"""Finds the readings that would count as repetitions, and the labels that tell them apart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.formats.case_ids import normal_parameter
from benchmarks.formats.columns import is_a_sweep, may_be_a_load
from benchmarks.formats.readings import Reading


def find_repeats(readings: Sequence[Reading]) -> list[list[int]]:
    """The indices of each group of readings that share a series and a commit."""
    first: dict[int, int] = {}  # by hash, as the keys would double the memory
    later = defaultdict(list)
    for index, each in enumerate(readings):
        key = hash((each.series_key, each.segment, each.commit))
        if (earlier := first.setdefault(key, index)) != index:
            later[earlier].append(index)
    return [[earlier, *indices] for earlier, indices in later.items()]


def telling_labels(
    readings: Sequence[Reading], labels: Mapping[int, Mapping[str, Any]]
) -> defaultdict[tuple[str, int], set[str]]:
    """The labels that differ within such a group, by the name and the parameters' identity."""
    telling = defaultdict(set)
    for indices in find_repeats(readings) if labels else []:
        own, first = [labels.get(at, {}) for at in indices], readings[indices[0]]
        for key in {key for each in own for key in each}:
            values = [each.get(key) for each in own]
            differ = len({repr(normal_parameter(each)) for each in values}) > 1
            if differ and (not may_be_a_load(key) or is_a_sweep(values)):
                telling[first.name, id(first.params)].add(key)
    return telling
