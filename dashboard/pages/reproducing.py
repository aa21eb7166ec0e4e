"""Hands out what `paceline compare --config` needs to repeat a run."""

import io
import tarfile
from pathlib import PurePosixPath

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.git import without_credentials
from dashboard.runs.models import Run


def is_shareable(run: Run) -> bool:
    """A shell command may hold a secret."""
    config, names = run.config, map(PurePosixPath, run.configuration.suite_files)
    contained = not any(name.is_absolute() or ".." in name.parts for name in names)
    return contained and not (run.project.is_private or config.subject.build or config.docs.command)


def configuration(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=number)
    if not is_shareable(run):
        raise Http404
    stored, buffer = run.configuration, io.BytesIO()
    files = {**stored.suite_files, f"{run.config.name}.toml": without_credentials(stored.text)}
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(text.encode()), int(stored.created_at.timestamp())
            tar.addfile(entry, io.BytesIO(text.encode()))
    return HttpResponse(buffer.getvalue(), content_type="application/x-tar")
