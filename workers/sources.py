"""Sets up the builder of a job: its commits, submodules and artifacts."""

from functools import partial
from pathlib import Path

from benchmarks.building.builder import Builder, BuildNotReady
from benchmarks.building.cache import BuildCache
from benchmarks.building.downloads import download
from benchmarks.building.interpreter import inspect_interpreter
from benchmarks.building.mirrors import drop_unused_commits, fetch_commits, fetch_submodule
from benchmarks.building.submodules import Submodules
from benchmarks.home import build_cache_bytes, build_cache_seconds, home
from benchmarks.messages import JobRequest
from benchmarks.processes.folders import LockedFolder
from benchmarks.processes.process_group import Isolation, scratch_root
from workers.client import Server
from workers.reporter import Reporter


def open_builder(
    request: JobRequest, server: Server, reporter: Reporter, isolation: Isolation
) -> Builder:
    def download_artifact(commit: str, file: Path) -> None:
        if not (url := server.artifact_url(request, commit)):
            raise BuildNotReady("CI has no artifact of it", commit)
        download(url, file, reporter.stop)

    reporter.journal.note(f"fetching {request.project} at {request.head[:10]}")
    commits = [each for each in (request.head, request.base, request.trusted_commit) if each]
    submodules = Submodules(
        request.repository,
        partial(fetch_submodule, stop=reporter.stop),
        limited_to=None if request.trusted else request.trusted_commit,
        also=request.submodule_urls,
    )
    return Builder(
        repository=fetch_commits(request.repository, commits, request.refs, reporter.stop),
        subject=request.subject,
        interpreter=inspect_interpreter(request.subject.python),
        cache=_build_cache(),
        stop=reporter.stop,
        on_output=reporter.journal.copy_output,
        isolation=isolation,
        submodules=submodules if request.submodules else None,
        download=None if request.artifacts is None else download_artifact,
        artifacts=request.artifacts or {},
        trial_merges=request.trial_merges,
    )


def tidy_up() -> None:
    """Remove what a killed worker left, and what has long been unused."""
    for folder in LockedFolder.abandoned(scratch_root(home())):
        folder.remove()
    _build_cache().evict()
    drop_unused_commits()


def _build_cache() -> BuildCache:
    return BuildCache(home() / "builds", build_cache_bytes(), build_cache_seconds())
