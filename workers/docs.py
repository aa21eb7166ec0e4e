"""Builds a pull request's API docs, and hands them to the server."""

import contextlib
import tarfile
import tempfile
from pathlib import Path

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.messages import DocsOrder
from workers.client import Refused, Server
from workers.reporter import Reporter
from workers.sources import open_builder


def build_docs(order: DocsOrder, server: Server, reporter: Reporter) -> None:
    """Raises BuildFailed for head. Base's docs only serve to list the pages that differ."""
    builder = open_builder(order, reporter)
    if order.base:
        reporter.announce("building base's docs")
        with contextlib.suppress(BuildFailed, BuildNotReady):
            _deliver(builder, order, order.base, server)
    reporter.announce("building head's docs")
    _deliver(builder, order, order.head, server)


def _deliver(builder: Builder, order: DocsOrder, commit: str, server: Server) -> None:
    scope, pull_request = (
        (order.head_scope, order.pull_request) if commit == order.head else (None, "")
    )
    with (
        builder.use(commit, scope, pull_request=pull_request) as importable,
        tempfile.TemporaryDirectory(prefix="paceline-", ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as archive,
    ):
        output, source = Path(scratch, "output"), Path(scratch, "source")
        output.mkdir()
        builder.run_in_checkout(order.command, commit, pull_request, output, source, importable)
        # Links are packed as links, which the server refuses, and never followed.
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=3) as tar:
            tar.add(output, ".")
        archive.seek(0)
        try:
            server.upload_docs(order, commit, archive)
        except Refused as refusal:
            raise BuildFailed(f"was refused: {refusal}", "") from None
