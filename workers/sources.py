"""The worker's own copy of a project's repository."""

import contextlib
from pathlib import Path

from filelock import FileLock

from benchmarks.digest import digest
from benchmarks.git import GitError, Repository
from benchmarks.messages import Order


def fetch_commits(order: Order, folder: Path) -> Repository:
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


def _fetch(mirror: Repository, remote: str, wanted: str) -> None:
    mirror.run(
        "fetch", "--quiet", "--no-tags", "--", remote, f"+{wanted}:refs/kept/{digest(wanted)}"
    )
