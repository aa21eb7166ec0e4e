"""Forward and backward of one operator, at a shape that ResNet50 or the small GPT gives it."""

from __future__ import annotations

from typing import Any, Callable, Sequence

# A function or module, then its inputs. A shape stands for a random one that gets a gradient.
_Operator = Any


def _operators(case: dict[str, Any], context: Any) -> dict[str, Callable[[], _Operator]]:
    fw, nn, device = context.framework, context.framework.nn, context.device
    batch, side, width, length = case["batch"], case["side"], case["width"], case["length"]
    maps, text = (batch, 64, side, side), (batch, length, width)
    heads = (batch, width // 64, length, 64)
    scores = (batch, width // 64, length, length)
    logits = (batch * length, 1000)

    def indices(*shape: int) -> Any:
        return fw.randint(0, 1000, shape).to(device)

    def given(function: Any, *later: Any) -> Any:
        return lambda *first: function(*first, *later)

    def attention() -> _Operator:
        if not hasattr(nn.functional, "scaled_dot_product_attention"):
            context.skip(f"{fw.__name__} has no scaled_dot_product_attention")
        return nn.functional.scaled_dot_product_attention, heads, heads, heads

    return {
        "conv2d_1x1": lambda: (nn.Conv2d(64, 256, 1, bias=False), maps),
        "conv2d_3x3": lambda: (nn.Conv2d(64, 64, 3, padding=1, bias=False), maps),
        "conv2d_7x7": lambda: (nn.Conv2d(3, 64, 7, 2, 3), (batch, 3, 4 * side, 4 * side)),
        "batch_norm": lambda: (nn.BatchNorm2d(64), maps),
        "relu": lambda: (nn.ReLU(), maps),
        "max_pool2d": lambda: (nn.MaxPool2d(3, 2, 1), maps),
        "avg_pool2d": lambda: (nn.AvgPool2d(2), maps),
        "adaptive_avg_pool2d": lambda: (nn.AdaptiveAvgPool2d(1), maps),
        "linear": lambda: (nn.Linear(width, 4 * width), text),
        "matmul": lambda: (fw.matmul, (batch * length, width), (width, width)),
        "batch_matmul": lambda: (fw.matmul, scores, heads),
        "attention": attention,
        "layer_norm": lambda: (nn.LayerNorm(width), text),
        "gelu": lambda: (nn.GELU(), text),
        "silu": lambda: (nn.SiLU(), text),
        "sigmoid": lambda: (fw.sigmoid, text),
        "tanh": lambda: (fw.tanh, text),
        "softmax": lambda: (nn.Softmax(dim=-1), scores),
        "log_softmax": lambda: (nn.LogSoftmax(dim=-1), logits),
        "cross_entropy": lambda: (given(nn.CrossEntropyLoss(), indices(batch * length)), logits),
        "embedding": lambda: (nn.functional.embedding, indices(batch, length), (1000, width)),
        "dropout": lambda: (nn.Dropout(0.1), text),
        "add": lambda: (fw.add, text, text),
        "bias_add": lambda: (fw.add, text, (width,)),
        "mul": lambda: (fw.mul, text, text),
        "div": lambda: (given(fw.div, 8.0), scores),
        "sum": lambda: (given(fw.sum, -1), text),
        "mean": lambda: (given(fw.mean, -1), text),
        "transpose": lambda: (lambda x: x.transpose(1, 2).contiguous(), heads),
        "cat": lambda: (lambda *both: fw.cat(both, 2), heads, heads),
        "slice": lambda: (lambda x: x[:, :, : width // 3].contiguous(), text),
        "masked_fill": lambda: (given(fw.masked_fill, indices(*scores) < 500, -1e4), scores),
    }


def setup(case: dict[str, Any], context: Any) -> Callable[[], Any]:
    framework = context.framework
    operator, *given = _operators(case, context)[case["operator"]]()

    def random(shape: Sequence[int]) -> Any:
        return framework.randn(*shape).to(context.device)

    inputs = [random(each).requires_grad_() if isinstance(each, tuple) else each for each in given]
    leaves = [each for each in inputs if each.requires_grad]
    if isinstance(operator, framework.nn.Module):
        leaves += operator.to(context.device).parameters()
    shape = tuple(operator(*inputs).shape)
    upstream = random(shape or (1,)).reshape(shape)

    def step() -> None:
        for _ in range(case["calls"]):
            context.phase("forward")
            output = operator(*inputs)
            context.phase("backward")
            gradients = framework.autograd.grad(output, leaves, upstream)
        context.check("outputs", output)
        context.check("gradients", gradients)

    return step
