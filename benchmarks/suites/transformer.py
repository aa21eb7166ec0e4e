"""One training step of a small GPT with AdamW, in fp32 or in mixed precision."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from . import gpt


def setup(case: dict[str, Any], context: Any) -> Callable[[], Any]:
    framework = context.framework
    precision = _autocast(context) if case["mixed"] else contextlib.nullcontext
    model = gpt.build(case, context)
    optimizer = framework.optim.AdamW(model.parameters(), lr=gpt.LEARNING_RATE, weight_decay=0.01)
    criterion, batches = framework.nn.CrossEntropyLoss(), gpt.batches(case, context)
    context.check_parameters(model.parameters())

    def step() -> Any:
        tokens, targets = next(batches)
        context.phase("optimizer")
        optimizer.zero_grad()
        context.phase("forward")
        with precision():
            logits = gpt.flat_logits(model, tokens)
            loss = criterion(logits.float(), targets)
        context.check("outputs", logits)
        context.phase("backward")
        loss.backward()
        context.phase("optimizer")
        optimizer.step()
        return loss.detach()

    return step


def _autocast(context: Any) -> Callable[[], Any]:
    """Autocast to bfloat16, which needs no loss scaling. A framework may silently ignore it."""
    framework, device = context.framework, context.device.partition(":")[0]

    def precision() -> Any:
        return framework.autocast(device, dtype=framework.bfloat16)

    try:
        square = framework.ones(8, 8).to(context.device)
        with precision():
            has_effect = framework.matmul(square, square).dtype == framework.bfloat16
    except (AttributeError, RuntimeError) as error:
        context.skip(f"autocast to bfloat16 fails on {device}: {error}")
    if not has_effect:
        context.skip(f"autocast has no effect on {device}, so this would measure fp32")
    return precision
