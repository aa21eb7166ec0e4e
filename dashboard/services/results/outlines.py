"""Outlines: blocks downsampled for long charts, to a tenth of the bytes."""

from collections.abc import Collection

import numpy as np
from django.db.models import F, Sum
from django.db.models.functions import Length

from dashboard.services.results.history import BLOCK_POSITIONS, RECORD, Points
from dashboard.storage.results.models import Block

CELL_POSITIONS = 32


def outline(points: Points) -> Points:
    """Each bucket's lowest, median and highest point, and those around a change of segment."""
    cells = points["position"] // CELL_POSITIONS
    by_value = np.lexsort((points["value"], cells))
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    ends = np.append(starts[1:], len(points)) - 1
    changes = np.flatnonzero(np.diff(points["segment"]))
    ranked = by_value[np.concatenate([starts, (starts + ends) // 2, ends])]
    return points.take(np.unique(np.concatenate([[0], ranked, changes, changes + 1])))


def outline_blocks(series: Collection[int], first: int) -> None:
    """Store outlines of the complete blocks from position `first` on. Readers work without them."""
    lacking = Block.objects.filter(
        series__in=series,
        outline=None,
        number__gte=first // BLOCK_POSITIONS,
        number__lt=F("series__last_position") / BLOCK_POSITIONS,
    )
    for number, packed in lacking.values_list("pk", "packed").iterator():
        made = outline(np.frombuffer(packed, RECORD)).tobytes()
        Block.objects.filter(pk=number, packed=packed).update(outline=made)  # unless it has changed


def count_points(series: Collection[int], first: int, last: int) -> dict[int, int]:
    """The number of each series' points in the blocks that overlap `first` to `last`."""
    span = first // BLOCK_POSITIONS, last // BLOCK_POSITIONS
    blocks = Block.objects.filter(series__in=series, number__range=span)
    sizes = blocks.values_list("series").annotate(size=Sum(Length("packed")))
    return {one: size // RECORD.itemsize for one, size in sizes}
