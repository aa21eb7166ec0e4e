"""Makes parameters of the labels, such as versions, that alone tell a file's results apart."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from benchmarks.formats.case_ids import normal_parameter
from benchmarks.formats.columns import is_a_sweep, looks_chosen
from benchmarks.formats.readings import Reading
from benchmarks.formats.repeats import find_repeats
from benchmarks.formats.text import shown

FILE_LABEL = "file"  # needs no note where it is not used
_MACHINES = {"host", "hostname", "runner"}  # often incidental, so used only where nothing else does
_Params = dict[str, Any]
_Share = Callable[[_Params], _Params]
_Benchmark = tuple[str, int]


class Labels:
    """Labels holds those of each reading, by its index. It changes `readings` in place."""

    def __init__(self, readings: list[Reading]) -> None:
        self._readings = readings
        self.by_reading: dict[int, _Params] = {}
        self.loads: dict[int, str] = {}  # the label, such as `qps`, that a reading may itself be

    def settle(self, share: _Share) -> list[tuple[str, int | None]]:
        """Returns the notes that say what became of each label, with their lines.

        `share` gives parameters as the one object that all readings of their case hold.
        """
        loads = {*self.loads.values()}
        swept = self._swept(loads) if loads else set()
        for index, own in self.by_reading.items() if swept else ():
            self._promote(index, own.keys() & swept, share)
        telling, notes = self._telling(loads), dict[str, int | None]()
        for index, own in self.by_reading.items():
            each = self._readings[index]
            self._promote(index, keys := own.keys() & telling[_benchmark(each)], share)
            for key, value in own.items():
                is_used = key in keys or key in swept
                if note := _describe(key, value, is_used=is_used, is_a_load=key in loads):
                    notes.setdefault(note, each.line)
        if swept:
            self._keep([at for at in range(len(self._readings)) if self.loads.get(at) not in swept])
        return list(notes.items())

    def _swept(self, loads: Collection[str]) -> set[str]:
        return {
            key
            for _, own in self._repeats()
            for key in loads
            if _tell_apart(own, [key]) > 1 and is_a_sweep([each.get(key) for each in own])
        }

    def _telling(self, loads: Collection[str]) -> defaultdict[_Benchmark, set[str]]:
        """The other labels that tell each benchmark's results apart."""
        commits: dict[tuple[_Benchmark, str], set[str | None]] = defaultdict(set)
        for first, own in self._repeats():
            keys = {key for each in own for key in each if key not in loads}
            keys = {key for key in keys if _tell_apart(own, [key]) > 1}
            if _tell_apart(own, keys - _MACHINES) == _tell_apart(own, keys):
                keys -= _MACHINES
            for key in keys:
                commits[_benchmark(first), key].add(first.commit)
        indices = defaultdict(list)
        for index in self.by_reading if commits else ():
            indices[_benchmark(self._readings[index])].append(index)
        telling = defaultdict(set)
        for (benchmark, key), split in commits.items():
            if not self._names_the_run(key, indices[benchmark], len(split)):
                telling[benchmark].add(key)
        return telling

    def _names_the_run(self, key: str, indices: list[int], split: int) -> bool:
        """Whether it changes with most commits, and differs within only `split`, as in a retry."""
        half = len({self._readings[at].commit for at in indices}) / 2
        return split < half < _tell_apart([self.by_reading[at] for at in indices], [key])

    def _repeats(self) -> Iterator[tuple[Reading, list[_Params]]]:
        """The first of each group of readings that would count as repetitions, and all labels."""
        for indices in find_repeats(self._readings) if self.by_reading else []:
            yield self._readings[indices[0]], [self.by_reading.get(at, {}) for at in indices]

    def _promote(self, index: int, keys: Collection[str], share: _Share) -> None:
        if keys:
            each, own = self._readings[index], self.by_reading[index]
            params = share({**each.params, **{key: own[key] for key in sorted(keys)}})
            self._readings[index] = each._replace(params=params, former_case="")

    def _keep(self, indices: list[int]) -> None:
        self._readings[:] = [self._readings[at] for at in indices]
        moved = {at: new for new, at in enumerate(indices)}
        self.by_reading = {moved[at]: own for at, own in self.by_reading.items() if at in moved}
        self.loads = {moved[at]: key for at, key in self.loads.items() if at in moved}


def _benchmark(reading: Reading) -> _Benchmark:
    return reading.name, id(reading.params)


def _tell_apart(labels: list[_Params], keys: Collection[str]) -> int:
    """Into how many groups these keys divide the labels."""
    return len({repr([normal_parameter(each.get(key)) for key in keys]) for each in labels})


def _describe(key: str, value: object, *, is_used: bool, is_a_load: bool) -> str:
    if is_used:
        return f"{shown(key)} is a parameter where it tells results apart"
    if is_a_load:
        hint = f"{shown(key)} is read as measured; if it is a setting, call it target_qps"
        return hint if looks_chosen(value) else ""
    return "" if key == FILE_LABEL else f"{shown(key)} is left out"
