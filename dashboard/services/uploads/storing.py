"""Stores an uploaded file's results in one transaction. A repeated upload changes nothing."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import IntegrityError, transaction
from django.utils import timezone

from benchmarks.formats.readings import Parsed, Reading
from dashboard.services.uploads.judging import judge_uploads, judge_uploads_against
from dashboard.services.uploads.matching import BadUpload, Matcher
from dashboard.services.uploads.points import (
    IncomingResult,
    add_points,
    batches,
    keep_rows,
    lock_commits,
)
from dashboard.storage.projects.models import Commit, Project, Refresh
from dashboard.storage.uploads.models import Upload

_OWN_FORMATS = ("paceline-csv", "paceline-json")


@dataclass(frozen=True)
class Origin:
    """An Origin is the metadata that the uploader gives with a file."""

    actor: str
    name: str = ""
    commit: str = ""
    pull_key: str = ""
    base: str = ""
    device: str = ""
    framework: str = ""
    comment: tuple[int, datetime] | None = None  # an earlier bot's: its id and date


def store_upload(project: Project, parsed: Parsed, origin: Origin) -> tuple[Upload, bool]:
    """Store a parsed file. Returns the upload, and whether it is new."""
    matcher = Matcher(project, origin.device, origin.framework)
    pull_key = _pull_key(parsed.readings, origin)
    shas = _commits(matcher, parsed, origin, pull_key)
    base = matcher.sha(origin.base) if origin.base else ""
    if base and not pull_key:
        raise BadUpload("a base is only for a pull request's results; name the pull request")
    keys = [matcher.key(reading) for reading in parsed.readings]
    content = [
        (sha, key, each.segment, each.better, each.value, list(each.samples), each.broken)
        for sha, key, each in zip(shas, keys, parsed.readings, strict=True)
    ]
    identity = [pull_key, base, origin.comment and origin.comment[0], sorted(map(repr, content))]
    upload = Upload(
        project=project,
        digest=hashlib.sha256(json.dumps(identity).encode()).hexdigest(),
        name=origin.name[:200],
        format=parsed.format[:50],
        pull_key=pull_key,
        head=shas[0] if len(set(shas)) == 1 else "",
        base=base,
        actor=origin.actor,
        imported=origin.comment is not None,
        created_at=origin.comment[1] if origin.comment else timezone.now(),
        count=len(shas),
        broken=sum(reading.value is None for reading in parsed.readings),
        notes=list(parsed.notes),
    )
    try:
        with transaction.atomic():
            upload.save()
            dates = {sha: each.date for sha, each in zip(shas, parsed.readings, strict=True)}
            commits = {} if pull_key else lock_commits(project, dates)
            series = matcher.series(keys, parsed.readings, may_change=not pull_key)
            results = [
                IncomingResult(upload.pk, series[key], sha, each)
                for sha, key, each in zip(shas, keys, parsed.readings, strict=True)
            ]
            if pull_key:
                _add_to_pull_request(upload, results)
            else:
                _add_to_history(upload, results, commits)
    except IntegrityError:
        if earlier := project.uploads.filter(digest=upload.digest).first():
            return earlier, False
        raise
    return upload, True


def _pull_key(readings: Sequence[Reading], origin: Origin) -> str:
    keys = {reading.pull_request or origin.pull_key for reading in readings}
    if len(keys) > 1:
        raise BadUpload("pull_request differs between the results; upload a file for each")
    key = keys.pop().removeprefix("#") if keys else origin.pull_key
    if not re.fullmatch(r"[^\x00-\x20]{0,255}", key):
        raise BadUpload(f"{key[:60]!r} is no pull request; give its number, or its branch")
    return key


def _commits(matcher: Matcher, parsed: Parsed, origin: Origin, pull_key: str) -> list[str]:
    if not parsed.readings:
        raise BadUpload("the file holds no result" + "".join(f"; {n}" for n in parsed.notes[:3]))
    if origin.comment:
        return [""] * len(parsed.readings)
    given = origin.commit
    if pull_key and not given:
        pull = matcher.project.pull_requests.filter(key=pull_key).first()
        if not any(each.commit for each in parsed.readings):
            if not pull:
                raise BadUpload(f"pull request {pull_key} has not been seen; name its commit too")
            given = pull.head
    # A tool records what was checked out, which for a pull request is a trial merge.
    rows_decide = parsed.format in _OWN_FORMATS or not given
    shas = [
        matcher.sha(reading.commit, reading.line)
        if rows_decide and reading.commit
        else matcher.sha(given, None if given else reading.line)
        for reading in parsed.readings
    ]
    if pull_key and len(set(shas)) > 1:
        raise BadUpload(
            f"the results are of {len(set(shas))} commits, and a pull request's must be of one; "
            "upload history without a pull request"
        )
    return shas


def _add_to_pull_request(upload: Upload, results: Sequence[IncomingResult]) -> None:
    keep_rows(results)
    if not upload.imported:
        judge_uploads(upload.project, upload.pull_key, upload.head)
        transaction.on_commit(lambda: Refresh.mark(upload.project_id, upload.pull_key))


def _add_to_history(
    upload: Upload, results: Sequence[IncomingResult], commits: dict[str, Commit]
) -> None:
    by_commit = defaultdict(list)
    for result in results:
        by_commit[result.sha].append(result)
    passed_over = 0
    for batch in batches(sorted(commits)):
        own = [result for sha in batch for result in by_commit[sha]]
        passed_over += add_points(upload.project, own, {sha: commits[sha] for sha in batch})
        judge_uploads_against(upload.project, batch)
    notes = []
    if passed_over:
        notes.append(f"{passed_over} results were there already, or measured by a worker")
    if unplaced := [sha for sha, commit in commits.items() if commit.position is None]:
        notes.append(
            f"{len(unplaced)} of its commits, such as {unplaced[0][:10]}, had not been seen on "
            f"{upload.project.config.default_branch}; their results are charted once they are"
        )
    if notes:
        upload.notes += notes
        upload.save(update_fields=["notes"])
