"""One request at batch size 1: a forward pass, or decoding tokens with a key-value cache."""

from __future__ import annotations

import time
from typing import Any, Callable

from . import gpt, training

_TAIL = 0.95


def setup(case: dict[str, Any], context: Any) -> Callable[[], Any]:
    framework = context.framework
    if "input_shape" in case:
        model = training.vision_model(case["model"], context).eval()
        inputs = framework.randn(*case["input_shape"]).to(context.device)
        return _timed(lambda: model(inputs), context)
    model = gpt.build(case, context).eval()
    tokens = gpt.random_tokens(case, context, case["length"])
    if not case["decodes"]:
        return _timed(lambda: model(tokens)[0], context)
    prompt = case["length"] - case["tokens"]
    with framework.no_grad():
        cache_of_prompt = model(tokens[:, :prompt])[1]
    # Fixed tokens, as one that is chosen by rounding would lead the sides apart.
    following = [tokens[:, place : place + 1] for place in range(prompt, case["length"])]

    def decode() -> Any:
        cache = cache_of_prompt
        with framework.no_grad():
            for token in following:
                logits, cache = model(token, cache)
                logits.argmax(dim=-1).item()
        return logits

    return decode


def _timed(request: Callable[[], Any], context: Any) -> Callable[[], Any]:
    """A step that waits for its answer, and records how long that took."""

    def step() -> Any:
        started = time.perf_counter()
        with context.framework.no_grad():
            answer = request()
        context._synchronize()
        seconds = time.perf_counter() - started
        context.record("median latency", seconds, unit="s")
        context._recorder.add("p95 latency", seconds, ("s", "lower", False, _TAIL))
        return answer

    return step
