"""The worker's own copy of a project's repository, and its builds."""

import contextlib
import threading
import time
from pathlib import Path

from benchmarks.building.builder import Builder
from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import inspect_interpreter
from benchmarks.digest import digest
from benchmarks.git import GitError, GitStalled, Repository
from benchmarks.home import build_cache_bytes, build_cache_seconds, home
from benchmarks.messages import JobRequest
from benchmarks.processes.folders import LockedFolder, remove_folder
from benchmarks.processes.process_group import Isolation, scratch_root
from benchmarks.processes.process_tree import Interrupted
from workers.reporter import Reporter

_KEPT = "refs/kept/"
_STAMPS = "last-used"  # in a mirror: an empty file for each kept ref


def open_builder(request: JobRequest, reporter: Reporter, isolation: Isolation) -> Builder:
    reporter.journal.note(f"fetching {request.project} at {request.head[:10]}")
    return Builder(
        repository=_fetch_commits(request, reporter.stop),
        subject=request.subject,
        interpreter=inspect_interpreter(request.subject.python),
        cache=_build_cache(),
        stop=reporter.stop,
        on_output=reporter.journal.copy_output,
        isolation=isolation,
    )


def tidy_up() -> None:
    """Remove what a killed worker left, and what has long been unused."""
    for folder in LockedFolder.abandoned(scratch_root(home())):
        folder.remove()
    _build_cache().evict()
    for path in (home() / "sources").glob("*.git"):
        with contextlib.suppress(GitError), Repository.mirror(path, wait_seconds=0) as mirror:
            _drop_unused_refs(mirror)


def _build_cache() -> BuildCache:
    return BuildCache(home() / "builds", build_cache_bytes(), build_cache_seconds())


def _fetch_commits(request: JobRequest, stop: threading.Event) -> Repository:
    path = home() / "sources" / f"{digest(request.repository)}.git"
    path.parent.mkdir(parents=True, exist_ok=True)
    commits = [commit for commit in (request.head, request.base) if commit]
    with Repository.mirror(path) as mirror:
        if stop.is_set():
            raise Interrupted

        def missing() -> list[str]:
            return [commit for commit in commits if not mirror.resolve(commit)]

        for ref in request.refs:
            if missing():
                # The ref may have moved or gone since; the commit is then asked for by name.
                try:
                    mirror.fetch(request.repository, f"+{ref}:{_use_ref(mirror, ref)}", stop=stop)
                except GitError as error:
                    if isinstance(error, GitStalled):
                        raise
        for commit in missing():
            mirror.fetch(request.repository, f"+{commit}:{_use_ref(mirror, commit)}", stop=stop)
        for commit in commits:
            mirror.run("update-ref", _use_ref(mirror, commit), commit)
        return mirror


def _use_ref(mirror: Repository, wanted: str) -> str:
    _stamp(mirror, digest(wanted)).touch()
    return _KEPT + digest(wanted)


def _stamp(mirror: Repository, name: str) -> Path:
    (mirror.path / _STAMPS).mkdir(exist_ok=True)
    return mirror.path / _STAMPS / name


def _drop_unused_refs(mirror: Repository) -> None:
    refs = mirror.run("for-each-ref", "--format=%(refname)", _KEPT).split()
    dropped = 0
    for ref in refs:
        stamp = _stamp(mirror, ref.removeprefix(_KEPT))
        if not stamp.exists():
            stamp.touch()
        if time.time() - stamp.stat().st_mtime > build_cache_seconds():
            mirror.run("update-ref", "-d", ref)
            stamp.unlink()
            dropped += 1
    if dropped == len(refs):
        remove_folder(mirror.path)
    elif dropped:
        mirror.run("gc", "--quiet", "--prune=now")
