"""The drill's suite file. It sleeps, and tells the witness when it begins and ends.

Its ticket rides in the last digits of its loss, so every stored sample names its process.
"""

import socket
import time
import weakref
from collections.abc import Callable
from typing import Any

TICKET_UNIT = 2.0**-40
_STEP_SECONDS = 0.02


def setup(case: dict[str, Any], context: Any) -> Callable[[], float]:
    trait = context.framework.TRAIT
    witness = socket.socket(socket.AF_UNIX)
    witness.connect(context.framework.WITNESS)
    witness.sendall(f"{trait}\n".encode())
    ticket = int(witness.makefile().readline())
    if trait == "broken":
        raise RuntimeError("this commit is broken on purpose")

    def step() -> float:
        time.sleep(_STEP_SECONDS * (5 if trait == "slow" else 1))
        return 1 + ticket * TICKET_UNIT

    weakref.finalize(step, witness.sendall, b"finished\n")  # it is dropped after its last turn
    return step
