"""One batch from an ImageFolder, through Swin's training transform."""

from __future__ import annotations

import importlib
import random
from typing import Any, Callable, Iterator


def _preload(context: Any) -> None:
    importlib.import_module(context.vision.__name__ + ".datasets")
    _transforms(context)


def _transforms(context: Any) -> Any:
    is_usual = context.vision.__name__ == context._adapter.vision
    own = context.vision.__name__ + ".data"
    return importlib.import_module(context._adapter.transforms if is_usual else own)


class EndlessBatches:
    """A batch sampler with the same images on every side, and no epoch end to restart workers."""

    def __init__(self, images: int, batch_size: int) -> None:
        self.images, self.batch_size = images, batch_size

    def __iter__(self) -> Iterator[list[int]]:
        draws = random.Random(0)
        while True:
            yield [draws.randrange(self.images) for _ in range(self.batch_size)]


def setup(case: dict[str, Any], context: Any) -> Callable[[], None]:
    batch_size, _, size, _ = case["input_shape"]
    transform = _transforms(context).create_transform(
        input_size=size,
        is_training=True,
        interpolation="bicubic",
        hflip=0.5,
        color_jitter=0.4,
        auto_augment="rand-m9-mstd0.5-inc1",
        re_prob=0.25,
        re_mode="pixel",
        re_count=1,
    )
    dataset = context.vision.datasets.ImageFolder(case["images"], transform=transform)
    workers = case["num_workers"]
    options = {"worker_init_fn": _seed_numpy}
    if workers and context.api == "torch":
        # Python 3.14 changed the default, and this file cannot be imported by name.
        options["multiprocessing_context"] = "fork"  # type: ignore[assignment]
    batches = iter(
        context.framework.utils.data.DataLoader(
            dataset,
            batch_sampler=EndlessBatches(len(dataset), batch_size),
            num_workers=workers,
            **options,
        )
    )

    def step() -> None:
        context.check("outputs", next(batches))

    return step


def _seed_numpy(worker: int) -> None:
    """Seed NumPy, which RandAugment uses and older loaders leave the same in every worker."""
    importlib.import_module("numpy").random.seed(worker)
