"""Boils tensors down to a few numbers, by which two processes' results can be compared."""

from __future__ import annotations

import math
import random
from typing import Any, Iterator

_ELEMENTS = 251  # of each tensor, at most
_MOST_GROUPS = 16
# A tensor this far below the largest of its kind holds nothing but rounding errors.
_NEGLIGIBLE = 1e-4
_COARSE_UPDATE = 1e-5  # of a weight: a smaller update is mostly lost to rounding
_DIRECTION = [random.Random(place).choice((-1, 1)) for place in range(_ELEMENTS)]


class FirstResults:
    """FirstResults holds samples of what a case's first step computed."""

    def __init__(self) -> None:
        self._samples: dict[str, list[list[float]]] = {}
        self._floors: dict[str, list[float]] = {}
        self._parameters: list[tuple[Any, list[float]]] = []

    def add(self, name: str, value: Any) -> None:
        self._samples.setdefault(name, []).extend(map(_sample, _tensors(value)))

    def watch(self, parameters: Any) -> None:
        self._parameters += [(each, _sample(each)) for each in parameters]

    def end_step(self, returned: Any) -> dict[str, list[float]]:
        """By name: a size and a direction for each group of tensors."""
        if len(getattr(returned, "shape", ())) or isinstance(returned, (list, tuple, dict, int)):
            self.add("outputs", returned)
        self.add("gradients", [each.grad for each, _ in self._parameters])
        for parameter, before in self._parameters:
            update = [new - old for new, old in zip(_sample(parameter), before)]
            self._samples.setdefault("updated weights", []).append(update)
            self._floors.setdefault("updated weights", []).append(_COARSE_UPDATE * _size(before))
        return {
            name: _summary(samples, self._floors.get(name, [0.0] * len(samples)))
            for name, samples in self._samples.items()
            if any(samples)
        }


def _tensors(value: Any) -> Iterator[Any]:
    if getattr(value, "is_lazy", False):  # a gradient within OneFlow's graph has no values
        return
    if hasattr(value, "shape") or isinstance(value, (int, float)):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        is_keyed = isinstance(value, dict)
        for each in [value[key] for key in sorted(value, key=str)] if is_keyed else value:
            yield from _tensors(each)


def _sample(tensor: Any) -> list[float]:
    try:
        values = [tensor] if isinstance(tensor, (int, float)) else _spread_over(tensor)
    except Exception:  # a step may return anything, and what cannot be read is not compared
        values = []
    real = (each.real for each in values if isinstance(each, (int, float, complex)))
    return [float(each) if abs(each) < 1e100 else 1e100 for each in real]  # so is NaN


def _spread_over(tensor: Any) -> Any:
    tensor = tensor.detach() if hasattr(tensor, "detach") else tensor
    is_sparse = "sparse" in str(getattr(tensor, "layout", ""))
    flat = (tensor.to_dense() if is_sparse else tensor).reshape(-1)
    # An odd stride does not keep to one column of a matrix.
    return flat[:: math.ceil(flat.shape[0] / _ELEMENTS) | 1].tolist()


def _size(values: list[float]) -> float:
    return math.sqrt(sum(each * each for each in values) / max(1, len(values)))


def _summary(samples: list[list[float]], floors: list[float]) -> list[float]:
    """Every tensor weighs the same, so that a wrong bias is not lost beside a large matrix."""
    least = _NEGLIGIBLE * max(map(_size, samples)) + 1e-30
    groups = min(_MOST_GROUPS, len(samples))
    summary = [0.0] * 2 * groups
    for place, (values, floor) in enumerate(zip(samples, floors)):
        size, group = _size(values) + least + floor, place * groups // len(samples)
        along = sum(value * sign for value, sign in zip(values, _DIRECTION))
        weight = math.sqrt(groups / len(samples))
        summary[2 * group] += weight * math.log(size)
        summary[2 * group + 1] += weight * along / size / math.sqrt(max(1, len(values)))
    return [round(each, 4) for each in summary]
