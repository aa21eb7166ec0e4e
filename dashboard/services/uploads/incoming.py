"""Checks a parsed file against a project, before any of it is stored."""

import hashlib
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from django.utils import timezone

from benchmarks.formats.limits import MOST_SERIES, TOO_MANY_SERIES, TooLarge
from benchmarks.formats.readings import Parsed, Reading
from dashboard.services.uploads.failures import place_failures
from dashboard.services.uploads.labels import with_known_labels
from dashboard.services.uploads.matching import BadUpload, Matcher, SeriesKey
from dashboard.storage.projects.models import Project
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
    part_of: str = ""
    part: int = 0
    source: str = ""  # a digest of a large file's bytes and of all this


@dataclass(frozen=True)
class Incoming:
    """An Incoming is an upload that is not saved yet, with its readings by commit."""

    upload: Upload
    by_commit: dict[str, list[tuple[SeriesKey, Reading]]]
    series: dict[SeriesKey, Reading]  # the one that says most about each


def check_upload(project: Project, parsed: Parsed, origin: Origin) -> Incoming:
    matcher = Matcher(project, origin.device, origin.framework)
    parsed = with_known_labels(matcher, parsed)
    pull_key = _pull_key(parsed.readings, origin)
    shas = _commits(matcher, parsed, origin, pull_key)
    base = matcher.sha(origin.base) if origin.base else ""
    if base and not pull_key:
        raise BadUpload("a base is only for a pull request's results; name the pull request")
    by_commit = defaultdict(list)
    for sha, reading in zip(shas, parsed.readings, strict=True):
        by_commit[sha].append((matcher.key(reading), reading))
    content = (
        (sha, key, each.segment, each.better, each.value, each.samples, each.broken)
        for sha, own in by_commit.items()
        for key, each in own
    )
    upload = Upload(
        project=project,
        digest=content_digest(content, pull_key, base, origin.comment and origin.comment[0]),
        name=f"{origin.name[:180]}, part {origin.part}" if origin.part else origin.name[:200],
        format=parsed.format[:50],
        pull_key=pull_key,
        head=shas[0] if len(by_commit) == 1 else "",
        base=base,
        actor=origin.actor,
        imported=origin.comment is not None,
        created_at=origin.comment[1] if origin.comment else timezone.now(),
        count=len(shas),
        broken=sum(reading.value is None for reading in parsed.readings),
        notes=[*parsed.notes, *matcher.notes],
        part_of=origin.part_of,
        source=origin.source,
    )
    # After the digest, which must not change with the sizes that have run since.
    place_failures(project, by_commit)
    return Incoming(upload, by_commit, _series(by_commit.values()))


def _series(commits: Iterable[list[tuple[SeriesKey, Reading]]]) -> dict[SeriesKey, Reading]:
    series: dict[SeriesKey, Reading] = {}
    for key, reading in itertools.chain(*commits):
        if key not in series or _says_more(reading, series[key]):
            series[key] = reading
    if len(series) > MOST_SERIES:
        raise TooLarge(TOO_MANY_SERIES)
    return series


def _says_more(reading: Reading, other: Reading) -> bool:
    mine = reading.better_from == "file", bool(reading.value), not reading.broken
    theirs = other.better_from == "file", bool(other.value), not other.broken
    return mine > theirs or (mine == theirs and reading.better != other.better)


def content_digest(
    content: Iterable[tuple[str, SeriesKey, str, str, float | None, Sequence[float], str]],
    pull_key: str = "",
    base: str = "",
    comment: int | None = None,
) -> str:
    """A digest of what was read, in any order. It is stored, so its spelling must not change."""
    spelled = cache(repr)
    rows = sorted(
        f"({sha!r}, {spelled(key)}, {segment!r}, {better!r}, {value!r}, {[*samples]}, {broken!r})"
        for sha, key, segment, better, value, samples, broken in content
    )
    digest = hashlib.sha256(json.dumps([pull_key, base, comment, []])[:-2].encode())
    for at, row in enumerate(rows):
        digest.update(f"{', ' if at else ''}{json.dumps(row)}".encode())
    digest.update(b"]]")
    return digest.hexdigest()


def describe_unplaced(project: Project, shas: Sequence[str]) -> str:
    return (
        f"{len(shas)} of its commits, such as {shas[0][:10]}, had not been seen on "
        f"{project.config.default_branch}; their results are charted once they are"
    )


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
    rows_decide = (
        parsed.format in _OWN_FORMATS
        or not given
        or len({each.commit for each in parsed.readings} - {None}) > 1
    )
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
