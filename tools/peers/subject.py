"""The code that every method measures. It is copied once for base and once for each change."""

import importlib
import itertools
import time
from collections.abc import Callable
from typing import Any

from benchmarks.child.context import Context
from benchmarks.suites import training

CASE: dict[str, Any] = {}
CHANGE = ("none", 0.0)
WARMUP_STEPS, TIMED_STEPS = 5, 100
STALL_PERIOD = 10  # steps

torch = importlib.import_module("torch")
importlib.import_module("torchvision.models")


def make_step(kind: str = CHANGE[0], size: float = CHANGE[1]) -> Callable[[], None]:
    """A change costs a share of the step's CPU time, so its true size is known on any machine."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    train = training.setup(CASE, Context(torch, "torch", "cpu", rank=0, world_size=1))
    numbers = itertools.count(1)

    def step() -> None:
        start = time.thread_time()
        train()
        cost = (time.thread_time() - start) * size
        if kind == "work":
            _spin(time.thread_time, cost)
        elif kind == "spin":
            _spin(time.perf_counter, cost)
        elif kind == "wait":
            time.sleep(cost)
        elif kind == "stall" and next(numbers) % STALL_PERIOD == 0:
            time.sleep(cost * STALL_PERIOD)

    return step


def _spin(clock: Callable[[], float], seconds: float) -> None:
    end = clock() + seconds
    while clock() < end:
        pass


def plain_mean() -> float:
    step = make_step()
    for _ in range(WARMUP_STEPS):
        step()
    start = time.perf_counter()
    for _ in range(TIMED_STEPS):
        step()
    return (time.perf_counter() - start) / TIMED_STEPS


if __name__ == "__main__":
    print(plain_mean())
