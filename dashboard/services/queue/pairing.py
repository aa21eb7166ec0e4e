"""Decides head and base, from what CI has really built. Every run's sides come from here."""

from benchmarks.building.same_code import are_documents
from benchmarks.git import GitError, Repository
from dashboard.services.git.mirror import mirror_path
from dashboard.storage.pairing import CommitBetween, Pairing
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import Build, Run

MOST_ANCESTORS = 50  # that are tried in place of a base without a build
_STALE = "it was merged into a branch that it no longer builds on; run CI again, then rerun"


def pair_pull(pull: PullRequest) -> Pairing:
    project, head, fork_point = pull.project, pull.head, pull.base
    pairing = Pairing(head=head, fork_point=fork_point, base=fork_point, stacked_on=pull.stacked_on)
    build, mirror = project.builds.filter(commit=head).first(), Repository(mirror_path(project))
    strangers = project.pull_requests.filter(trusted=False, state=PullRequest.State.OPEN)
    if pull.stacked_on and strangers.filter(key=pull.stacked_on.removeprefix("#")).exists():
        target = mirror.merge_base(f"refs/heads/{pull.target}", fork_point)
        pairing.trusted_base = "" if pull.trusted else target or project.tip
    if build and build.merged_into and fork_point:
        pairing.merged_into, pairing.trial_merge = build.merged_into, build.trial_merge
        pairing.base = build.merged_into
        if not mirror.is_ancestor(mirror.merge_base(build.merged_into, head) or "", fork_point):
            return _unbuilt(pairing, "head", head, _STALE)
    if _has_finding(pull, pairing):  # an artifact that expires must not lift it
        return pull.pairing
    if build and build.status == Build.Status.MISSING and fork_point:
        pairing.only_documents = not _changes_code(project, fork_point, head)
        return _unbuilt(pairing, "head", head, build.problem)
    # Until head is built, it is not known whether that will be a trial merge.
    is_known = not project.config.builds.is_watched or (
        build and build.status == Build.Status.READY
    )
    if is_known and (why := why_unusable(project, pairing.base)):
        _stand_in(project, pairing)
        if project.config.builds.fallback and (pairing.inherits_code or not pairing.base):
            return _from_source(pairing)
        if not pairing.base:
            pairing.base = pairing.wanted_base
            return _unbuilt(
                pairing, "base", pairing.base, f"{why}, nor has any recent ancestor one"
            )
    return pairing


def forget_stale_build(pull: PullRequest) -> bool:
    """Forget a trial merge into a former target, so that CI is asked for a newer one."""
    if is_stale := pull.pairing.problem.endswith(_STALE):
        pull.project.builds.filter(commit=pull.head).delete()
    return is_stale


def _has_finding(pull: PullRequest, wanted: Pairing) -> bool:
    """Whether its present sides are the wanted ones, and a run of them has found a fault."""
    present = pull.pairing
    if (present.head, present.base) != (wanted.head, wanted.base) or present.problem:
        return False
    runs = pull.runs.filter(kind=Run.Kind.PULL_REQUEST, head=wanted.head, base=wanted.base)
    return bool(pull.paired) and any(run.has_finding for run in runs)


def pair_run(run: Run) -> Pairing:
    """The sides of a run that belongs to no pull request."""
    project, head, base = run.project, run.pairing.head, run.pairing.fork_point
    pairing = Pairing(head=head, fork_point=base, base=base)
    is_watched = project.config.builds.is_watched
    trial = project.builds.filter(commit=head).exclude(merged_into="").first()
    if trial and run.kind == Run.Kind.COMPARISON and _is_parent(project, base, head):
        pairing.merged_into, pairing.trial_merge = trial.merged_into, trial.trial_merge
        base = pairing.base = trial.merged_into
        lacks_head = trial.problem
    else:
        lacks_head = why_unusable(project, head) if is_watched and (run.trusted or trial) else ""
    lacks_base = why_unusable(project, base)
    if run.kind in (Run.Kind.BISECTION, Run.Kind.COMPARISON):  # nothing may stand in
        if (lacks_head or lacks_base) and project.config.builds.fallback:
            return _from_source(pairing)
        if lacks_base:
            _unbuilt(pairing, "base", base, lacks_base)
    elif lacks_base:
        _stand_in(project, pairing)
    return _unbuilt(pairing, "head", head, lacks_head) if lacks_head else pairing


def _is_parent(project: Project, base: str, head: str) -> bool:
    return [base] == Repository(mirror_path(project)).parents(head)[:1]


def nearest_built(project: Project, commit: str) -> str:
    """This commit or its nearest ancestor that CI has built or may yet build. Empty for none."""
    if not why_unusable(project, commit):
        return commit
    pairing = Pairing(fork_point=commit)
    _stand_in(project, pairing)
    return pairing.base


def why_unusable(project: Project, commit: str) -> str:
    """Why CI's build cannot serve as this very commit, for everyone. Empty if it can, or may."""
    if not (build := project.builds.filter(commit=commit).first() if commit else None):
        return ""
    if build.status == Build.Status.MISSING:
        return build.problem
    if build.merged_into:
        return "CI built only a trial merge of it"
    return "only a fork's workflow built it" if build.from_fork else ""


def _stand_in(project: Project, pairing: Pairing) -> None:
    """Take the nearest usable ancestor as base, or none, and list the commits in between."""
    layout, most = "--format=%H%x00%P%x00%s", f"-{MOST_ANCESTORS}"
    log = Repository(mirror_path(project)).lines
    for line in log("log", "--first-parent", most, layout, pairing.wanted_base):
        sha, parents, subject = line.split("\0", 2)
        if not why_unusable(project, sha):
            pairing.base = sha
            return
        changes_code = not parents or _changes_code(project, parents.split()[0], sha)
        pairing.between.append(
            CommitBetween(sha=sha, subject=subject[:200], changes_code=changes_code)
        )
    pairing.base, pairing.between = "", []


def _changes_code(project: Project, old: str, new: str) -> bool:
    try:
        changed = Repository(mirror_path(project)).run(
            "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new
        )
    except GitError:
        return True
    package = project.config.subject.import_name.partition(".")[0]
    return not are_documents([path for path in changed.split("\0") if path], package)


def _from_source(pairing: Pairing) -> Pairing:
    """Both sides are built alike, since CI's compiler and flags may differ from a worker's."""
    kept = pairing.model_dump(include={"head", "fork_point", "stacked_on", "trusted_base"})
    return Pairing(**kept, base=pairing.fork_point, from_source=True)


def _unbuilt(pairing: Pairing, side: str, commit: str, why: str) -> Pairing:
    pairing.unbuilt.append(commit)
    pairing.problem = f"{side} {commit[:10]} has no build: {why}"
    return pairing
