"""Says what an upload would store, and keeps a file from the browser until that is confirmed."""

import hashlib
import itertools
import re
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from django.conf import settings

from benchmarks.formats.readings import Parsed
from benchmarks.formats.summary import UploadPreview, plan_series
from dashboard.services.errors import Declined
from dashboard.services.uploads.incoming import Origin, check_upload, describe_unplaced
from dashboard.services.uploads.matching import positions_of
from dashboard.services.uploads.newcomers import find_renames
from dashboard.services.uploads.series import SeriesFinder
from dashboard.storage.projects.models import Project

_HELD_SECONDS = 24 * 3600
_RENAMES_NAMED = 10


def preview_upload(project: Project, parsed: Parsed, origin: Origin) -> UploadPreview:
    """Check a file as storing it would, and write nothing."""
    incoming = check_upload(project, parsed, origin)
    finder, readings = SeriesFinder(project, incoming.series), defaultdict(list)
    for key, reading in itertools.chain(*incoming.by_commit.values()):
        readings[key].append(reading)
    series, new = [], []
    for key, own in readings.items():
        planned, match = plan_series(own, key.framework, key.device), finder.matches.get(key)
        if match:
            planned = replace(
                planned, unit=match.unit, value=planned.value and planned.value * match.factor
            )
        if match and not match.yields_to(incoming.series[key]):
            better = "higher" if match.higher_is_better else "lower"
            planned = replace(planned, better=better, better_from=match.better_from or "file")
        new += [key] * (is_new := not (match or finder.former(key)))
        series.append(replace(planned, new=is_new))
    notes = list(incoming.upload.notes)
    if earlier := project.uploads.filter(digest=incoming.upload.digest, complete=True).first():
        notes.insert(0, f"these very results are stored already, as {earlier}")
    if not incoming.upload.pull_key:
        positions = positions_of(project, list(incoming.by_commit))
        if unplaced := [sha for sha in incoming.by_commit if not positions.get(sha)]:
            notes.append(describe_unplaced(project, unplaced))
        renames = find_renames(incoming, finder, new, positions)
        notes += [
            f"{each.new.case} may continue {each.old.case}, and a maintainer can join them"
            for each in renames[:_RENAMES_NAMED]
        ]
    return UploadPreview(
        parsed.format, incoming.upload.count, len(incoming.by_commit), series, notes
    )


def hold(project: Project, content: bytes) -> str:
    """Keep a file for a day, and return the key that gets it back."""
    key = hashlib.sha256(content).hexdigest()
    _folder().mkdir(exist_ok=True)
    (_folder() / f"{project.pk}-{key}").write_bytes(content)
    return key


def held(project: Project, key: str) -> bytes:
    path = _folder() / f"{project.pk}-{key}"
    if not (re.fullmatch("[0-9a-f]{64}", key) and path.exists()):
        raise Declined("the preview has expired; choose the file again")
    return path.read_bytes()


def forget_held_files() -> None:
    for path in _folder().glob("*"):
        if time.time() - path.stat().st_mtime > _HELD_SECONDS:
            path.unlink(missing_ok=True)


def _folder() -> Path:
    return Path(settings.PACELINE_HOME, "held-uploads")
