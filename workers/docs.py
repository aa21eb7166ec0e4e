"""Builds a pull request's API docs, and hands them to the server."""

import contextlib
import tarfile
import tempfile
import time
from typing import IO

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.messages import DocsRequest
from benchmarks.processes.process_tree import Interrupted
from workers.client import Server, ServerRefused, Unreachable
from workers.reporter import Reporter


def build_docs(request: DocsRequest, builder: Builder, server: Server, reporter: Reporter) -> None:
    """Build and upload the docs. Raises BuildFailed for head; base's only serve for the diff."""
    if request.base:
        reporter.announce("building base's docs")
        with contextlib.suppress(BuildFailed, BuildNotReady):
            _deliver(builder, request, request.base, server, reporter)
    reporter.announce("building head's docs")
    _deliver(builder, request, request.head, server, reporter)


def _deliver(
    builder: Builder, request: DocsRequest, commit: str, server: Server, reporter: Reporter
) -> None:
    scope, pull_request = (
        (request.head_scope, request.pull_request) if commit == request.head else (None, "")
    )
    with (
        builder.use(commit, scope, pull_request=pull_request) as importable,
        contextlib.ExitStack() as held,
    ):
        scratch = builder.isolation.new_scratch()
        held.callback(scratch.remove)
        archive = held.enter_context(tempfile.TemporaryFile(dir=scratch.path))
        output, source = scratch.path / "output", scratch.path / "source"
        output.mkdir()
        builder.run_in_checkout(request.command, commit, pull_request, output, source, importable)
        # Links are packed as links, which the server refuses, and never followed.
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=3) as tar:
            tar.add(output, ".")
        _upload(archive, request, commit, server, reporter)


def _upload(
    archive: IO[bytes], request: DocsRequest, commit: str, server: Server, reporter: Reporter
) -> None:
    """Upload the archive, retrying through an outage for as long as a build may take."""
    deadline = time.monotonic() + request.subject.build_timeout_minutes * 60
    while True:
        archive.seek(0)
        try:
            return server.upload_docs(request, commit, archive)
        except ServerRefused as refusal:
            raise BuildFailed(f"was refused: {refusal}", "") from None
        except Unreachable:
            if time.monotonic() > deadline:
                raise
            if reporter.stop.wait(reporter.beat_seconds):
                raise Interrupted from None
