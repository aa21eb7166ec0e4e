"""This machine's own copies of repositories, in which it finds the commits to build."""

import contextlib
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.digest import digest
from benchmarks.git import GitError, GitStalled, Repository
from benchmarks.home import build_cache_seconds, home
from benchmarks.processes.folders import remove_folder
from benchmarks.processes.process_tree import Interrupted

_KEPT = "refs/kept/"
_STAMPS = "last-used"  # in a mirror: an empty file for each kept ref


def fetch_commits(
    url: str, commits: Sequence[str], refs: Sequence[str], stop: threading.Event
) -> Repository:
    """A mirror that has these commits. `refs` are where to look for them first."""
    path = home() / "sources" / f"{digest(url)}.git"
    path.parent.mkdir(parents=True, exist_ok=True)
    with Repository.mirror(path) as mirror:
        if stop.is_set():
            raise Interrupted

        def missing() -> list[str]:
            return [commit for commit in commits if not mirror.resolve(commit)]

        for ref in refs:
            if missing():
                # The ref may have moved or gone since; the commit is then asked for by name.
                try:
                    mirror.fetch(url, f"+{ref}:{_use_ref(mirror, ref)}", stop=stop)
                except GitError as error:
                    if isinstance(error, GitStalled):
                        raise
        for commit in missing():
            mirror.fetch(url, f"+{commit}:{_use_ref(mirror, commit)}", stop=stop)
        for commit in commits:
            mirror.run("update-ref", _use_ref(mirror, commit), commit)
        return mirror


def fetch_submodule(url: str, commit: str, stop: threading.Event) -> Repository:
    """A mirror of a submodule. It lacks the commit if the remote answers, and has no such one."""
    try:
        return fetch_commits(url, [commit], ["HEAD"], stop)
    except GitError as error:
        if not any(words in str(error) for words in ("not our ref", "unadvertised object")):
            raise
        return fetch_commits(url, [], [], stop)


def drop_unused_commits() -> None:
    for path in (home() / "sources").glob("*.git"):
        with contextlib.suppress(GitError), Repository.mirror(path, wait_seconds=0) as mirror:
            _drop_unused_refs(mirror)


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
