"""Keeps the profiler's traces of slower cases. They are never opened here."""

import tempfile
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from benchmarks.messages import LARGEST_TRACE_BYTES
from dashboard.storage.results.models import Result


class BadTrace(Exception):
    pass


def traces_folder() -> Path:
    folder: Path = settings.PACELINE_HOME / "traces"
    folder.mkdir(exist_ok=True)
    return folder


def trace_path(result: int, side: str) -> Path:
    return traces_folder() / f"{result}-{side}.json.gz"


def store_trace(result: Result, side: str, source: IO[bytes] | HttpRequest) -> None:
    content = source.read(LARGEST_TRACE_BYTES + 1)
    if len(content) > LARGEST_TRACE_BYTES or not content.startswith(b"\x1f\x8b"):
        raise BadTrace(f"a trace must be gzip, and at most {LARGEST_TRACE_BYTES} bytes")
    with tempfile.NamedTemporaryFile(dir=traces_folder(), delete=False) as partial:
        partial.write(content)
    Path(partial.name).replace(trace_path(result.pk, side))
    with transaction.atomic():
        result = Result.objects.select_for_update().get(pk=result.pk)
        result.traces = sorted({*result.traces, side})
        result.save(update_fields=["traces"])
