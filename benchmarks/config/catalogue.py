"""The built-in suites that a project opts into: their cases, metrics and purposes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# By name: the size that ends the case's id, and its parameters.
_Cases = dict[str, tuple[str, dict[str, Any]]]

_GPT = {
    "full": {"layers": 6, "width": 512, "heads": 8, "vocabulary": 32000, "batch": 8, "length": 512},
    "quick": {"layers": 2, "width": 128, "heads": 4, "vocabulary": 1000, "batch": 2, "length": 64},
}
OPERATORS = (
    "conv2d_1x1", "conv2d_3x3", "conv2d_7x7", "batch_norm", "relu", "max_pool2d", "avg_pool2d",
    "adaptive_avg_pool2d", "linear", "matmul", "batch_matmul", "attention", "layer_norm", "gelu",
    "silu", "sigmoid", "tanh", "softmax", "log_softmax", "cross_entropy", "embedding", "dropout",
    "add", "bias_add", "mul", "div", "sum", "mean", "transpose", "cat", "slice", "masked_fill",
)  # fmt: skip


@dataclass(frozen=True)
class CatalogueEntry:
    cases: Callable[[str], _Cases]  # given the profile
    paths: tuple[str, ...]  # of OneFlow's and PyTorch's files that it is made to run
    thresholds: dict[str, float] = field(default_factory=dict)  # of the metrics that it records


def _gpt(profile: str, **more: Any) -> tuple[str, dict[str, Any]]:
    sizes = _GPT[profile] | more
    size = "{layers}x{width}-{batch}x{length}".format(**sizes)
    return size, {"tokens": sizes["batch"] * sizes["length"]} | sizes


def _resnet50(profile: str, batch: int) -> tuple[str, dict[str, Any]]:
    side = 224 if profile == "full" else 64
    return f"{batch}x3x{side}x{side}", {"model": "resnet50", "input_shape": [batch, 3, side, side]}


def _graph(profile: str) -> _Cases:
    return {"resnet50": _resnet50(profile, 16 if profile == "full" else 2), "gpt": _gpt(profile)}


def _transformer(profile: str) -> _Cases:
    return {"fp32": _gpt(profile, mixed=False), "mixed": _gpt(profile, mixed=True)}


def _inference(profile: str) -> _Cases:
    return {
        "resnet50": _resnet50(profile, 1),
        "gpt": _gpt(profile, batch=1, decodes=False),
        "decode": _gpt(profile, batch=1, decodes=True, tokens=32 if profile == "full" else 8),
    }


def _optimizer(profile: str) -> _Cases:
    width = 64 if profile == "full" else 16
    return {
        name.lower() + suffix: (
            f"resnet50x{width}",
            {"optimizer": name, "multi_tensor": bool(suffix), "width": width},
        )
        for name in ("SGD", "Adam", "AdamW")
        for suffix in ("", "_multi")
    }


def _overhead(profile: str) -> _Cases:
    count = 2000 if profile == "full" else 400
    chains: _Cases = {
        name: (str(count), {"of": name, "operators": count}) for name in ("dispatch", "autograd")
    }
    return chains | {"import": ("", {"of": "import"})}


def _operators(profile: str) -> _Cases:
    batch, side, width, length = (16, 56, 512, 512) if profile == "full" else (2, 16, 128, 64)
    sizes = {"batch": batch, "side": side, "width": width, "length": length, "calls": 10}
    return {name: (f"batch{batch}", {"operator": name} | sizes) for name in OPERATORS}


CATALOGUE = {
    "graph": CatalogueEntry(
        _graph,
        (
            "*/nn/graph/*", "*/framework/graph_build_util.py", "oneflow/core/job*/*",
            "oneflow/core/graph*/*", "oneflow/core/lazy/*", "oneflow/core/framework/nn_graph.*",
            "oneflow/ir/*", "torch/_dynamo/*", "torch/_inductor/*", "torch/_functorch/*",
            "torch/fx/*", "torch/csrc/dynamo/*",
        ),
        {"compile time": 0.10, "graph breaks": 0.0},
    ),
    "transformer": CatalogueEntry(
        _transformer, ("*/amp/autocast_mode.py", "*/autocast*.cpp", "*/nn/modules/sparse.py")
    ),
    "inference": CatalogueEntry(
        _inference, ("*/autograd/autograd_mode.py",), {"median latency": 0.05, "p95 latency": 0.10}
    ),
    "optimizer": CatalogueEntry(
        _optimizer,
        ("*/adam.py", "*/adamw.py", "*/sgd.py", "*/optim/optimizer.py", "*model_update_kernel*"),
    ),
    "overhead": CatalogueEntry(
        _overhead,
        (
            "oneflow/core/vm/*", "oneflow/core/eager/*", "oneflow/core/autograd/autograd_engine.*",
            "oneflow/core/framework/op_interpreter/*", "aten/src/ATen/core/dispatch/*",
            "torch/csrc/autograd/engine.*",
        ),
        {"wheel size": 0.02},
    ),
    "operators": CatalogueEntry(_operators, ()),
}  # fmt: skip
