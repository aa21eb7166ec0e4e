"""The list of series, and each one's page, where a maintainer corrects, joins and parts them."""

from django import forms
from django.http import HttpRequest, HttpResponse
from rapidfuzz import fuzz, process

from benchmarks.formats.readings import GUESSES
from benchmarks.formats.units import find_unit
from dashboard.reports.charts.choosing import Chart
from dashboard.services import series as services
from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.services.results.history import read_with_lead
from dashboard.services.results.renames import open_suggestions
from dashboard.storage.projects.models import Role
from dashboard.storage.results.models import Series
from dashboard.storage.search import containing
from dashboard.web.access import action, cleaned, named_project, owned, show
from dashboard.web.paging import page_of, whole_number

_SUGGESTIONS_SHOWN = 200
_CANDIDATES_SHOWN = 50


class UnitForm(forms.Form):
    unit = forms.RegexField(r"\A[^\x00-\x1f]*\Z", required=False, max_length=50, strip=True)


def series_list(request: HttpRequest, name: str) -> HttpResponse:
    project = named_project(request, name)
    series = project.series.filter(containing("case", request.GET.get("q", "").strip()), branch="")
    if request.GET.get("guessed"):
        series = series.filter(better_from__in=GUESSES)
    listed = series.select_related("testbed").defer("params").order_by("case", "metric", "pk")
    suggestions = open_suggestions(project).select_related("old__testbed", "new")
    return show(
        request,
        "series_list.html",
        project,
        page=page_of(request, listed),
        suggestions=suggestions[:_SUGGESTIONS_SHOWN],
    )


def series_detail(request: HttpRequest, number: int) -> HttpResponse:
    series = owned(request, Series.objects.select_related("testbed", "joined_to"), number)
    points = read_with_lead({series.pk: (series.last_position or 0) + 1}, 1)[series.pk]
    factor = float(find_unit(series.file_unit or "").factor)
    factor *= series.correction["factor"] if series.correction else 1
    return show(
        request,
        "series.html",
        series.project,
        series=series,
        charts=[Chart([series])] if len(points) else [],
        as_given=f"{points['value'][-1] / factor:.6g}" if len(points) else "",
        typed_unit=series.correction["as"]
        if series.correction
        else series.file_unit or series.unit,
        joined=series.joined.order_by("pk"),
        candidates=lambda: _candidates(series, request.GET.get("q", "").strip()),
    )


@action
def set_direction(request: HttpRequest, number: int) -> tuple[str, str]:
    series, better = _maintained(request, number), request.POST.get("better")
    if better not in ("higher", "lower"):
        raise Declined("Choose whether higher or lower is better.")
    return services.set_direction(
        Actor.of(request), series, higher_is_better=better == "higher"
    ), ""


@action
def set_unit(request: HttpRequest, number: int) -> tuple[str, str]:
    series = _maintained(request, number)
    return services.set_unit(Actor.of(request), series, cleaned(UnitForm(request.POST))["unit"]), ""


@action
def join(request: HttpRequest, number: int) -> tuple[str, str]:
    old = _maintained(request, number)
    if not (new := old.project.series.filter(pk=whole_number(request.POST.get("to")) or 0).first()):
        raise Declined("Choose the series that continues this one.")
    return services.join(Actor.of(request), old, new), new.get_absolute_url()


@action
def part(request: HttpRequest, number: int) -> tuple[str, str]:
    return services.part(Actor.of(request), _maintained(request, number)), ""


@action
def settle(request: HttpRequest, name: str) -> tuple[str, str]:
    project = named_project(request, name, Role.MAINTAINER)
    chosen = [each for text in request.POST.getlist("suggestion") if (each := whole_number(text))]
    accept = "dismiss" not in request.POST
    return services.settle_suggestions(Actor.of(request), project, chosen, accept=accept), ""


def _maintained(request: HttpRequest, number: int) -> Series:
    return owned(request, Series.objects.all(), number, Role.MAINTAINER)


def _candidates(series: Series, search: str) -> list[tuple[int, str]]:
    """The series that this one could be joined to, those with the most similar names first."""
    alike = series.project.series.filter(
        containing("case", search),
        testbed=series.testbed_id,
        unit=series.unit,
        branch="",
        joined_to=None,
    )
    rows = alike.exclude(pk=series.pk).values_list("pk", "framework", "case", "metric")
    names = {number: " ".join(parts) for number, *parts in rows}
    nearest = process.extract(str(series), names, scorer=fuzz.ratio, limit=_CANDIDATES_SHOWN)
    return [(number, name) for name, _, number in nearest]
