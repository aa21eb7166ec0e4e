"""One training step of a vision model: forward, loss, backward, SGD with momentum."""

from __future__ import annotations

import importlib
import itertools
from typing import Any, Callable

CLASSES = 1000
# A small rate and changing labels keep the loss away from both overflow and denormal gradients.
LEARNING_RATE = 1e-4
LABEL_SETS = 64


def _preload(context: Any) -> None:
    importlib.import_module(context.vision.__name__ + ".models")


def setup(case: dict[str, Any], context: Any) -> Callable[[], Any]:
    framework, shape = context.framework, case["input_shape"]
    make_model = getattr(context.vision.models, case["model"], None)
    if not callable(make_model):
        raise LookupError(f"{context.vision.__name__} has no {case['model']!r}; check `model`")
    model = context.distribute(make_model().to(context.device))
    model.train()
    optimizer = framework.optim.SGD(model.parameters(), lr=LEARNING_RATE, momentum=0.9)
    criterion = framework.nn.CrossEntropyLoss()
    images = framework.randn(*shape).to(context.device)
    labels = itertools.cycle(
        [framework.randint(0, CLASSES, (shape[0],)).to(context.device) for _ in range(LABEL_SETS)]
    )

    def step() -> Any:
        context.phase("optimizer")
        optimizer.zero_grad()
        context.phase("forward")
        output = model(images)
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
