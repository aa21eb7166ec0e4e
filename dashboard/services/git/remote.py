"""Reads branches, pull requests and history from a mirror of a git remote."""

import fnmatch
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from benchmarks.config.schema import Config
from benchmarks.git import GitError, Repository
from dashboard.services.git.mirror import digest_diff

_LONGEST_KEY = 255
_LATEST_TIME = 253402300799  # a commit may claim any date


@dataclass(frozen=True)
class Proposal:
    """A Proposal is a branch or pull-request ref in the mirror, with its head commit."""

    key: str
    ref: str
    head: str
    subject: str
    author: str
    committed_at: datetime
    on_a_branch: bool  # so someone with write access pushed it
    merged: bool


@dataclass(frozen=True)
class BranchCommit:
    sha: str
    parent: str
    merged_head: str
    position: int
    subject: str
    committed_at: datetime


class Remote:
    def __init__(self, mirror: Repository, config: Config, pull_refs: str) -> None:
        """`pull_refs` is as in `Forge.pull_refs`."""
        self.mirror, self._config, self._pull_refs = mirror, config, pull_refs

    def fetch(self) -> str:
        """Update the mirror, and return the default branch's tip."""
        config = self._config
        refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        if self._pull_refs:
            refspecs.append(f"+{self._pull_refs}/*/head:{self._pull_refs}/*/head")
        self.mirror.fetch(config.repository, *refspecs, prune=True)
        if tip := self.mirror.resolve(f"refs/heads/{config.default_branch}"):
            return tip
        names = self.mirror.lines(
            "for-each-ref", "--count=10", "--format=%(refname:short)", "refs/heads"
        )
        raise GitError(
            f"default_branch: the repository has no branch {config.default_branch!r}; "
            f"it has {', '.join(names) or 'none'}"
        )

    def proposals(self, tip: str) -> list[Proposal]:
        fields = "%(refname)%00%(objectname)%00%(committerdate:unix)%00%(authorname)%00%(subject)"
        prefixes = filter(None, ["refs/heads", self._pull_refs])
        listed = self.mirror.lines("for-each-ref", f"--format={fields}", *prefixes)
        rows = [line.split("\0", 4) for line in listed]
        merged = set(self.mirror.lines("for-each-ref", "--format=%(refname)", f"--merged={tip}"))
        branches = [row for row in rows if row[0].startswith("refs/heads/")]
        pulls = [row for row in rows if not row[0].startswith("refs/heads/")]
        mode = self._config.pull_requests
        chosen = pulls if mode == "refs" or (mode == "auto" and pulls) else branches
        names = (self._config.default_branch, *self.release_branches())
        lasting = {f"refs/heads/{name}" for name in names}
        branch_heads = {row[1] for row in branches}
        proposals = [
            Proposal(
                _key(ref),
                ref,
                sha,
                subject,
                author,
                _time(when),
                sha in branch_heads,
                ref in merged,
            )
            for ref, sha, when, author, subject in chosen
            if ref not in lasting and len(_key(ref)) <= _LONGEST_KEY
        ]
        return sorted(proposals, key=lambda each: (each.committed_at, len(each.key), each.key))

    def landed_as(self, key: str, base: str, head: str, recent: Sequence[BranchCommit]) -> str:
        """The commit among `recent` that squashed or rebased a pull request, or else empty."""
        later = list(itertools.takewhile(lambda commit: commit.sha != base, recent))
        named = (each for each in later if key.isdecimal() and each.subject.endswith(f"(#{key})"))
        changes = {self._digest(each.parent, each.sha): each for each in later if each.parent}
        changes.pop(self._digest(base, base), None)  # all empty commits look alike
        found = next(named, None) or changes.get(self._digest(base, head))
        if not found and (last := changes.get(self._digest(f"{head}^", head))):
            lacking = [
                line for line in self.mirror.lines("cherry", last.sha, head) if line[0] == "+"
            ]
            found = None if lacking else last
        return found.sha if found and not self.mirror.is_ancestor(found.sha, head) else ""

    def _digest(self, base: str, head: str) -> str:
        return digest_diff(self.mirror, base, head)

    def first_subject(self, base: str, head: str) -> str:
        """The first commit's subject, which serves as a title that later pushes leave alone."""
        subjects = self.mirror.lines("log", "--first-parent", "--format=%s", f"{base}..{head}")
        return subjects[-1] if subjects else ""

    def labels(self, base: str, head: str) -> list[str]:
        """The labels in the `Label:` trailers of a pull request's commits."""
        trailers = "--format=%(trailers:key=Label,valueonly,unfold)"
        return sorted(
            {line.strip() for line in self.mirror.lines("log", trailers, f"{base}..{head}")}
        )

    def branches_under(self, prefix: str) -> dict[str, str]:
        lines = self.mirror.lines("for-each-ref", "--format=%(refname) %(objectname)", prefix)
        return {ref: head for ref, _, head in (line.rpartition(" ") for line in lines)}

    def branches_like(self, patterns: Sequence[str]) -> dict[str, str]:
        """The tip of each branch, besides the default one, whose name matches a pattern."""
        listed = self.branches_under("refs/heads") if patterns else {}
        return {
            name: tip
            for ref, tip in listed.items()
            if (name := _key(ref)) != self._config.default_branch and len(name) <= _LONGEST_KEY
            if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
        }

    def release_branches(self) -> dict[str, str]:
        return self.branches_like(self._config.release_branches)

    def tags(self) -> dict[str, tuple[str, datetime]]:
        """The commit and date of each tag that points to a commit, by name."""
        fields = ["refname:lstrip=2", "creatordate:unix", "objecttype", "objectname"]
        layout = " ".join(f"%({field})" for field in [*fields, "*objecttype", "*objectname"])
        rows = (
            line.rstrip().split(" ")
            for line in self.mirror.lines("for-each-ref", f"--format={layout}", "refs/tags")
        )
        return {
            name: (sha, _time(when))
            for name, when, *_, kind, sha in rows
            if kind == "commit" and len(name) <= _LONGEST_KEY
        }

    def first_parents(self, tip: str, most: int | None = None) -> list[BranchCommit]:
        """The first-parent history of `tip`, newest first."""
        count = int(self.mirror.run("rev-list", "--count", "--first-parent", tip))
        lines = self.mirror.lines(
            "log", "--first-parent", f"-{most or count}", "--format=%H%x00%P%x00%ct%x00%s", tip
        )
        return [
            BranchCommit(sha, *_two(parents), count - index, subject, _time(when))
            for index, (sha, parents, when, subject) in enumerate(s.split("\0", 3) for s in lines)
        ]


def _two(parents: str) -> tuple[str, str]:
    first, second, *_ = [*parents.split(), "", ""]
    return first, second


def _key(ref: str) -> str:
    """A branch's name, or the number in PREFIX/NUMBER/head."""
    is_branch = ref.startswith("refs/heads/")
    return ref.removeprefix("refs/heads/") if is_branch else ref.split("/")[-2]


def _time(unix: str) -> datetime:
    return datetime.fromtimestamp(min(int(unix) if unix.isdigit() else 0, _LATEST_TIME), UTC)
