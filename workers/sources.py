"""The worker's own copy of a project's repository, and its builds."""

import contextlib
from pathlib import Path

from filelock import FileLock

from benchmarks.building.builder import Builder
from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import inspect_interpreter
from benchmarks.digest import digest
from benchmarks.git import GitError, Repository
from benchmarks.home import build_cache_bytes, home
from benchmarks.messages import Errand
from workers.reporter import Reporter


def _fetch_commits(order: Errand, folder: Path) -> Repository:
    path = folder / f"{digest(order.repository)}.git"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        mirror = Repository.mirror(path)

        def missing() -> list[str]:
            return [sha for sha in (order.head, order.base) if sha and not mirror.resolve(sha)]

        for ref in order.refs:
            if missing():
                # The ref may have moved or gone since; the commit is then asked for by name.
                with contextlib.suppress(GitError):
                    _fetch(mirror, order.repository, ref)
        for commit in missing():
            _fetch(mirror, order.repository, commit)
        return mirror


def open_builder(order: Errand, reporter: Reporter) -> Builder:
    reporter.journal.note(f"fetching {order.project} at {order.head[:10]}")
    return Builder(
        repository=_fetch_commits(order, home() / "sources"),
        subject=order.subject,
        interpreter=inspect_interpreter(order.subject.python),
        cache=BuildCache(home() / "builds", build_cache_bytes()),
        stop=reporter.stop,
        on_output=reporter.journal.copy_output,
    )


def _fetch(mirror: Repository, remote: str, wanted: str) -> None:
    mirror.run(
        "fetch", "--quiet", "--no-tags", "--", remote, f"+{wanted}:refs/kept/{digest(wanted)}"
    )
