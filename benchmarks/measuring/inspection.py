"""What a launch looks at besides time, all of it in untimed steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.judging import step_times
from benchmarks.judging.work import LARGE_SPEEDUP
from benchmarks.reach.matching import Seen
from benchmarks.records.evidence import Launch, Side
from benchmarks.records.reach import ChangedFile

_CHECKED_LAUNCHES = 4


@dataclass(frozen=True)
class Inspection:
    check: bool = False  # summarise the first step's results
    trace: dict[str, Any] | None = None  # the arguments of the child's `Tracer`
    operators: list[str] | None = None  # count them, and tell which of these exist


def choose_inspection(
    earlier: Sequence[Launch], changed: Sequence[ChangedFile], traces_all: bool
) -> Inspection:
    """What a case's next launch should look at. Each thing is traced once."""
    seen, paired = Seen.in_launches(earlier), [launch for launch in earlier if launch.paired]
    python = [file.path for file in changed if file.language == "python"]
    native = [file for file in changed if file.operators]
    wants_trace = (python or traces_all) and not seen.trace
    wants_operators = native or traces_all or any(map(_is_much_faster, paired))
    checked = [
        each
        for each in paired
        if each.sides[Side.HEAD].checks is not None and not each.conditions.spoiled
    ]
    return Inspection(
        check=len(checked) < _CHECKED_LAUNCHES,
        trace={"changed": python, "everything": traces_all} if wants_trace else None,
        operators=[file.operators[0] for file in native if file.is_guess]
        if wants_operators and seen.operators is None
        else None,
    )


def _is_much_faster(launch: Launch) -> bool:
    times = step_times.paired_times(launch)
    return bool(np.median(times.head / times.base) - 1 < LARGE_SPEEDUP / 2)
