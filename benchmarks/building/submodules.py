"""Checks out a commit's submodules, from mirrors that the caller keeps."""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.git import Repository, without_credentials

_DEEPEST = 8
_REMOTE = re.compile(r"(https?|ssh|git)://[^-/]|\w[\w.-]*@\w[\w.-]*:(?!:)")


class BadSubmodule(Exception):
    """The commit's own fault: it names a submodule that it may not have, or that is not there."""


@dataclass(frozen=True)
class Submodules:
    """Submodules checks out the submodules of one repository's commits."""

    origin: str  # relative URLs start from it
    fetch: Callable[[str, str], Repository]  # a mirror of this URL that has this commit
    # For a stranger's commit: a trusted one, whose URLs are the only ones allowed, with `also`.
    limited_to: str | None = None
    also: Collection[str] = ()

    def check_out(self, repository: Repository, commit: str, folder: Path) -> list[Path]:
        """Fill in the checkout in `folder`. Returns the object folders that the result borrows."""
        allowed = None
        if self.limited_to is not None and repository.has_file(commit, ".gitmodules"):
            known = self._walk(repository, self.limited_to, self.origin) if self.limited_to else []
            allowed = {url for _, url, _, _ in known}
        borrowed = []
        for path, url, mirror, pinned in self._walk(repository, commit, self.origin, allowed):
            if (folder / path).resolve() != folder.resolve() / path:
                raise BadSubmodule(f"the submodule {path} lies behind a link")
            mirror.check_out(pinned, folder / path)
            Repository(folder / path).run("remote", "add", "origin", without_credentials(url))
            borrowed.append(mirror.objects)
        return borrowed

    def _walk(
        self,
        repository: Repository,
        commit: str,
        origin: str,
        allowed: Collection[str] | None = None,
        depth: int = 1,
    ) -> Iterator[tuple[str, str, Repository, str]]:
        """Each submodule's path, URL, mirror and commit, outer ones first."""
        for path, written, pinned in _listed(repository, commit):
            if depth > _DEEPEST:
                raise BadSubmodule(f"submodules are nested more than {_DEEPEST} deep")
            self._require_allowed(path, url := resolve_url(origin, written), allowed)
            if not (mirror := self.fetch(url, pinned)).resolve(pinned):
                raise BadSubmodule(f"the submodule {path} has no commit {pinned[:10]}")
            yield path, url, mirror, pinned
            for inner, *rest in self._walk(mirror, pinned, url, allowed, depth + 1):
                yield (f"{path}/{inner}", *rest)  # type: ignore[misc]

    def _require_allowed(self, path: str, url: str, allowed: Collection[str] | None) -> None:
        shown = without_credentials(url)
        is_local = url.startswith(("/", "file://")) and not _REMOTE.match(self.origin)
        if not (_REMOTE.match(url) or is_local):
            raise BadSubmodule(f"the submodule {path} is at {shown}, which is not a git server")
        is_listed = "/.." not in shown and any(fnmatch.fnmatchcase(shown, p) for p in self.also)
        if allowed is not None and url not in allowed and not is_listed:
            raise BadSubmodule(
                f"the submodule {path} is at {shown}, which base does not use; "
                "for a fork's commit, an admin must add it to builds.submodule_urls"
            )


def resolve_url(origin: str, url: str) -> str:
    """A submodule's URL. As in git, a relative one takes the superproject's for a folder."""
    if not url.startswith(("./", "../")):
        return url
    host, path = re.match(r"(\w+://[^/]*|[^/:]+:|)(.*)", origin).groups()  # type: ignore[union-attr]
    return f"{host}{posixpath.normpath(posixpath.join(path, url))}"


def _listed(repository: Repository, commit: str) -> Iterator[tuple[str, str, str]]:
    """The path, URL and commit of each submodule, but those marked `update = none`."""
    if not repository.has_file(commit, ".gitmodules"):
        return
    settings = repository.run("config", "--null", "--list", "--blob", f"{commit}:.gitmodules")
    values = {
        key: value for key, _, value in (each.partition("\n") for each in settings.split("\0"))
    }
    names = {path: key.removesuffix(".path") for key, path in values.items() if key[-5:] == ".path"}
    for entry in repository.run("ls-tree", "-r", "-z", commit).split("\0"):
        facts, _, path = entry.partition("\t")
        name = names.get(path)
        if facts.startswith("160000 ") and name and values.get(f"{name}.update") != "none":
            yield path, values.get(f"{name}.url", ""), facts.split()[2]
