"""Divides work into groups of a bounded size."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")


def groups(
    items: Iterable[_Item], size_of: Callable[[_Item], int], largest: int, most: float = math.inf
) -> Iterator[list[_Item]]:
    """Runs of up to `most` items, whose sizes add up to no more than `largest` unless one does."""
    group: list[_Item] = []
    total = 0
    for item in items:
        size = size_of(item)
        if group and (total + size > largest or len(group) == most):
            yield group
            group, total = [], 0
        group.append(item)
        total += size
    if group:
        yield group
