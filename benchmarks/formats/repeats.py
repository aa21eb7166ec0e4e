"""Finds the readings that would count as repetitions, and the labels that tell them apart."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchmarks.formats.case_ids import normal_parameter
from benchmarks.formats.columns import is_a_sweep, may_be_a_load
from benchmarks.formats.readings import Reading

_Labels = Mapping[int, Mapping[str, Any]]  # by the reading's index


def find_repeats(readings: Sequence[Reading]) -> list[list[int]]:
    """The indices of each group of readings that share a series and a commit."""
    first: dict[int, int] = {}  # by hash, as the keys would double the memory
    later = defaultdict(list)
    for index, each in enumerate(readings):
        key = hash((each.series_key, each.segment, each.commit))
        if (earlier := first.setdefault(key, index)) != index:
            later[earlier].append(index)
    return [[earlier, *indices] for earlier, indices in later.items()]


def swept_loads(readings: Sequence[Reading], labels: _Labels) -> set[str]:
    """The labels such as `qps` that are a sweep within some such group."""
    return {
        key
        for _, key, values in _differing(readings, labels)
        if may_be_a_load(key) and is_a_sweep(values)
    }


def telling_labels(
    readings: Sequence[Reading], labels: _Labels
) -> defaultdict[tuple[str, int], set[str]]:
    """The others that differ within such a group, by the name and the parameters' identity."""
    telling = defaultdict(set)
    for first, key, _ in _differing(readings, labels):
        if not may_be_a_load(key):
            telling[first.name, id(first.params)].add(key)
    return telling


def _differing(
    readings: Sequence[Reading], labels: _Labels
) -> Iterator[tuple[Reading, str, list[Any]]]:
    for indices in find_repeats(readings) if labels else []:
        own = [labels.get(at, {}) for at in indices]
        for key in {key for each in own for key in each}:
            values = [each.get(key) for each in own]
            if len({repr(normal_parameter(each)) for each in values}) > 1:
                yield readings[indices[0]], key, values
