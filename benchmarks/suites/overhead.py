"""What a framework costs besides its kernels: dispatch, autograd, import time and size."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any, Callable


def setup(case: dict[str, Any], context: Any) -> Callable[[], Any]:
    if case["of"] == "import":
        return _import(context)
    framework, count = context.framework, case["operators"]
    start = framework.nn.Parameter(framework.rand(4).to(context.device))
    scale, shift = (framework.rand(4).to(context.device) / 1000 + each for each in (1, 0))

    def chain() -> Any:
        x = start
        for _ in range(count // 4):  # one operator is too quick to time
            x = framework.relu(x * scale + shift).view(4)
        return x

    def dispatch() -> Any:
        with framework.no_grad():
            return chain()

    def autograd() -> Any:
        return framework.autograd.grad(chain().sum(), start)

    return dispatch if case["of"] == "dispatch" else autograd


def _import(context: Any) -> Callable[[], None]:
    name = context.framework.__name__
    top = Path(sys.modules[name.partition(".")[0]].__file__ or "")
    files = [top]
    if top.stem == "__init__":  # auditwheel puts a wheel's libraries beside its package
        folders = top.parent, top.resolve().parent.with_suffix(".libs")
        files = [file for folder in folders for file in folder.rglob("*") if file.suffix != ".pyc"]
    size = sum(file.stat().st_size for file in files if file.is_file())
    context.record("wheel size", size, unit="B")

    def step() -> None:
        # It leaves at once, as tearing a framework down is no part of importing it.
        subprocess.run([sys.executable, "-c", f"import os, {name}; os._exit(0)"], check=True)

    return step
