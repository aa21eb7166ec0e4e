"""Every framework that Paceline can measure. CONTRIBUTING.md shows how to add one."""

from __future__ import annotations

from . import oneflow, pytorch
from .interface import FrameworkAdapter

_ADAPTERS: list[type[FrameworkAdapter]] = [
    pytorch.PyTorch,
    oneflow.OneFlow,
]
FRAMEWORKS = {adapter.name: adapter for adapter in _ADAPTERS}
PACKAGES = [package for adapter in _ADAPTERS for package in adapter.packages()]
