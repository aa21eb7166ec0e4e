"""The code that every method measures. It is copied into a git repository, once for each side."""

import importlib
import json
import time
from collections.abc import Callable

from benchmarks.child.context import Context
from benchmarks.suites import training

SLOWDOWNS = {"same": 0.0, "planted": 0.0}
INPUT_SHAPE = [2, 3, 32, 32]
WARMUP_STEPS, TIMED_STEPS = 5, 100

torch = importlib.import_module("torch")
importlib.import_module("torchvision.models")


def make_step(case: str) -> Callable[[], None]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    context = Context(torch, "torch", "cpu", rank=0, world_size=1)
    train = training.setup({"model": "resnet50", "input_shape": INPUT_SHAPE}, context)

    def step() -> None:
        start = time.perf_counter()
        train()
        end = start + (time.perf_counter() - start) * (1 + SLOWDOWNS[case])
        while time.perf_counter() < end:
            pass

    return step


def plain_mean(case: str) -> float:
    step = make_step(case)
    for _ in range(WARMUP_STEPS):
        step()
    start = time.perf_counter()
    for _ in range(TIMED_STEPS):
        step()
    return (time.perf_counter() - start) / TIMED_STEPS


if __name__ == "__main__":
    print(json.dumps({case: plain_mean(case) for case in SLOWDOWNS}))
