"""An optimizer's step alone, over ResNet50's parameter shapes, with gradients that never change."""

from __future__ import annotations

import inspect
from typing import Any, Callable, Iterator

_SETTINGS: dict[str, dict[str, float]] = {
    "SGD": {"lr": 1e-3, "momentum": 0.9},
    "Adam": {"lr": 1e-3},
    "AdamW": {"lr": 1e-3, "weight_decay": 0.01},
}
_BLOCKS = (3, 4, 6, 3)


def setup(case: dict[str, Any], context: Any) -> Callable[[], None]:
    framework, name = context.framework, case["optimizer"]
    if not hasattr(framework.optim, name):
        context.skip(f"{framework.__name__} has no optim.{name}")
    make = getattr(framework.optim, name)
    # PyTorch calls its multi-tensor path `foreach`, and OneFlow calls it `fused`.
    switches = [each for each in ("foreach", "fused") if each in inspect.signature(make).parameters]
    if case["multi_tensor"] and not switches:
        context.skip(f"{framework.__name__}'s {name} has no multi-tensor step")
    parameters = [
        framework.nn.Parameter(framework.randn(*shape).to(context.device))
        for shape in _resnet50_shapes(case["width"])
    ]
    for parameter in parameters:
        parameter.grad = framework.randn(*parameter.shape).to(context.device)
    switch = dict.fromkeys(switches[:1], case["multi_tensor"])
    optimizer = make(parameters, **_SETTINGS[name], **switch)
    if case["multi_tensor"] and not all(group[switches[0]] for group in optimizer.param_groups):
        context.skip(f"{framework.__name__}'s {name} has no multi-tensor step on {context.device}")
    context.check_parameters(parameters)

    def step() -> None:
        optimizer.step()

    return step


def _resnet50_shapes(width: int) -> Iterator[tuple[int, ...]]:
    """The shapes of its 161 parameters. The real model's first layer is 64 wide."""

    def convolution(inputs: int, outputs: int, kernel: int) -> list[tuple[int, ...]]:
        return [(outputs, inputs, kernel, kernel), (outputs,), (outputs,)]  # and its batch norm

    yield from convolution(3, width, 7)
    channels = width
    for stage, blocks in enumerate(_BLOCKS):
        inner = width * 2**stage
        for block in range(blocks):
            yield from convolution(channels, inner, 1) + convolution(inner, inner, 3)
            yield from convolution(inner, 4 * inner, 1)
            yield from convolution(channels, 4 * inner, 1) if block == 0 else []
            channels = 4 * inner
    yield from [(1000, channels), (1000,)]
