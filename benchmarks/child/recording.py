"""Keeps what a suite records with `context.record`, and gives one value a launch for each name."""

from __future__ import annotations

import math
import re
from typing import Any

MOST_METRICS = 20
RESERVED = ("time", "memory", "floor", "leak", "crash", "other_result")
NAME = r"\w([\w ./%-]{0,48}[\w%])?"
_MOST_VALUES = 10_000


class Recorder:
    """A Recorder prefers the values of undisturbed steps to those from before or beside them."""

    # From the least to the most telling.
    TRACED, CONCURRENT, UNTIMED, ALONE = range(4)

    def __init__(self) -> None:
        self.stage = self.UNTIMED
        self._kinds: dict[str, tuple[str, str, bool, float]] = {}
        self._values: dict[str, dict[int, list[float]]] = {}

    def add(self, name: str, value: Any, kind: tuple[str, str, bool, float]) -> None:
        """`kind` is the unit, the better direction, whether it is exact, and the quantile."""
        if self._kinds.get(name) != kind:
            self._declare(name, kind)
        number = float(value)
        if not 0 <= number < 1e100:
            raise ValueError(f"the metric {name!r} must be a number from zero up, not {number}")
        values = self._values[name].setdefault(self.stage, [])
        if len(values) < _MOST_VALUES:
            values.append(number)

    def report(self) -> dict[str, Any]:
        found = {}
        for name, (unit, better, exact, quantile) in self._kinds.items():
            stage = max(self._values[name])
            if exact or stage != self.TRACED:
                values = sorted(self._values[name][stage])
                value = values[math.ceil(quantile * len(values)) - 1]
                found[name] = {"value": value, "unit": unit, "better": better, "exact": exact}
        return found

    def _declare(self, name: str, kind: tuple[str, str, bool, float]) -> None:
        unit, better, *_ = kind
        if name in self._kinds:
            raise ValueError(f"the metric {name!r} was recorded with another unit or direction")
        if not (isinstance(name, str) and re.fullmatch(NAME, name)) or name in RESERVED:
            raise ValueError(
                f"{name!r} cannot name a metric; use up to 50 letters, digits and spaces, "
                f"and none of {', '.join(RESERVED)}"
            )
        if not (isinstance(unit, str) and unit.isprintable() and len(unit) <= 20):
            raise ValueError(f"the unit of {name!r} must be up to 20 characters")
        if better not in ("lower", "higher"):
            raise ValueError(f"`better` must be 'lower' or 'higher', not {better!r}")
        if len(self._kinds) == MOST_METRICS:
            raise ValueError(f"a case may record at most {MOST_METRICS} metrics")
        self._kinds[name], self._values[name] = kind, {}
