"""Finds the readings that would count as repetitions."""

from collections import defaultdict
from collections.abc import Sequence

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
