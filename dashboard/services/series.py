"""What maintainers do to a series: correct it, join it to another, or part it. Each is audited."""

import math
from collections.abc import Mapping

from django.db import transaction
from django.db.models import F, Max

from benchmarks.formats.units import find_unit
from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.services.results import joining
from dashboard.services.results.history import repack
from dashboard.services.results.joins import roots_of
from dashboard.services.results.rechecking import recheck
from dashboard.services.results.renames import open_suggestions
from dashboard.services.uploads.judging import judge_open_uploads
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.uploads.models import UploadedResult


@transaction.atomic
def set_direction(actor: Actor, series: Series, *, higher_is_better: bool) -> str:
    _refuse_measured(series)
    changes = {"higher_is_better": higher_is_better, "better_from": Series.Basis.MAINTAINER}
    Series.objects.filter(pk=series.pk).update(**changes)
    recheck([series.pk])
    judge_open_uploads(series.project)
    better = "higher" if higher_is_better else "lower"
    return actor.did(series.project, f"Set {better} as better for {series}; its alerts are redone")


@transaction.atomic
def set_unit(actor: Actor, series: Series, spelling: str) -> str:
    """Say which unit the numbers from its files are really in. Later uploads are read so too."""
    Project.locked(series.project_id)
    series.refresh_from_db()
    _refuse_measured(series)
    if series.joined_to_id or series.joined.exists():
        raise Declined("It is joined with another series. Part them, and correct each.")
    given = series.correction or {"metric": series.metric, "unit": series.unit, "factor": 1}
    unit = find_unit(spelling)
    factor = float(unit.factor / find_unit(series.file_unit or "").factor)
    _scale(series, factor / given["factor"])
    is_unnamed = given["metric"] == find_unit(given["unit"]).metric
    is_undone = unit.symbol == given["unit"] and factor == 1
    series.unit = unit.symbol
    series.metric = unit.metric[:50] if is_unnamed and not is_undone else given["metric"]
    series.correction = None if is_undone else given | {"factor": factor, "as": spelling}
    if unit.better and series.is_guessed:
        series.higher_is_better, series.better_from = unit.better == "higher", Series.Basis.UNIT
    same = {
        name: getattr(series, name) for name in ("case", "metric", "unit", "framework", "testbed")
    }
    if twin := series.project.series.filter(branch="", **same).exclude(pk=series.pk).first():
        series.metric = f"{series.metric[:38]} (corrected)"
    series.save(update_fields=["metric", "unit", "correction", "higher_is_better", "better_from"])
    repack([series.pk])
    if twin:
        joining.join({series.pk: twin.pk})
    judge_open_uploads(series.project)
    told = f"Set the unit of {series} to “{spelling}”" + f", and joined it to {twin}" * bool(twin)
    return actor.did(series.project, f"{told}; its alerts are redone")


@transaction.atomic
def join(actor: Actor, old: Series, new: Series) -> str:
    Project.locked(old.project_id)
    old.refresh_from_db()
    _check_join(old, new)
    joining.join({old.pk: new.pk})
    judge_open_uploads(old.project)
    return actor.did(old.project, f"Joined {old} to {new}")


@transaction.atomic
def settle_suggestions(actor: Actor, project: Project, chosen: list[int], *, accept: bool) -> str:
    Project.locked(project.pk)
    suggestions = open_suggestions(project).filter(pk__in=chosen)
    if not (targets := dict(suggestions.values_list("old", "new"))):
        raise Declined("Tick a suggestion first. Those that were ticked may be settled already.")
    if not accept:
        suggestions.delete()
        return actor.did(project, f"Left {len(targets)} series apart from those suggested")
    joining.join(joined := _without_cycles(targets))
    judge_open_uploads(project)
    return actor.did(project, f"Joined {len(joined)} series to those that continue them")


@transaction.atomic
def part(actor: Actor, series: Series) -> str:
    Project.locked(series.project_id)
    series.refresh_from_db()
    if not (target := series.joined_to):
        raise Declined("It is not joined to any series.")
    joining.part(series)
    judge_open_uploads(series.project)
    return actor.did(series.project, f"Parted {series} from {target}")


def _without_cycles(targets: Mapping[int, int]) -> dict[int, int]:
    """Series that were suggested for each other would leave none of them to show the points."""
    kept: dict[int, int] = {}
    for old, new in sorted(targets.items()):
        root = new
        while root in kept:
            root = kept[root]
        if root != old:
            kept[old] = new
    return kept


def _refuse_measured(series: Series) -> None:
    if not series.is_uploaded:
        raise Declined("Workers measure this series, so its suite gives its unit and direction.")


def _check_join(old: Series, new: Series) -> None:
    if old.joined_to_id:
        raise Declined(f"It is joined to {old.joined_to} already. Part them first.")
    if roots_of([new.pk])[new.pk] == old.pk:
        raise Declined("A series cannot continue itself.")
    if old.branch or new.branch:
        raise Declined("Only series of the default branch can be joined.")
    if old.testbed_id != new.testbed_id:
        raise Declined(
            f"A series never mixes machines, and these ran on {old.testbed} and {new.testbed}."
        )
    if old.unit != new.unit:
        raise Declined(f"Their units differ: “{old.unit}” and “{new.unit}”. Correct one first.")


def _scale(series: Series, factor: float) -> None:
    results = UploadedResult.objects.filter(series=series)
    if not math.isfinite((results.aggregate(top=Max("value"))["top"] or 0) * factor):
        raise Declined("Its values would be too large in that unit.")
    results.update(value=F("value") * factor)
    sampled = list(results.exclude(samples=[]).only("samples"))
    for result in sampled:
        result.samples = [each * factor for each in result.samples]
    UploadedResult.objects.bulk_update(sampled, ["samples"], batch_size=500)
    series.points.update(value=F("value") * factor)
    series.change_points.update(before=F("before") * factor, after=F("after") * factor)
