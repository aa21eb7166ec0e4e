"""One training step of a vision model: forward, loss, backward, SGD with momentum."""

from __future__ import annotations

import importlib
import itertools
from typing import Any, Callable, Iterator

CLASSES = 1000
# A small rate and changing labels keep the loss away from both overflow and denormal gradients.
LEARNING_RATE = 1e-4
LABEL_SETS = 64


def _preload(context: Any) -> None:
    importlib.import_module(context.vision.__name__ + ".models")


def vision_model(name: str, context: Any) -> Any:
    make = getattr(context.vision.models, name.rpartition(".")[2], None)
    if not callable(make):
        raise LookupError(f"{context.vision.__name__} has no {name!r}; check `model`")
    return make().to(context.device)


def label_sets(batch: int, context: Any) -> Iterator[Any]:
    draw = context.framework.randint
    return itertools.cycle(
        [draw(0, CLASSES, (batch,)).to(context.device) for _ in range(LABEL_SETS)]
    )


def setup(case: dict[str, Any], context: Any) -> Callable[[], Any]:
    framework, shape = context.framework, case["input_shape"]
    model = context.distribute(vision_model(case["model"], context))
    model.train()
    optimizer = framework.optim.SGD(model.parameters(), lr=LEARNING_RATE, momentum=0.9)
    criterion = framework.nn.CrossEntropyLoss()
    images = framework.randn(*shape).to(context.device)
    labels = label_sets(shape[0], context)
    context.check_parameters(model.parameters())

    def step() -> Any:
        context.phase("optimizer")
        optimizer.zero_grad()
        context.phase("forward")
        output = model(images)
        context.check("outputs", output)
        target = next(labels)
        loss: Any
        if isinstance(output, tuple):  # GoogLeNet and Inception also train auxiliary heads
            loss = sum(criterion(logits, target) for logits in output if logits is not None)
        else:
            loss = criterion(output, target)
        context.phase("backward")
        loss.backward()
        context.phase("optimizer")
        optimizer.step()
        return loss.detach()

    return step
