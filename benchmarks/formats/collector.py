"""Gathers one file's readings and notes, under the rules that all formats share."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from benchmarks.digest import digest
from benchmarks.formats import limits
from benchmarks.formats.numbers import flaw, mean
from benchmarks.formats.readings import Better, Parsed, Reading, UnreadableResults
from benchmarks.formats.text import shown
from benchmarks.formats.units import better_by_name, find_unit

_MOST_NOTES = 100
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_METRICS = {"time": "time", "memory": "memory", "peak_memory": "memory", "peak memory": "memory"}


class Collector:
    """A Collector gathers a file's readings. A reader sets `line`, which its errors then cite."""

    def __init__(self) -> None:
        self.line: int | None = None
        self._readings: list[Reading] = []
        self._samples = 0
        self._first_lines: dict[str, int | None] = {}
        self._repeats: Counter[str] = Counter()
        self._more_notes = 0

    def note(self, text: str) -> None:
        """Add a note for the user. Repeats are merged, keeping the first line and a count."""
        if text in self._first_lines:
            self._repeats[text] += 1
        elif len(self._first_lines) < _MOST_NOTES:
            self._first_lines[text] = self.line
        else:
            self._more_notes += 1

    def add(
        self,
        name: str,
        *,
        unit: str,
        value: float | None = None,
        samples: Sequence[float | None] = (),
        broken: str = "",
        params: dict[str, Any] | None = None,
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
    ) -> None:
        """Add a result. Without a value it takes the samples' mean, and a bad one breaks it."""
        self._samples += len(samples)
        self._check_limits(name, params)
        name = self._name(name)
        scale = find_unit(self._fit(unit, "unit", 50))
        if not scale.known:
            self.note(f"the unit {shown(scale.symbol)} is not known, and stays as it is")
        metric = _METRICS.get(metric.lower(), metric) if metric else scale.metric
        states_better = better is not None
        better = better or scale.better or better_by_name(metric)
        if not better:
            self.note(f"nothing says which way {shown(metric)} is better; lower is assumed")

        converted = [None if each is None else scale.convert(each) for each in samples]
        good = [each for each in converted if each is not None and 0 < each < math.inf]
        bad = next(filter(None, map(flaw, converted))) if len(good) < len(converted) else ""
        if value is not None:
            value = scale.convert(value)
            if bad:
                self.note(f"samples that are {bad} are left out")
        elif bad:
            broken = broken or f"{'a sample' if len(samples) > 1 else 'the value'} is {bad}"
        elif good:
            value = mean(good)
        if not broken and (cause := flaw(value)):
            broken = f"the value is {cause}"
        if broken:
            self.note(f"{shown(name)} is broken: {shown(broken)}")

        self._readings.append(
            Reading(
                name=name,
                params=self._plain(params) if params else {},
                framework=self._fit(framework, "framework", 50) or None,
                metric=self._fit(metric, "metric", 50),
                value=None if broken else value,
                unit=scale.symbol,
                better=better or "lower",
                states_better=states_better,
                imported=imported,
                samples=[] if broken else good,
                broken=self._fit(broken, "cause", 2000),
                device=self._fit(device, "device", 200) or None,
                commit=self._fit(commit, "commit", 64).lower() or None,
                date=date,
                pull_request=self._fit(pull_request, "pull request", 255) or None,
                segment=self._fit(segment, "segment", 64),
                testbed=self._fit(testbed, "testbed", 64),
                line=self.line,
            )
        )

    def finish(self, format_name: str) -> Parsed:
        self._note_repeated_results()
        self._note_similar_frameworks()
        notes = [self._spell(text, line) for text, line in self._first_lines.items()]
        if self._more_notes:
            notes.append(f"and {self._more_notes:,} more notes")
        if not self._readings:
            raise UnreadableResults("; ".join(["the file holds no results", *notes[:5]]))
        return Parsed(format_name, self._readings, notes)

    def _check_limits(self, name: str, params: dict[str, Any] | None) -> None:
        if len(self._readings) >= limits.MOST_RESULTS:
            raise ValueError(limits.TOO_MANY_RESULTS)
        if self._samples > limits.MOST_SAMPLES:
            raise ValueError(f"more than {limits.MOST_SAMPLES:,} samples; split the file")
        if len(name) + len(str(params or "")) > limits.LONGEST_NAME:
            raise ValueError(f"name and parameters exceed {limits.LONGEST_NAME:,} characters")

    def _name(self, name: str) -> str:
        if not name:
            self.note('a result with an empty name is called "unnamed"')
        elif not (name.isprintable() and unicodedata.is_normalized("NFC", name[:300])):
            self.note(f"the name {name[:60]!a} has hidden characters; it is kept")
        return self._storable(name or "unnamed")

    def _note_repeated_results(self) -> None:
        seen = set()
        for each in self._readings:
            series = (each.name, repr(each.params), each.metric, each.framework, each.device)
            key = (series, each.testbed, each.segment, each.commit, each.pull_request, each.date)
            if key in seen:
                self.line = each.line
                self.note("this result repeats an earlier one's case; both are kept")
            seen.add(key)

    def _note_similar_frameworks(self) -> None:
        spellings: dict[str, str] = {}
        lines = {each.framework or "": each.line for each in self._readings}
        for name, self.line in lines.items():
            plain = unicodedata.normalize("NFKC", name).casefold().strip(" .")
            if (other := spellings.setdefault(plain, name)) != name:
                self.note(f"{shown(name)} and {shown(other)} count as two frameworks")

    def _spell(self, note: str, line: int | None) -> str:
        if line is None:
            return note
        more = f" and {self._repeats[note]:,} more" if note in self._repeats else ""
        return f"line {line}{more}: {note}"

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
