"""The object that a suite's `setup` is given."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Callable, NoReturn

from .checks import FirstResults
from .frameworks.registry import FRAMEWORKS
from .recording import Recorder
from .tracing import Tracer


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
        self._vision: str | None = self._adapter.vision
        self._on_phase: Callable[[str], None] | None = None
        self._recorder = Recorder()
        self._checks: FirstResults | None = None  # until the first step has ended
        self._tracer: Tracer | None = None
        self._synchronize: Callable[[], None] = lambda: None

    @property
    def vision(self) -> Any:
        """torchvision or flowvision."""
        if self._vision is None:
            self.skip(f"{self.framework.__name__} has no vision package; name one with `vision`")
        return importlib.import_module(self._vision)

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

    def record(
        self, name: str, value: float, *, unit: str = "", better: str = "lower", exact: bool = False
    ) -> None:
        """Record a metric, in `setup` or in a step. Of a launch's values, the median counts.

        `better` is "lower" or "higher". `exact` is for counts, in which any change is real.
        """
        self._recorder.add(name, value, (unit, better, bool(exact), 0.5))

    def check(self, name: str, value: Any) -> None:
        """Within a step: head must compute the same tensors or numbers here as base does.

        It does nothing in timed steps.
        """
        if self._checks:
            with self._untraced():
                self._checks.add(str(name)[:50], value)

    def check_parameters(self, parameters: Any) -> None:
        """In `setup`: the first step must give these the same gradients and updates on head."""
        if self._checks:
            with self._untraced():
                self._checks.watch(parameters)

    def _untraced(self) -> Any:
        return self._tracer.paused() if self._tracer else contextlib.nullcontext()

    def skip(self, reason: str) -> NoReturn:
        """Mark this case `skipped`."""
        raise SkippedCase(reason)
