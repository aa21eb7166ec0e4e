"""A suite whose time and memory are known beforehand. It runs in the measured process."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import Any

_CALIBRATION_CYCLES = 10**8


def setup(case: dict[str, Any], context: Any) -> Callable[[], None]:
    torch, on_gpu = context.framework, context.device != "cpu"
    if context.world_size > 1:
        return functools.partial(_add_up_ranks, context)
    occupy = functools.partial(time.sleep, case["seconds"])
    if on_gpu:  # this returns at once, so a clock that does not wait for the device misses it
        occupy = functools.partial(torch.cuda._sleep, int(case["seconds"] * _clock_rate(torch)))
    steps = itertools.count()

    def step() -> None:
        # Like cuDNN's autotuning, the first step needs far more, which the peak must leave out.
        size = case["bytes"] * (4 if on_gpu and next(steps) == 0 else 1)
        torch.ones(size, dtype=torch.uint8, device=context.device)
        occupy()

    return step


def _clock_rate(torch: Any) -> float:
    """The GPU's cycles a second: the highest of several readings, as an idle GPU runs slowly."""
    rates = []
    for _ in range(5):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        torch.cuda._sleep(_CALIBRATION_CYCLES)
        end.record()
        end.synchronize()
        rates.append(_CALIBRATION_CYCLES / (start.elapsed_time(end) / 1000))
    return float(max(rates))


def _add_up_ranks(context: Any) -> None:
    values = context.framework.full((2**18,), context.rank + 1.0, device=context.device)
    context.framework.distributed.all_reduce(values)
    expected = sum(range(1, context.world_size + 1))
    if not bool((values == expected).all()):
        raise ArithmeticError(f"all_reduce did not give {expected} everywhere")
