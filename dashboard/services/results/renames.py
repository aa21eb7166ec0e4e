"""Suggests which series that has ended goes on as which new one."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from django.db.models import F, QuerySet
from rapidfuzz import fuzz, process

from benchmarks.formats.case_ids import LONGEST_CASE, normal_parameter
from benchmarks.records.verdict import log_ratio
from dashboard.services.results.history import read_with_lead
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import JoinSuggestion, Series

LEVEL_POINTS = 5
_PARAMETER = re.compile(r"[/,]([\w.-]+)=([^,#]*)")
_NUMBER = re.compile(r"\d+")
_SIMILAR_NAMES = 60  # in percent
_SIMILAR_LEVELS, _SAME_LEVELS = 0.3, 0.05  # as logarithms
_MOST_CANDIDATES = 20  # for one series, by name


class Newcomer(NamedTuple):
    series: Series
    first: int  # its first position
    level: float


def suggest_joins(
    project: Project, newcomers: Sequence[Newcomer], fed: Mapping[int, int]
) -> list[JoinSuggestion]:
    """The likeliest newcomer for each series that has ended.

    `fed` has the last position of each series in the newcomers' own upload.
    """
    groups = defaultdict(list)
    for each in newcomers:
        groups[_place(each.series)].append(each)
    stems = {_parts(each.series.case)[0] for each in newcomers}
    latest = max((each.first for each in newcomers), default=0)
    charted = project.series.filter(branch="", testbed__in={place[0] for place in groups})
    ended = {
        each: max(each.last_position, fed.get(each.pk, 0))
        for each in charted.exclude(last_position=None).defer("params").order_by("pk")
        if _place(each) in groups and each.last_position
    }
    ended = {
        each: end
        for each, end in ended.items()
        if end < latest or (each.pk not in fed and _parts(each.case)[0] in stems)
    }
    points = read_with_lead(
        {each.pk: (each.last_position or 0) + 1 for each in ended}, LEVEL_POINTS
    )
    names = {place: [_name(each.series) for each in own] for place, own in groups.items()}
    suggestions = []
    for old, end in ended.items():
        level, rivals = float(np.median(points[old.pk]["value"])), groups[_place(old)]
        nearest = process.extract(
            _name(old), names[_place(old)], scorer=fuzz.ratio, limit=_MOST_CANDIDATES
        )
        options = [
            (likeness / 100 - abs(shift), rivals[at].series, reason)
            for _, likeness, at in nearest
            for shift in [log_ratio(level, rivals[at].level)]
            if (reason := _reason(old, end, rivals[at], likeness, shift, is_fed=old.pk in fed))
        ]
        if options:
            _, new, reason = max(options, key=lambda option: option[0])
            suggestions.append(
                JoinSuggestion(old=old, new=new, ended_at=old.last_position or 0, reason=reason)
            )
    return suggestions


def open_suggestions(project: Project) -> QuerySet[JoinSuggestion]:
    """Those whose old series has neither been joined nor gone on since."""
    standing = JoinSuggestion.objects.filter(old__project=project, new__joined_to=None)
    unmoved = standing.filter(old__last_position=F("ended_at"))
    return unmoved.order_by("new__case", "new", "old")


def _reason(
    old: Series, end: int, newcomer: Newcomer, likeness: float, shift: float, *, is_fed: bool
) -> str:
    """Why the newcomer may continue the old series, or empty if it does not."""
    new, follows = newcomer.series, end < newcomer.first
    (stem, params), (new_stem, new_params) = _parts(old.case), _parts(new.case)
    if any(params[key] != new_params[key] for key in params.keys() & new_params.keys()):
        return ""
    if (stem, old.metric) == (new_stem, new.metric) and (follows or not is_fed):
        return (
            "They differ only in which parameters they name. If the old one mixed several "
            "benchmarks, leave them apart."
        )
    if not follows or (old.metric != new.metric and old.case != new.case):
        return ""
    if stem != new_stem:  # what they share besides, such as parameters, says nothing
        numbers = zip(_NUMBER.findall(stem), _NUMBER.findall(new_stem), strict=False)
        if any(mine != theirs for mine, theirs in numbers):  # as in resnet50 and resnet101
            return ""
        likeness = fuzz.ratio(stem.lower(), new_stem.lower())
    if likeness >= _SIMILAR_NAMES and abs(shift) < _SIMILAR_LEVELS:
        return "One starts after the other ends, with a similar name and level."
    is_a_count = old.may_be_a_count and newcomer.level % 1 == 0  # which many benchmarks share
    if end + 1 == newcomer.first and abs(shift) < _SAME_LEVELS and not is_a_count:
        return "One starts just where the other ends, at the same level."
    return ""


def _place(series: Series) -> tuple[int, str, str]:
    return series.testbed_id, series.framework, series.unit


def _name(series: Series) -> str:
    return f"{series.case.partition('#')[0]} {series.metric}".lower()


@lru_cache(maxsize=4096)
def _parts(case: str) -> tuple[str, dict[str, object]]:
    """A case's benchmark, and the parameters that its name shows in full."""
    found = list(_PARAMETER.finditer(case))
    whole = found[:-1] if len(case) == LONGEST_CASE else found
    stem = case[: found[0].start()] if found else case
    return stem, {each[1]: normal_parameter(each[2]) for each in whole}
