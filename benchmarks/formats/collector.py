"""Gathers one file's readings and notes, under the rules that all formats share."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from benchmarks.digest import digest
from benchmarks.formats import limits
from benchmarks.formats.case_ids import case_id, normal_parameter
from benchmarks.formats.directions import find_direction
from benchmarks.formats.labels import Labels
from benchmarks.formats.notes import Notes
from benchmarks.formats.numbers import mean
from benchmarks.formats.readings import Basis, Better, Parsed, Reading, UnreadableResults
from benchmarks.formats.repeats import find_repeats
from benchmarks.formats.text import shown
from benchmarks.formats.units import Unit, find_unit
from benchmarks.formats.values import (
    Value,
    flaw,
    is_skipped,
    may_be_zero,
    read_words,
)

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_METRICS = {"time": "time", "memory": "memory", "peak_memory": "memory", "peak memory": "memory"}
_OF_A_SERIES = Reading._fields.index("value")  # the fields before it


class _Series(NamedTuple):
    """What the readings of one series share, worked out once."""

    fields: tuple[Any, ...]
    unit: Unit
    allow_zero: bool


class Collector:
    """A Collector gathers a file's readings. A reader sets `line`, which its errors then cite.

    `path` is the file's name, which may be empty. `beside` gives the text of another file of its
    folder or archive, by a relative path such as `../benchmarks.json`, or None.
    """

    def __init__(self, path: str = "") -> None:
        self.line: int | None = None
        self.path = path
        self.beside: Callable[[str], str | None] = lambda _: None
        self.member = ""  # the path within an archive, which notes cite
        self.is_export = False
        self.default_commit: str | None = None
        self._readings: list[Reading] = []
        self._samples = 0
        self._notes = Notes()
        self._series: dict[tuple[object, ...], _Series] = {}
        self._params: dict[str, dict[str, Any]] = {}
        self._commits: dict[str | None, str | None] = {}
        self._labels = Labels(self._readings)

    def note(self, text: str) -> None:
        self._notes.add(text, (self.member, self.line))

    def add(
        self,
        name: str,
        *,
        unit: str,
        value: Value = None,
        samples: Sequence[Value] = (),
        broken: str = "",
        params: dict[str, Any] | None = None,
        labels: dict[str, Any] | None = None,
        former_params: dict[str, Any] | None = None,
        framework: str | None = None,
        metric: str | None = None,
        better: Better | None = None,
        device: str | None = None,
        commit: str | None = None,
        date: datetime | None = None,
        pull_request: str | None = None,
        segment: str | None = None,
        testbed: str | None = None,
        imported: bool = False,
        load: str = "",
    ) -> None:
        """Add a result. Without a value it takes the samples' mean, and a bad one breaks it.

        `labels`, such as versions, become parameters only where they alone tell two results apart.
        `load` is the label, such as `qps`, that this very result is if it turns out to be swept.
        `former_params` name the case as earlier releases stored it, so that its series goes on.
        """
        self._samples += len(samples)
        if len(self._readings) >= limits.MOST_RESULTS:
            raise limits.TooLarge(limits.TOO_MANY_RESULTS)
        if self._samples > limits.MOST_SAMPLES:
            raise limits.TooLarge(limits.TOO_MANY_SAMPLES)
        numbers: Any = (value, samples)
        if words := [each for each in (value, *samples) if isinstance(each, str)]:
            if all(map(is_skipped, words)):
                self.note(f"{shown(name)} is left out, as it was skipped: {shown(words[0])}")
                return
            unit, number, cause = read_words(words, unit, metric or name)
            numbers, broken = (number, ()), broken or cause
        key = (name, repr(params), framework, metric, unit, better, device, segment, testbed)
        if not (series := self._series.get(key)):
            series = self._series[key] = self._describe(name, params or {}, former_params, *key[2:])
        if commit not in self._commits:
            self._commits[commit] = self._fit(commit, "commit", 64).lower() or None
        if labels:
            self._labels.by_reading[len(self._readings)] = labels
        if labels and load in labels:
            self._labels.loads[len(self._readings)] = load
        self._readings.append(
            Reading._make(
                (
                    *series.fields,
                    *self._measure(series, numbers[0], numbers[1], broken),
                    imported,
                    self._commits[commit] or self.default_commit,
                    date,
                    self._fit(pull_request, "pull request", 255) or None,
                    self.line,
                )
            )
        )

    def finish(self, format_name: str) -> Parsed:
        self.member = ""
        for note, line in self._labels.settle(lambda params: self._shared(self._plain(params))):
            self._notes.add(note, ("", line))
        for indices in find_repeats(self._readings):
            for index in indices[1:]:
                self.line = self._readings[index].line
                self.note("nothing tells this result from an earlier one, so they are repetitions")
        self._note_similar_frameworks()
        notes = self._notes.spelled()
        if not self._readings:
            raise UnreadableResults("; ".join(["the file holds no results", *notes[:5]]))
        return Parsed(
            format_name, self._readings, notes, self._labels.by_reading, self._labels.loads
        )

    def _describe(
        self,
        name: str,
        params: dict[str, Any],
        former_params: dict[str, Any] | None,
        framework: str | None,
        metric: str | None,
        unit: str,
        better: Better | None,
        device: str | None,
        segment: str | None,
        testbed: str | None,
    ) -> _Series:
        if len(name) + len(str(params or "")) > limits.LONGEST_NAME:
            raise ValueError(f"name and parameters exceed {limits.LONGEST_NAME:,} characters")
        name, scale = self._name(name), find_unit(self._fit(unit, "unit", 50))
        if not scale.known:
            self.note(f"the unit {shown(scale.symbol)} is not known, and stays as it is")
        basis: Basis = "file"
        if not better:
            better, basis = find_direction(scale, metric or "", name)
        allow_zero = may_be_zero(scale, metric or name)
        metric = _METRICS.get(metric.lower(), metric) if metric else scale.metric
        if basis == "default":
            self.note(f"nothing says which way {shown(metric)} is better; lower is assumed")
        spelled = self._plain(params)
        normal = self._shared(spelled)
        shared = Reading(
            name,
            normal,
            self._fit(framework, "framework", 50) or None,
            self._fit(metric, "metric", 50),
            scale.symbol,
            better,
            basis,
            self._fit(device, "device", 200) or None,
            self._fit(segment, "segment", 64),
            self._fit(testbed, "testbed", 64),
            None if testbed or self.is_export else self._fit(unit, "unit", 50),
        )
        spelled = self._plain(former_params) if former_params else spelled
        if spelled and (former := case_id(name, spelled)) != shared.case:
            shared = shared._replace(former_case=former)
        return _Series(shared[:_OF_A_SERIES], scale, allow_zero)

    def _shared(self, params: dict[str, Any]) -> dict[str, Any]:
        """The parameters in their normal spelling, as one object for all readings of a case."""
        normal = normal_parameter(params)
        return self._params.setdefault(repr(sorted(normal.items())), normal)

    def _measure(
        self, series: _Series, value: float | None, samples: Sequence[float | None], broken: str
    ) -> tuple[float | None, Sequence[float], str]:
        """The value, the good samples and the cause of having no value, in the normal unit."""
        good: Sequence[float] = ()
        value = None if value is None else series.unit.convert(value) + 0.0  # which ends a -0
        if samples:
            converted = [None if each is None else series.unit.convert(each) for each in samples]
            flaws = [flaw(each, allow_zero=series.allow_zero) for each in converted]
            good = [
                each
                for each, bad in zip(converted, flaws, strict=True)
                if not bad and each is not None
            ]
            bad = next(filter(None, flaws), "")
            if bad and value is not None:
                self.note(f"samples that are {bad} are left out")
            elif bad:
                broken = broken or f"{'a sample' if len(samples) > 1 else 'the value'} is {bad}"
            elif value is None:
                value = mean(good)
        if not broken and (cause := flaw(value, allow_zero=series.allow_zero)):
            broken = f"the value is {cause}"
        if not broken:
            return value, good, ""
        self.note(f"{shown(series.fields[0])} is broken: {shown(broken)}")
        return None, (), self._fit(broken, "cause", 2000)

    def _name(self, name: str) -> str:
        if not name:
            self.note('a result with an empty name is called "unnamed"')
        elif not (name.isprintable() and unicodedata.is_normalized("NFC", name[:300])):
            self.note(f"the name {name[:60]!a} has hidden characters; it is kept")
        return self._storable(name or "unnamed")

    def _note_similar_frameworks(self) -> None:
        spellings: dict[str, str] = {}
        lines = {each.framework or "": each.line for each in self._readings}
        for name, self.line in lines.items():
            plain = unicodedata.normalize("NFKC", name).casefold().strip(" .")
            if (other := spellings.setdefault(plain, name)) != name:
                self.note(f"{shown(name)} and {shown(other)} count as two frameworks")

    def _fit(self, text: str | None, what: str, longest: int) -> str:
        if not text:
            return ""
        text = self._storable(text)
        if len(text) <= longest:
            return text
        self.note(f"the {what} {shown(text)} is shortened to {longest} characters")
        return f"{text[: longest - 9]}…{digest(text)[:8]}"

    def _storable(self, text: str) -> str:
        if text.isprintable() or not _UNSTORABLE.search(text):
            return text
        self.note("a NUL or half a surrogate pair is spelled out as \\uXXXX")
        return _UNSTORABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

    def _plain(self, value: Any) -> Any:
        """The value with all that strict JSON or a database cannot hold spelled out as text."""
        if isinstance(value, dict):
            return {self._storable(key): self._plain(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._plain(each) for each in value]
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return self._storable(value) if isinstance(value, str) else value
