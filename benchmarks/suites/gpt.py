"""A small GPT, in what OneFlow and PyTorch have in common, so that both do the same work."""

from __future__ import annotations

import itertools
import math
from typing import Any, Iterator

LEARNING_RATE = 1e-4
_BATCHES = 16


def build(case: dict[str, Any], context: Any) -> Any:
    """A model that returns logits, and the keys and values that a later call may be given."""
    framework, nn = context.framework, context.framework.nn
    width, heads, length = case["width"], case["heads"], case["length"]

    class Block(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
            self.qkv, self.projection = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.mlp = nn.Sequential(
                nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            )

        def forward(self, x: Any, mask: Any, past: Any) -> Any:
            batch, tokens = x.shape[0], x.shape[1]
            qkv = self.qkv(self.before_attention(x)).reshape(batch, tokens, 3 * heads, -1)
            query, key, value = qkv.transpose(1, 2).chunk(3, dim=1)
            if past is not None:
                key, value = framework.cat([past[0], key], 2), framework.cat([past[1], value], 2)
            scores = framework.matmul(query, key.transpose(2, 3)) / math.sqrt(width // heads)
            mixed = framework.matmul((scores + mask).softmax(dim=-1), value)
            x = x + self.projection(mixed.transpose(1, 2).reshape(batch, tokens, width))
            return x + self.mlp(self.before_mlp(x)), (key, value)

    class Gpt(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(case["vocabulary"], width)
            self.positions = nn.Embedding(length, width)
            self.blocks = nn.ModuleList([Block() for _ in range(case["layers"])])
            self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, case["vocabulary"])
            self.register_buffer("places", framework.arange(length))
            self.register_buffer("mask", framework.triu(framework.ones(length, length), 1) * -1e4)

        def forward(self, tokens: Any, cache: Any = None) -> Any:
            start = cache[0][0].shape[2] if cache else 0
            end = start + tokens.shape[1]
            x = self.tokens(tokens) + self.positions(self.places[start:end])
            mask, kept = self.mask[start:end, :end], []
            for place, block in enumerate(self.blocks):
                x, past = block(x, mask, cache[place] if cache else None)
                kept.append(past)
            return self.head(self.norm(x)), kept

    return Gpt().to(context.device)


def random_tokens(case: dict[str, Any], context: Any, length: int) -> Any:
    shape = (case["batch"], length)
    return context.framework.randint(0, case["vocabulary"], shape).to(context.device)


def batches(case: dict[str, Any], context: Any) -> Iterator[tuple[Any, Any]]:
    """Tokens and their targets, without end."""
    length = case["length"]
    return itertools.cycle(
        [
            (random_tokens(case, context, length), random_tokens(case, context, length).reshape(-1))
            for _ in range(_BATCHES)
        ]
    )


def flat_logits(model: Any, tokens: Any) -> Any:
    logits = model(tokens)[0]
    return logits.reshape(-1, logits.shape[-1])
