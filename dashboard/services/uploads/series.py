"""Finds the stored series of an upload's results, and starts those that are new."""

import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from benchmarks.formats.readings import Reading
from benchmarks.formats.units import PASS, find_unit
from dashboard.services.results.joining import join
from dashboard.services.results.rechecking import recheck
from dashboard.services.uploads.matching import SeriesKey
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.runs.models import Testbed
from dashboard.storage.sql import one_of, select

_CASES_AT_ONCE = 500
_STRENGTH = {basis: rank for rank, basis in enumerate(Series.Basis.values)}
_Identity = tuple[str, str, str, str, int | None]  # case, metric, unit, framework and testbed


class Match(NamedTuple):
    """A Match is the stored series that results go to. `factor` converts them to its unit."""

    series: int
    higher_is_better: bool
    better_from: str
    unit: str
    factor: float = 1
    is_other_kind: bool = False  # it has numbers and the results are checks, or the reverse

    def yields_to(self, reading: Reading) -> bool:
        """Whether the reading's direction rests on something at least as strong."""
        if self.is_other_kind or reading.file_unit is None:  # an export only repeats a direction
            return False
        return _STRENGTH[reading.better_from] >= _STRENGTH[self.better_from or Series.Basis.FILE]


class SeriesFinder:
    """A SeriesFinder matches one upload's series, each given by one of its readings."""

    def __init__(self, project: Project, readings: Mapping[SeriesKey, Reading]) -> None:
        self._project, self._readings = project, readings
        self._testbeds = {place: _testbed(*place) for place in {key[-2:] for key in readings}}
        cases = {key.case for key in readings} | {each.former_case for each in readings.values()}
        self._cases = cases - {""}
        self._load()

    def _load(self) -> None:
        self._stored, self._corrected = _stored(self._project, self._cases)
        self.matches = {key: match for key in self._readings if (match := self._match(key))}

    def _match(self, key: SeriesKey) -> Match | None:
        identity, reading = self._identity(key), self._readings[key]
        match, spelling = self._corrected.get(identity, (None, None))
        # A correction is of one spelling: an export, or a file that was mended, needs none.
        if match and (own := reading.file_unit) is not None:
            factors = {find_unit(each).factor for each in (own, spelling) if each is not None}
            if len(factors) == 1:
                return match
        if identity in self._stored:
            return self._stored[identity]
        others = (self._stored.get(self._identity(each)) for each in self._other_kinds(key))
        return next((each._replace(is_other_kind=True) for each in others if each), None)

    def former(self, key: SeriesKey) -> Match | None:
        """The series that an earlier release made of the same parameters, as they were spelled."""
        return self._stored.get(self._identity(key._replace(case=self._readings[key].former_case)))

    def _identity(self, key: SeriesKey) -> _Identity:
        return *key[:4], self._testbeds[key[-2:]]

    def _other_kinds(self, key: SeriesKey) -> list[SeriesKey]:
        """Where else a failure may belong, since `accuracy` may be a number or a check."""
        value = self._readings[key].value
        units = ["", "%"] if key.unit == PASS and not value else [PASS] * (value is None)
        return [key._replace(unit=each) for each in units]

    def unsaved(self, key: SeriesKey) -> Series:
        reading = self._readings[key]
        return Series(
            project=self._project,
            **dict(zip(key._fields[:4], key, strict=False)),
            testbed_id=self._testbeds[key[-2:]],
            higher_is_better=reading.better == "higher",
            better_from=reading.better_from,
            exact=key.unit == PASS,
            file_unit=reading.file_unit,
            params=dict(reading.params) or None,
        )

    def start_new(self) -> list[SeriesKey]:
        """Store the series that are new. Returns those that continue no earlier one."""
        new = [key for key in self._readings if key not in self.matches]
        valued = {key for key in new if self._readings[key].value}
        if not (new := [key for key in new if valued.isdisjoint(self._other_kinds(key))]):
            return []
        for place, number in self._testbeds.items():
            self._testbeds[place] = number or Testbed.uploaded(*place).pk
        made = [self.unsaved(key) for key in sorted(new)]
        Series.objects.bulk_create(made, batch_size=_CASES_AT_ONCE, ignore_conflicts=True)
        self._load()
        pairs = {old.series: key for key in new if (old := self.former(key))}
        joined = Series.objects.filter(pk__in=pairs, joined_to=None) if pairs else []
        join({old.pk: self.matches[pairs[old.pk]].series for old in joined})
        return [key for key in new if not self.former(key)]

    def follow_directions(self) -> None:
        """Give each series its file's direction, unless its own rests on something stronger."""
        for key, match in self.matches.items():
            reading = self._readings[key]
            higher, basis = reading.better == "higher", match.better_from and reading.better_from
            if match.yields_to(reading) and (higher, basis) != match[1:3]:
                row = Series.objects.filter(pk=match.series)
                row.update(higher_is_better=higher, better_from=basis)
                recheck([match.series] * (higher != match.higher_is_better))


def _stored(
    project: Project, cases: Collection[str]
) -> tuple[dict[_Identity, Match], dict[_Identity, tuple[Match, str | None]]]:
    """The series by their own identity, and the corrected ones by that which their files give."""
    few = cases if len(cases) <= _CASES_AT_ONCE else ()
    rows = select(
        'SELECT id, "case", metric, unit, framework, testbed_id, higher_is_better, better_from, '
        "file_unit, CAST(correction AS TEXT) FROM results_series "
        "WHERE project_id = %s AND branch = ''" + f' AND "case" {one_of(few)}' * bool(few),
        project.pk,
        *few,
    )
    stored, corrected = {}, {}
    for number, case, metric, unit, framework, testbed, higher, basis, spelling, correction in rows:
        stored[case, metric, unit, framework, testbed] = match = Match(
            number, bool(higher), basis, unit
        )
        if given := correction and json.loads(correction):
            identity = case, given["metric"], given["unit"], framework, testbed
            corrected[identity] = match._replace(factor=given["factor"]), spelling
    return stored, corrected


def _testbed(device: str, fingerprint: str) -> int | None:
    """The testbed that an export names, or else the one of this name, if it is stored."""
    known = Testbed.with_fingerprint(fingerprint) if fingerprint else None
    if not known or str(known) != device:
        known = Testbed.with_fingerprint(Testbed.fingerprint_of_name(device, fingerprint))
    return known.pk if known else None
