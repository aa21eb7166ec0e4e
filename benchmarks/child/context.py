"""The object that a suite's `setup` is given."""

from __future__ import annotations

import importlib
from typing import Any, Callable, NoReturn

from .frameworks.registry import FRAMEWORKS


class SkippedCase(Exception):
    pass


class Context:
    """The second argument of a suite's `setup(case, context)`.

    `framework` is the imported module under test, `api` is "torch" or "oneflow", and `device` is
    what to pass to `.to()`. `rank` and `world_size` place this process among its peers.
    """

    def __init__(self, framework: Any, api: str, device: str, rank: int, world_size: int) -> None:
        self.framework = framework
        self.api = api
        self.device = device
        self.rank = rank
        self.world_size = world_size
        self._adapter = FRAMEWORKS[api]
        self._on_phase: Callable[[str], None] | None = None

    @property
    def vision(self) -> Any:
        """torchvision or flowvision."""
        return importlib.import_module(self._adapter.vision)

    def distribute(self, model: Any) -> Any:
        """Wrap the model in DistributedDataParallel when there are several ranks."""
        if self.world_size == 1:
            return model
        wrap = self.framework.nn.parallel.DistributedDataParallel
        if self._adapter.ddp_takes_device_ids and self.device != "cpu":
            return wrap(model, device_ids=[self.rank])
        return wrap(model)

    def phase(self, name: str) -> None:
        """Within a step: what follows belongs to this phase. It does nothing in timed steps."""
        if self._on_phase:
            self._on_phase(name)

    def skip(self, reason: str) -> NoReturn:
        """Mark this case `skipped`."""
        raise SkippedCase(reason)
