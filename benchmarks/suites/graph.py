"""A compiled training step: under `nn.Graph` where there is one, or else under `compile`."""

from __future__ import annotations

import time
from typing import Any, Callable

from . import gpt, training


def setup(case: dict[str, Any], context: Any) -> Callable[[], Any]:
    framework, device = context.framework, context.device
    has_graphs = hasattr(framework.nn, "Graph")
    if not (has_graphs or hasattr(framework, "compile")):
        context.skip(f"{framework.__name__} has neither nn.Graph nor compile")
    forward: Callable[[Any, Any], Any]
    if "input_shape" in case:
        model, shape = training.vision_model(case["model"], context), case["input_shape"]
        rate, forward = training.LEARNING_RATE, _call
        optimizer = framework.optim.SGD(model.parameters(), lr=rate, momentum=0.9)
        images = framework.randn(*shape).to(device)
        batches: Any = ((images, labels) for labels in training.label_sets(shape[0], context))
    else:
        model, batches, forward = (
            gpt.build(case, context),
            gpt.batches(case, context),
            gpt.flat_logits,
        )
        rate = gpt.LEARNING_RATE
        optimizer = framework.optim.AdamW(model.parameters(), lr=rate, weight_decay=0.01)
    context.check_parameters(model.parameters())
    train = (_as_graph if has_graphs else _compiled)(framework, model, forward, optimizer)
    is_compiled = False

    def step() -> Any:
        nonlocal is_compiled
        if is_compiled:
            return train(*next(batches))
        is_compiled, started = True, time.perf_counter()
        loss = train(*next(batches))
        context._synchronize()
        context.record("compile time", time.perf_counter() - started, unit="s")
        if not has_graphs and hasattr(framework, "_dynamo"):
            breaks = framework._dynamo.utils.counters["graph_break"]
            context.record("graph breaks", sum(breaks.values()), exact=True)
        return loss

    return step


def _call(model: Any, inputs: Any) -> Any:
    return model(inputs)


def _as_graph(framework: Any, model: Any, forward: Any, optimizer: Any) -> Any:
    class Training(framework.nn.Graph):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model, self.criterion = model, framework.nn.CrossEntropyLoss()
            self.add_optimizer(optimizer)

        def build(self, inputs: Any, targets: Any) -> Any:
            loss = self.criterion(forward(self.model, inputs), targets)
            loss.backward()
            return loss

    return Training()


def _compiled(framework: Any, model: Any, forward: Any, optimizer: Any) -> Any:
    criterion = framework.nn.CrossEntropyLoss()
    find_loss = framework.compile(
        lambda inputs, targets: criterion(forward(model, inputs), targets)
    )

    def train(inputs: Any, targets: Any) -> Any:
        optimizer.zero_grad()
        loss = find_loss(inputs, targets)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return train
