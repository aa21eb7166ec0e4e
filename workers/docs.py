"""Builds a pull request's API docs, and hands them to the server."""

import contextlib
import tarfile
import tempfile
import time
from typing import IO

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.messages import DocsOrder
from benchmarks.processes.launcher import Interrupted
from workers.client import Refused, Server, Unreachable
from workers.reporter import Reporter


def build_docs(order: DocsOrder, builder: Builder, server: Server, reporter: Reporter) -> None:
    """Raises BuildFailed for head. Base's docs only serve to list the pages that differ."""
    if order.base:
        reporter.announce("building base's docs")
        with contextlib.suppress(BuildFailed, BuildNotReady):
            _deliver(builder, order, order.base, server, reporter)
    reporter.announce("building head's docs")
    _deliver(builder, order, order.head, server, reporter)


def _deliver(
    builder: Builder, order: DocsOrder, commit: str, server: Server, reporter: Reporter
) -> None:
    scope, pull_request = (
        (order.head_scope, order.pull_request) if commit == order.head else (None, "")
    )
    with (
        builder.use(commit, scope, pull_request=pull_request) as importable,
        contextlib.ExitStack() as held,
    ):
        scratch = builder.terms.new_scratch()
        held.callback(scratch.remove)
        archive = held.enter_context(tempfile.TemporaryFile(dir=scratch.path))
        output, source = scratch.path / "output", scratch.path / "source"
        output.mkdir()
        builder.run_in_checkout(order.command, commit, pull_request, output, source, importable)
        # Links are packed as links, which the server refuses, and never followed.
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=3) as tar:
            tar.add(output, ".")
        _upload(archive, order, commit, server, reporter)


def _upload(
    archive: IO[bytes], order: DocsOrder, commit: str, server: Server, reporter: Reporter
) -> None:
    """It waits out an outage for as long as a build may take."""
    deadline = time.monotonic() + order.subject.build_timeout_minutes * 60
    while True:
        archive.seek(0)
        try:
            return server.upload_docs(order, commit, archive)
        except Refused as refusal:
            raise BuildFailed(f"was refused: {refusal}", "") from None
        except Unreachable:
            if time.monotonic() > deadline:
                raise
            if reporter.stop.wait(reporter.beat_seconds):
                raise Interrupted from None
