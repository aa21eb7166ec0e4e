"""Made-up titles and names."""

import random

_VERBS = ("Fix", "Add", "Refactor", "Speed up", "Simplify", "Document", "Test", "Fuse")
_THINGS = (
    "the conv2d backward kernel", "batch norm statistics", "gradient buckets", "the CUDA allocator",
    "autograd hooks", "the sampler's shuffling", "SGD with momentum", "broadcasting", "max pooling",
    "pinned memory", "the stream scheduler", "tensor views", "all-reduce", "the image decoder",
)  # fmt: skip
_ENDINGS = ("", "", "", " for half precision", " on strided inputs", " in eager mode", " (part 2)")
_CHINESE = (
    "修复卷积反向传播中的显存泄漏",
    "优化数据加载器的多进程性能",
    "重构 autograd 引擎，支持高阶导数",
)
_LONG = (
    "Make ember.nn.functional.scaled_dot_product_attention_with_relative_position_bias agree with "
    "the reference on non-contiguous, broadcast and zero-sized inputs, and remove the three "
    "workarounds that the data-parallel reducer had needed since the allocator was rewritten"
)


def title(draws: random.Random) -> str:
    if (luck := draws.random()) < 0.1:
        return _LONG if luck < 0.03 else draws.choice(_CHINESE)
    return f"{draws.choice(_VERBS)} {draws.choice(_THINGS)}{draws.choice(_ENDINGS)}"


def person(draws: random.Random) -> str:
    return f"contributor-{1 + int(60 * draws.random() ** 2)}"
