"""What a file would add to a history, series by series."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from benchmarks.formats.readings import GUESSES, Reading


@dataclass(frozen=True)
class PlannedSeries:
    case: str
    metric: str
    unit: str
    better: str
    better_from: str
    framework: str
    device: str
    results: int
    broken: int
    value: float | None  # the last
    new: bool | None = None  # None if no server was asked

    @property
    def key(self) -> tuple[str, ...]:
        return self.case, self.metric, self.unit, self.framework, self.device

    @property
    def is_guessed(self) -> bool:
        return self.better_from in GUESSES


@dataclass(frozen=True)
class UploadPreview:
    format: str
    results: int
    commits: int
    series: list[PlannedSeries]
    notes: list[str]


def plan_series(readings: list[Reading], framework: str, device: str) -> PlannedSeries:
    """The summary of one series' readings."""
    first, values = readings[0], [each.value for each in readings if each.value is not None]
    return PlannedSeries(
        *(first.case, first.metric, first.unit, first.better, first.better_from, framework, device),
        results=len(readings),
        broken=len(readings) - len(values),
        value=values[-1] if values else None,
    )


def merged(series: Iterable[PlannedSeries]) -> list[PlannedSeries]:
    """One entry for each series, where several files hold results of it."""
    found: dict[tuple[str, ...], PlannedSeries] = {}
    for each in series:
        earlier = found.get(each.key)
        results, broken = (earlier.results, earlier.broken) if earlier else (0, 0)
        found[each.key] = replace(each, results=each.results + results, broken=each.broken + broken)
    return list(found.values())
