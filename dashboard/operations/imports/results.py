"""Uploads the export `results`, less the points that the charts have already."""

import hashlib
import math
from dataclasses import replace

from django.db.models import Exists, OuterRef, QuerySet

from benchmarks.commands.parts import read_parts
from benchmarks.formats.readings import Parsed, Reading
from dashboard.operations.imports.files import ExportFile
from dashboard.operations.imports.tally import RowTally
from dashboard.services.audit import COMMAND_LINE
from dashboard.services.results.joins import shown_by
from dashboard.services.uploads.incoming import check_upload
from dashboard.services.uploads.series import SeriesFinder
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Point
from dashboard.storage.sql import batches
from dashboard.storage.uploads.models import Repeat, Upload, UploadedResult

_OF_A_POINT = ("series", "commit__sha", "segment", "value")
_COPIES = "the export results"  # the `part_of` of these uploads


def import_results(project: Project, file: ExportFile, tally: RowTally) -> None:
    if file.is_empty:  # which an upload may not be
        return
    for number, part in enumerate(read_parts(str(file.path), for_upload=True), start=1):
        source = hashlib.sha256(part.content).hexdigest()
        place = 0 if part.is_whole else number
        origin = Origin(COMMAND_LINE.name, part.name, part_of=_COPIES, part=place, source=source)
        begun = project.uploads.filter(source=source, void=None).first()
        if begun and begun.complete:
            tally.known += len(part.parsed.readings)
            continue
        if new := _uncharted(project, part.parsed, origin, begun, tally):
            if store_upload(project, replace(part.parsed, readings=new), origin)[1]:
                tally.stored += len(new)
            else:
                tally.known += len(new)


def copied_results(project: Project) -> QuerySet[Upload]:
    """The uploads of `results` that hold a point for which another upload has results too."""
    copies = project.uploads.filter(part_of=_COPIES, void=None)
    same = {name: OuterRef(name) for name in ("sha", "series", "segment")}
    others = UploadedResult.objects.filter(**same, upload__pull_key="", value__isnull=False)
    doubled = UploadedResult.objects.filter(Exists(others.exclude(upload__part_of=_COPIES)))
    is_repeated = Exists(Repeat.objects.filter(original=OuterRef("pk")))
    return copies.filter(is_repeated | Exists(doubled.filter(upload=OuterRef("pk"))))


def _uncharted(
    project: Project, parsed: Parsed, origin: Origin, begun: Upload | None, tally: RowTally
) -> list[Reading]:
    """The readings without a point. A copy of a point would outlast the voiding of its upload.

    The points of an import that was cut off do not count, so that the same upload goes on.
    """
    incoming = check_upload(project, parsed, origin)
    matches = SeriesFinder(project, incoming.series).matches
    shown = shown_by({match.series for match in matches.values()})
    own = set(begun.all_results.values_list("series", "sha", "segment")) if begun else set()
    new = []
    for shas in batches(list(incoming.by_commit)):
        stored = Point.objects.filter(commit__project=project, commit__sha__in=shas)
        # Of joined series, the later one's point counts.
        rows = stored.filter(series__in=shown).order_by("series")
        points = {
            (shown[series], sha, segment): value
            for series, sha, segment, value in rows.values_list(*_OF_A_POINT)
            if (series, sha, segment) not in own
        }
        for sha in shas:
            for key, reading in incoming.by_commit[sha]:
                match = matches.get(key)
                value = points.get((match.series, sha, reading.segment)) if match else None
                if value is None:
                    new.append(reading)
                elif math.isclose(value, reading.value or 0):
                    tally.known += 1
                else:
                    tally.leave_out("the chart has another value there", reading.line)
    return new
