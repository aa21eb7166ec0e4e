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
_Params = dict[str, Any]


class Labels:
    """Labels holds those of each reading, by its index. It changes `readings` in place."""

    def __init__(self, readings: list[Reading], share: Callable[[_Params], _Params]) -> None:
        self._readings, self._share = readings, share
        self.by_reading: dict[int, _Params] = {}
        self.loads: dict[int, str] = {}  # the label, such as `qps`, that a reading may itself be

    def settle(self) -> list[tuple[str, int | None]]:
        """Returns the notes that say what became of each label, with their lines."""
        loads = {*self.loads.values()}
        swept = self._swept(loads) if loads else set()
        for index, own in self.by_reading.items() if swept else ():
            self._promote(index, own.keys() & swept)
        telling, notes = self._telling(loads), dict[str, int | None]()
        for index, own in self.by_reading.items():
            each = self._readings[index]
            self._promote(index, keys := own.keys() & telling[each.name, id(each.params)])
            for key, value in own.items():
                is_used = key in keys or key in swept
                if note := _describe(key, value, is_used=is_used, is_a_load=key in loads):
                    notes.setdefault(note, each.line)
        if swept:
            self._keep([at for at in range(len(self._readings)) if self.loads.get(at) not in swept])
        return list(notes.items())

    def _swept(self, loads: Collection[str]) -> set[str]:
        return {key for _, key, values in self._differing() if key in loads and is_a_sweep(values)}

    def _telling(self, loads: Collection[str]) -> defaultdict[tuple[str, int], set[str]]:
        """The other labels that differ, by the name and the parameters' identity."""
        telling = defaultdict(set)
        for first, key, _ in self._differing():
            if key not in loads:
                telling[first.name, id(first.params)].add(key)
        return telling

    def _differing(self) -> Iterator[tuple[Reading, str, list[Any]]]:
        """Each label that differs among readings which would count as repetitions."""
        for indices in find_repeats(self._readings) if self.by_reading else []:
            own = [self.by_reading.get(at, {}) for at in indices]
            for key in {key for each in own for key in each}:
                values = [each.get(key) for each in own]
                if len({repr(normal_parameter(each)) for each in values}) > 1:
                    yield self._readings[indices[0]], key, values

    def _promote(self, index: int, keys: Collection[str]) -> None:
        if keys:
            each, own = self._readings[index], self.by_reading[index]
            params = self._share({**each.params, **{key: own[key] for key in sorted(keys)}})
            self._readings[index] = each._replace(params=params, former_case="")

    def _keep(self, indices: list[int]) -> None:
        self._readings[:] = [self._readings[at] for at in indices]
        moved = {at: new for new, at in enumerate(indices)}
        self.by_reading = {moved[at]: own for at, own in self.by_reading.items() if at in moved}
        self.loads = {moved[at]: key for at, key in self.loads.items() if at in moved}


def _describe(key: str, value: object, *, is_used: bool, is_a_load: bool) -> str:
    if is_used:
        return f"{shown(key)} is a parameter where it tells results apart"
    if is_a_load:
        hint = f"{shown(key)} is read as measured; if it is a setting, call it target_qps"
        return hint if looks_chosen(value) else ""
    return "" if key == FILE_LABEL else f"{shown(key)} is left out"
