"""Answers the runner's requests, one JSON line each way, over a socket of its own."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import importlib.util
import json
import math
import os
import platform
import signal
import socket
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Any, Callable

from . import memory, phases
from .checks import FirstResults
from .context import Context, SkippedCase
from .frameworks.interface import FrameworkAdapter, NoProfiler
from .frameworks.registry import FRAMEWORKS, PACKAGES
from .names import operator_key
from .operators import Profiler
from .recording import Recorder
from .tracing import Tracer

Message = Any
CHECKED_STEPS = 3  # the third loss depends on backward, the update and its momentum


class LossNotFinite(Exception):
    pass


class Session:
    """A Session is one measured process's state. Each public method answers a runner's request."""

    def __init__(self, spec: Message) -> None:
        self.spec = spec
        self.settings: dict[str, Any] | None = None
        self.step: Callable[[], Any] | None = None
        self.losses: list[float] = []
        self.planted = 0.0
        self.step_seconds = 0.0  # in the last turn taken alone
        self.bytes_at_start = 0
        self.checked: dict[str, list[float]] | None = None

    def load(self) -> Message:
        """Import the framework: all that can be done while another launch has the GPU."""
        spec = self.spec
        # Imports create little garbage, and looking for it is slow.
        gc.disable()
        framework = importlib.import_module(spec["module"])
        device = "cpu" if spec["device"] == "cpu" else f"{spec['device']}:{spec['rank']}"
        self.context = Context(framework, spec["api"], device, spec["rank"], spec["world_size"])
        place = spec["device"], spec["rank"], spec["world_size"]
        stands_alone = spec["api"] not in sys.modules and hasattr(framework, "manual_seed")
        if stands_alone:
            self.adapter = FrameworkAdapter(*place, core=framework)
        else:
            self.adapter = FRAMEWORKS[spec["api"]](*place)
        self.context._vision = spec["vision"] or (None if stands_alone else self.adapter.vision)
        self.context._synchronize = self.adapter.synchronize
        for plugin in spec["plugins"]:
            importlib.import_module(plugin.format(framework=self.adapter.package))
        self.profiler = Profiler(self.adapter)
        if spec["built_in"]:
            self.suite = _import_built_in(Path(spec["suite_file"]))
            with contextlib.suppress(SkippedCase):  # each case will say so
                getattr(self.suite, "_preload", id)(self.context)
        return {} if self.adapter.on_gpu else self.start()

    def start(self) -> Message:
        """Initialise the device, and report what was imported."""
        spec, framework = self.spec, self.context.framework
        if self.settings is None:
            self.settings = self.adapter.start(
                spec["threads"], spec["collectives"], spec["rendezvous"]
            )
            if not spec["built_in"]:  # a user's suite may use the device as it is imported
                self.suite = _import_file(spec["suite_file"])
            gc.freeze()  # or each collection between cases would walk all those modules
            gc.enable()
        libraries = {
            name: str(getattr(sys.modules[name], "__version__", ""))
            for name in (*PACKAGES, "numpy", "PIL")
            if name in sys.modules
        }
        return {
            "file": getattr(framework, "__file__", None) or "",
            "version": str(getattr(framework, "__version__", "")),
            "python": platform.python_version(),
            "libraries": libraries,
            "settings": self.settings,
        }

    def prepare(self, params: Message, planted: float, check: bool, trace: Message) -> Message:
        """Set a case up. With `check` and `trace`, that and its cold steps are observed."""
        memory.reset_peak()
        self.bytes_at_start = self.bytes_at_start or memory.own_bytes()
        if self.adapter.on_gpu:
            self.adapter.reset_gpu_memory()
        self.adapter.seed()
        self.losses, self.planted, self.checked = [], planted, None
        context = self.context
        context._recorder, context._checks = Recorder(), FirstResults() if check else None
        context._tracer = self.tracer = self._start_tracer(trace) if trace else None
        try:
            self.step = self.suite.setup(params, context)
        except SkippedCase as skipped:
            self._stop_tracer()
            return {"skipped": _plain(skipped) or "the suite skipped it"}
        if not callable(self.step):
            raise TypeError("the suite's setup(case, context) must return the function to time")
        self.adapter.synchronize()
        return {}

    def _start_tracer(self, wanted: Message) -> Tracer:
        top = Path(sys.modules[self.spec["module"].partition(".")[0]].__file__ or "")
        package = top.parent if top.stem == "__init__" else top
        root = package.parent
        tracer = Tracer(root, root if self.spec["is_built"] else package, **wanted)
        self.context._recorder.stage = Recorder.TRACED
        tracer.start()
        return tracer

    def _stop_tracer(self) -> None:
        if self.context._tracer:
            self.context._tracer.stop()
        self.context._tracer = None

    def cold_steps(self, steps: int) -> Message:
        """Take a case's first steps, which are never timed."""
        assert self.step is not None
        context = self.context
        for _ in range(steps):
            returned = self.step()
            with context._untraced():
                if context._checks:
                    self.checked, context._checks = context._checks.end_step(returned), None
                loss = _as_loss(returned)
            self.losses += [loss] if loss is not None and len(self.losses) < CHECKED_STEPS else []
        self._stop_tracer()
        self.adapter.synchronize()
        return {}

    def end_autotuning(self) -> Message:
        """Keep the scratch memory of cuDNN's trials out of the peak, and give it back."""
        self.adapter.synchronize()
        self.adapter.reset_gpu_memory()
        return {}

    def turn(self, steps: int, concurrent: bool = False) -> Message:
        step, synchronize = self.step, self.adapter.synchronize
        assert step is not None
        self.context._recorder.stage = Recorder.CONCURRENT if concurrent else Recorder.ALONE
        checked = min(steps, CHECKED_STEPS - len(self.losses))
        waited, computed = _core_wait_seconds(), time.thread_time()
        start = time.perf_counter()
        early = [step() for _ in range(checked)]
        last = None
        for _ in range(steps - checked):
            last = step()
        synchronize()
        if self.planted:
            if not concurrent:  # or the other side's share of the core would count too
                alone = time.perf_counter() - start - (_core_wait_seconds() - waited)
                self.step_seconds = alone / steps
            _compute_for(self.planted * steps * self.step_seconds)
        reply = {
            "seconds": time.perf_counter() - start,
            "thread_seconds": time.thread_time() - computed,
            "core_wait_seconds": _core_wait_seconds() - waited,
        }
        self.losses += [loss for loss in map(_as_loss, early) if loss is not None]
        _as_loss(last)
        return reply

    def time_phases(self, steps: int) -> Message:
        assert self.step is not None
        return {
            "phases": phases.time_phases(self.step, steps, self.context, self.adapter.synchronize)
        }

    def time_operators(self, steps: int) -> Message:
        """Profile the operators on rank 0. The other ranks run the same steps unprofiled."""

        def run() -> None:
            assert self.step is not None
            for _ in range(steps):
                self.step()
            self.adapter.synchronize()

        if self.context.rank:
            run()
            return {}
        try:
            return {"operators": self.profiler.time(run, steps)}
        except NoProfiler as missing:
            run()
            return {"problem": str(missing)}

    def write_trace(self, path: str) -> Message:
        return {"written": self.profiler.write_trace(path)}

    def finish(self, gpu_memory: bool) -> Message:
        peak = self.adapter.peak_gpu_bytes() if gpu_memory else memory.peak_bytes()
        return {
            "peak_bytes": peak,
            "losses": self.losses,
            "checks": self.checked,
            "recorded": self.context._recorder.report(),
            "trace": self.tracer.report() if self.tracer else None,
        }

    def memory_in_use(self) -> Message:
        self.adapter.synchronize()
        on_host = memory.bytes_in_use()
        on_gpu = self.adapter.gpu_bytes_in_use() if self.adapter.on_gpu else None
        return {"bytes": on_host + (on_gpu or 0)}

    def count_operators(self, also: list[str]) -> Message:
        """One step's calls by operator key. Those of `also` that exist and did not run count 0."""
        assert self.step is not None
        counts: Counter[str] = Counter()
        for name, calls in self.adapter.count_operators(self.step).items():
            counts[operator_key(name)] += calls
        self.adapter.synchronize()
        known = set(also) & set(map(operator_key, self.adapter.operator_names())) if also else ()
        return {"operators": dict(dict.fromkeys(known, 0), **counts)}

    def release(self, gpu_memory: bool) -> Message:
        """Drop the case, so that it holds no memory or workers while another side sets up."""
        self.step = None
        gc.collect()
        self.adapter.synchronize()
        if self.adapter.on_gpu:
            self.adapter.reset_gpu_memory()
        if gpu_memory:
            return {"clean": self.adapter.gpu_memory_is_given_back()}
        return {"clean": memory.is_given_back(self.bytes_at_start, memory.peak_bytes() or 0)}


def _core_wait_seconds() -> float:
    """How long this thread has been ready to run with no core free. 0 if the kernel won't say."""
    with contextlib.suppress(OSError):
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    return 0.0


def _compute_for(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def _as_loss(value: Any) -> float | None:
    """A step's return value as a loss, if it is a float or a 0-dim tensor. Otherwise None."""
    if hasattr(value, "item") and len(getattr(value, "shape", (0,))) == 0:
        value = value.item()
    if not isinstance(value, float):
        return None
    if not math.isfinite(value):
        raise LossNotFinite(f"the loss is {value}")
    return value


def _plain(error: BaseException) -> str:
    """An error's message, without characters that UTF-8 cannot hold, as from a file's name."""
    return str(error)[:2000].encode(errors="replace").decode()


def _import_file(path: str) -> Any:
    spec = importlib.util.spec_from_file_location("_paceline_suite", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_built_in(file: Path) -> Any:
    """Import a built-in suite within its package, under a name that no framework has."""
    spec = importlib.util.spec_from_file_location("_paceline_suites", file.with_name("__init__.py"))
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{spec.name}.{file.stem}")


def serve(spec: Message) -> None:
    channel = socket.socket(fileno=spec["channel"])
    channel.set_inheritable(False)
    faulthandler.register(signal.SIGUSR1)  # the runner asks where a hang is
    session = Session(spec)
    for line in channel.makefile("r"):
        request = json.loads(line)
        try:
            reply = getattr(session, request.pop("do"))(**request)
        except BaseException as error:
            traceback.print_exc()
            reply = {"error": type(error).__name__, "detail": _plain(error)}
        sys.stdout.flush()
        sys.stderr.flush()
        channel.sendall(json.dumps(reply).encode() + b"\n")
    os._exit(0)
