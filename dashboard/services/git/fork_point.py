"""Finds the commit that a pull request builds on, so that it answers for its own commits alone."""

from dataclasses import dataclass

from django.db.models import Q

from benchmarks.git import Repository
from dashboard.services.git.mirror import mirror_with
from dashboard.storage.projects.models import PullRequest

_MOST_COMMITS = 500


@dataclass(frozen=True)
class ForkPoint:
    commit: str
    stacked_on: PullRequest | None = None


def find_fork_point(
    mirror: Repository, pull: PullRequest, merge_base: str, target_tip: str, open_parents: Q
) -> ForkPoint:
    """The merge base, or a later commit whose change the target or a parent has already.

    A parent is a pull request that was squashed or rebased into the target, or an open one that
    `open_parents` selects.
    """
    span = f"{merge_base}..{pull.head}"
    log = mirror.lines("log", "--topo-order", f"-{_MOST_COMMITS}", "--format=%H %T", span)
    trees = dict(line.split() for line in log[1:])
    if not trees:
        return ForkPoint(merge_base)
    later = mirror.lines(
        "log", f"-{_MOST_COMMITS}", "--format=%T %H", f"{merge_base}..{target_tip}"
    )
    on_target = dict(line.split() for line in later)
    on_target.pop(mirror.resolve(merge_base, "tree") or "", None)  # a revert says nothing
    parents = _parents(pull, list(trees), open_parents)
    for commit, tree in trees.items():
        parent = parents.get(commit)
        if not (parent or tree in on_target) or not mirror.is_ancestor(merge_base, commit):
            continue
        landed = on_target.get(tree) or (parent.merge_commit if parent else "")
        if landed and _was_reverted(mirror, merge_base, commit, landed, target_tip):
            continue
        if tree in on_target:  # squashed, reworded or rebased there; CI has built that one
            return ForkPoint(on_target[tree], parent)
        if parent and _vouches_for(parent, commit, merge_base, target_tip):
            return ForkPoint(commit, parent)
    return ForkPoint(merge_base)


def _was_reverted(mirror: Repository, merge_base: str, commit: str, landed: str, tip: str) -> bool:
    """Whether the target has lost a commit's change again, so that merging would bring it back."""
    changed, kept = (
        set(mirror.lines("diff-tree", "-r", "--name-only", merge_base, end))
        for end in (commit, tip)
    )
    revert = f"--grep=This reverts commit {landed}"
    return bool(changed - kept or mirror.run("log", "-1", "-F", revert, f"{merge_base}..{tip}"))


def _parents(pull: PullRequest, commits: list[str], open_parents: Q) -> dict[str, PullRequest]:
    """The other pull requests that have had one of these commits as their head, by commit."""
    own = set(pull.runs.values_list("head", flat=True)) if pull.pk else set()
    others = pull.project.pull_requests.exclude(key=pull.key).filter(
        Q(state=PullRequest.State.MERGED) | (Q(state=PullRequest.State.OPEN) & open_parents)
    )
    runs = pull.project.runs.filter(head__in=commits, pull_request__in=others)
    found = [(run.head, run.pull_request) for run in runs.select_related("pull_request")]
    found += [(each.head, each) for each in others.filter(head__in=commits)]
    # Of two that have shared a head, the older one answers for it.
    return {
        commit: parent
        for commit, parent in found
        if parent and (commit not in own or parent.pk < pull.pk)
    }


def _vouches_for(parent: PullRequest, commit: str, merge_base: str, target_tip: str) -> bool:
    """Whether the parent answers for a commit. A merged one does only for what it merged."""
    if parent.state == PullRequest.State.OPEN:
        return True
    mirror = mirror_with(parent.project, {parent.head: parent.ref})
    landed = parent.merge_commit
    is_awaited = mirror.is_ancestor(landed, target_tip) and not mirror.is_ancestor(
        landed, merge_base
    )
    return is_awaited and mirror.is_ancestor(commit, parent.head)
