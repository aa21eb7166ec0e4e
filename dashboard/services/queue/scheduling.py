"""Creates and cancels runs."""

from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Min, Q
from django.utils import timezone

from benchmarks.config.plans import count_cases
from benchmarks.config.triggers import suites_in, triggered_suites, usual_suites
from dashboard.services.broker import wake
from dashboard.services.errors import Declined
from dashboard.services.git.changes import code_change
from dashboard.services.git.suites import configuration_at, follow_pull_suites
from dashboard.services.queue.builds import hold_until_built
from dashboard.services.queue.pairing import nearest_built, pair_run
from dashboard.services.queue.verdicts import announce_change, restate
from dashboard.services.results.reach import reaching_suites
from dashboard.services.results.standing import evidence_of
from dashboard.storage.pairing import Pairing
from dashboard.storage.projects.models import Commit, Configuration, Project, PullRequest
from dashboard.storage.runs.models import UNFINISHED, Job, JobTrigger, Run, State

BRANCH_BACKLOG = 5  # default-branch runs that may wait, in each pool
_SAME_WORK = ("kind", "pull_request", "head", "base", "branch", "reference")
_KEPT = ("priority", "is_rerun", "requested_by", "only_testbed", "note", "for_segment", "trigger")
_TRIGGERS: dict[str, JobTrigger] = {
    Run.Kind.PULL_REQUEST: JobTrigger.PULL_REQUEST,
    Run.Kind.DOCS: JobTrigger.PULL_REQUEST,
    Run.Kind.BRANCH: JobTrigger.BRANCH,
    Run.Kind.CALIBRATION: JobTrigger.CALIBRATION,
    Run.Kind.BISECTION: JobTrigger.BISECTION,
    Run.Kind.COMPARISON: JobTrigger.REQUEST,
    Run.Kind.REFERENCE: JobTrigger.SCHEDULE,
}


class Rerun(NamedTuple):
    run: Run
    adds_work: bool  # False if all that was asked for was under way already


def refuse_inactive(project: Project) -> None:
    if why := project.why_inactive:
        raise Declined(why)


@transaction.atomic
def queue_run(project: Project, pool: str, suites: Collection[str] = (), **fields: Any) -> Run:
    """Queue a run of its required suites, or else of `suites` and those not yet measured."""
    run = Run(project=project, pool=pool, **fields)
    run.trigger = run.trigger or _TRIGGERS[run.kind]
    if pull := run.pull_request if run.kind == Run.Kind.PULL_REQUEST else None:
        run.configuration, run.paired = pull.measuring, pull.pairing.model_dump()
        run.required_suites = required_suites(pull, pool)
    else:
        run.configuration = fields.get("configuration") or _configuration_of(run)
        asked = [each for each in run.required_suites or [] if each in run.config.suites]
        run.required_suites = asked or _default_suites(run)
    if run.kind in (Run.Kind.PULL_REQUEST, Run.Kind.COMPARISON):
        run.change = code_change(project, run.config, run.pairing.fork_point, run.head)
    run.save()
    if run.kind == Run.Kind.DOCS:
        _add_jobs(run, {"docs": 0})
    elif run.only_case:
        _add_jobs(run, {run.only_case.partition("/")[0]: 1})
    else:
        add_suites(run, {*suites, *evidence_of(run).unmeasured} if suites else run.suites)
    restate(run)
    if not run.pull_request_id:
        pair_again(run)
        run.refresh_from_db()
    return run


def required_suites(pull: PullRequest, pool: str) -> list[str]:
    configuration = pull.measuring
    triggered = triggered_suites(configuration.config, pool, "pull_request", pull.labels)
    in_pool = suites_in(configuration.config, pool)
    config = configuration.config
    if on_reach := [each for each in in_pool if config.suites[each].runs_on("reach")]:
        triggered += _reached(pull, pool, on_reach)
    return [each for each in in_pool if each in triggered or each in configuration.trials]


def _reached(pull: PullRequest, pool: str, suites: list[str]) -> list[str]:
    """The suites that run a pull request's change, and those of which that is not yet known.

    It is decided once for a head, so that a newer trace cannot take a finding's suite away.
    """
    config = pull.measuring.config
    earlier = pull.runs.filter(kind=Run.Kind.PULL_REQUEST, head=pull.head, pool=pool)
    if run := earlier.filter(configuration=pull.measuring).order_by("pk").first():
        return [each for each in suites if each in run.suites]
    if not (change := code_change(pull.project, config, pull.base, pull.head)):
        return suites
    reaching = reaching_suites(pull.project_id, config, pool, suites, change.files)
    return [each for each in suites if reaching[each] is not False]


def _configuration_of(run: Run) -> Configuration:
    if run.kind == Run.Kind.DOCS:
        return run.project.configuration
    if run.for_segment or not run.trusted:
        return run.project.measuring
    return configuration_at(run.project, run.head)


def _default_suites(run: Run) -> list[str]:
    is_pushed = run.kind == Run.Kind.BRANCH
    triggered = triggered_suites(run.config, run.pool, "branch") if is_pushed else []
    return triggered or usual_suites(run.config, run.pool)


def add_suites(run: Run, wanted: Collection[str], trigger: str = "") -> None:
    config = run.config
    cases = {each: count_cases(config, each) for each in config.suites if each in wanted}
    _add_jobs(run, cases, trigger)


def _add_jobs(run: Run, cases_by_suite: Mapping[str, int], trigger: str = "") -> None:
    def trigger_of(name: str) -> str:
        suite, given = run.config.suites.get(name), trigger or run.trigger or _TRIGGERS[run.kind]
        if not suite or given != JobTrigger.PULL_REQUEST or suite.runs_on("pull_request"):
            return given
        if suite.runs_on("reach") and reaching.get(name) is not False:
            return JobTrigger.REACH
        return JobTrigger.LABEL if suite.label else given

    changed = run.change.files if run.change else []
    reaching = reaching_suites(run.project_id, run.config, run.pool, cases_by_suite, changed)
    Job.objects.bulk_create(
        Job(
            run=run,
            suite=suite,
            open_cases=cases_by_suite[suite],
            reaches_change=bool(reaching[suite]),
            turn_at=run.turn_at,
            trigger=trigger_of(suite),
        )
        for suite in sorted(cases_by_suite, key=lambda suite: not reaching[suite])
    )
    hold_until_built(run)
    wake(run.pool)


def pair_again(run: Run) -> None:
    """Bring a locked run that belongs to no pull request in line with what CI has built."""
    if run.kind == Run.Kind.DOCS:
        hold_until_built(run)
        announce_change(run)
        return
    pairing = pair_run(run)
    takes_any_commit = run.trigger in (JobTrigger.SCHEDULE, JobTrigger.CALIBRATION)
    if pairing.unbuilt and takes_any_commit and (older := nearest_built(run.project, run.head)):
        is_same = run.kind == Run.Kind.CALIBRATION
        base = older if is_same else pairing.fork_point if pairing.fork_point != older else ""
        run.paired = Pairing(head=older, fork_point=base).model_dump()
        pairing = pair_run(run)
    if pairing.unbuilt or not take_pairing(run, pairing):
        Run.objects.filter(pk=run.pk).update(
            paired=run.pairing.model_dump() | pairing.model_dump(include={"unbuilt", "problem"})
        )
        cancel([run], pairing.problem or "one of its builds has gone")


def take_pairing(run: Run, pairing: Pairing) -> bool:
    """Give a locked run these sides. Returns False if it has begun with others."""
    before = run.pairing, run.awaited_builds
    if (run.head, run.base) != (pairing.head, pairing.base):
        if run.jobs.filter(Q(state=State.RUNNING) | Q(results__isnull=False)).exists():
            return False
        run.head, run.base = pairing.head, pairing.base
    if pairing != before[0]:
        run.paired = pairing.model_dump()
        run.save(update_fields=["head", "base", "paired"])
    if (
        pairing != before[0]
        or run.awaited_builds
        or run.project.builds.exclude(claimed="").exists()
    ):
        hold_until_built(run)
    if before != (pairing, run.awaited_builds):
        announce_change(run)
    return True


def queue_again(runs: Iterable[Run]) -> None:
    """Queue anew the runs that were given up, unless that has happened."""
    for run in runs:
        later = run.project.runs.filter(pk__gt=run.pk, head=run.head, kind=run.kind, pool=run.pool)
        if run.pool in run.project.config.measuring_pools and not later.exists():
            fields = _target(run)
            fields.update(priority=run.priority, trigger=run.trigger)
            queue_run(run.project, run.pool, **fields)


def queue_commits(project: Project, commits: list[Commit], branch: str = "") -> None:
    """Queue runs of new commits, oldest first. Past the backlog, the oldest merge into one run."""
    newest = commits[-BRANCH_BACKLOG:]
    pushed: dict[str, Any] = {"kind": Run.Kind.BRANCH, "priority": Run.Priority.BRANCH}
    pushed |= {"branch": branch}
    for pool in project.config.measuring_pools:
        for commit in newest:
            base = commits[0].parent if commit is newest[0] else commit.parent
            note = _span_note(base) if base != commit.parent else ""
            if _is_measured_on_push(project, pool, commit.sha):
                queue_run(project, pool, head=commit.sha, base=base, note=note, **pushed)
        waiting = project.runs.select_for_update(no_key=True).exclude(trigger=JobTrigger.SCHEDULE)
        waiting = waiting.filter(pool=pool, state=State.QUEUED, for_segment="", **pushed)
        # A run that has begun must keep its base.
        waiting = waiting.exclude(jobs__results__isnull=False).exclude(jobs__state=State.RUNNING)
        if len(oldest := list(waiting.order_by("pk"))[: 1 - BRANCH_BACKLOG]) > 1:
            survivor = oldest.pop()
            cancel(oldest, f"coalesced into run {survivor.pk}")
            survivor.base, survivor.note = oldest[0].base, _span_note(oldest[0].base)
            survivor.paired = {}
            survivor.save(update_fields=["base", "note", "paired"])
            hold_until_built(survivor)


def _is_measured_on_push(project: Project, pool: str, commit: str) -> bool:
    return bool(triggered_suites(configuration_at(project, commit).config, pool, "branch"))


@transaction.atomic
def queue_past_commits(project: Project, count: int, every: int) -> int:
    """Queue runs of past commits without one, each against the next older. Returns how many."""
    project = Project.locked(project.pk)
    placed = project.commits.exclude(position=None).order_by("-position")
    shas = list(placed.values_list("sha", flat=True)[: count * every + 1])[::every]
    branch: dict[str, Any] = {"kind": Run.Kind.BRANCH, "priority": Run.Priority.IDLE}
    queued = 0
    for pool in project.config.measuring_pools:
        runs = project.runs.filter(kind=Run.Kind.BRANCH, pool=pool).exclude(state=State.CANCELLED)
        for head, base in zip(shas[:count], [*shas[1:], ""], strict=False):
            if not runs.filter(head=head).exists() and _is_measured_on_push(project, pool, head):
                queue_run(project, pool, head=head, base=base, **branch)
                queued += 1
    return queued


def _span_note(base: str) -> str:
    return f"Under a backlog, this run covers every commit since {base[:10] or 'the first'}."


def why_no_rerun(run: Run) -> str:
    """Why a rerun of this run would be declined, or empty if it would not."""
    config, pull, is_docs = run.project.config, run.pull_request, run.kind == Run.Kind.DOCS
    if why := run.project.why_inactive:
        return why
    if run.imported:
        return "An imported run is only a record. Start a new run of its commits instead."
    if run.kind == Run.Kind.BISECTION:
        return "A bisection repeats its own runs. Start a new one instead."
    if run.pool not in (config.pools if is_docs else config.measuring_pools):
        return f"The project no longer has the pool {run.pool}."
    if is_docs and not config.docs.command:
        return "The project no longer has a docs command."
    return _why_not_for(pull, run) if pull else ""


def _why_not_for(pull: PullRequest, run: Run) -> str:
    is_docs = run.kind == Run.Kind.DOCS
    if pull.state != PullRequest.State.OPEN:
        return f"The pull request is {pull.state}, so it is no longer measured."
    if pull.head != run.head:
        return "A newer commit was pushed. Rerun that one."
    if pull.pairing.base != run.base and not is_docs:
        return "Its base has moved. Rerun the pull request's latest run."
    if pull.pairing.problem:
        return f"It cannot be measured, as {pull.pairing.problem}."
    if not pull.may_run or (pull.hold and not is_docs):
        return "This pull request is not being measured; its page says why."
    return ""


@transaction.atomic
def rerun(run: Run, user_id: int | None, suite: str | None = None) -> Rerun:
    """Queue a rerun under the present configuration, or add to the one that is under way."""
    project = Project.locked(run.project_id)
    run = Run.with_imported.get(pk=run.pk)
    if why := why_no_rerun(run):
        raise Declined(why)
    if suite and run.kind != Run.Kind.DOCS:
        present = run.pull_request.measuring if run.pull_request else _configuration_of(run)
        require_suite(suite, suites_in(present.config, run.pool))
    pending = project.runs.filter(
        state__in=UNFINISHED, pool=run.pool, **{name: getattr(run, name) for name in _SAME_WORK}
    ).first()
    if pending and (pending := Run.locked(pending.pk)).unfinished:
        return Rerun(pending, run.kind != Run.Kind.DOCS and _join(pending, suite))
    asked: dict[str, Any] = {
        "priority": Run.Priority.RERUN,
        "is_rerun": True,
        "requested_by_id": user_id,
    }
    asked |= {"trigger": JobTrigger.REQUEST}
    again = queue_run(project, run.pool, [suite] if suite else [], **asked, **_target(run))
    return Rerun(again, True)


def require_suite(suite: str, known: Collection[str]) -> None:
    if suite not in known:
        raise Declined(f"There is no suite {suite[:60]!r}; choose from {', '.join(known)}.")


def _join(pending: Run, suite: str | None) -> bool:
    """Add what a rerun asks for to a run that is under way. Returns whether it lacked any."""
    if suite and suite not in pending.config.suites:
        raise Declined(f"Run {pending.pk} began before {suite} was added. Cancel it first.")
    covering = UNFINISHED if suite else [*UNFINISHED, State.DONE]
    covered = pending.jobs.filter(state__in=covering, carried_over=False)
    lacking = {*([suite] if suite else pending.suites)} - {job.suite for job in covered}
    if lacking:
        add_suites(pending, lacking, JobTrigger.REQUEST)
    return bool(lacking)


def _target(run: Run) -> dict[str, Any]:
    target = {name: getattr(run, name) for name in (*_SAME_WORK, "trusted")}
    chose_suites = run.trigger in (JobTrigger.SCHEDULE, JobTrigger.REQUEST) or run.for_segment
    pairing = run.pairing.model_copy(update={"unbuilt": [], "problem": ""})
    return target | {
        "paired": pairing.model_dump(),
        "required_suites": run.required_suites if chose_suites else None,
    }


def follow_configuration(project: Project) -> None:
    """Move to the present configuration the runs that wait, and those whose pool is gone."""
    pools = project.config.measuring_pools
    unfinished = project.runs.select_for_update(no_key=True).filter(state__in=UNFINISHED)
    waiting = [
        run
        for run in unfinished.order_by("pk")
        if run.state == State.QUEUED
        or run.pool not in (project.config.pools if run.kind == Run.Kind.DOCS else pools)
    ]
    for run in waiting:
        suites = [job.suite for job in run.jobs.filter(state__in=UNFINISHED)]
        if _is_queued_alike(run, project):
            project.runs.filter(pk=run.pk).update(configuration=project.configuration)
            continue
        cancel([run], "the configuration changed")
        if run.kind in (Run.Kind.DOCS, Run.Kind.BISECTION):
            continue  # the next refresh, or the bisection, queues it if it is still wanted
        if run.reference not in ("", *project.config.all_references):
            continue
        if pull := run.pull_request:
            pull.project = project
            follow_pull_suites(pull)
        target, kept = _target(run), {name: getattr(run, name) for name in _KEPT}
        kept |= {} if run.pool in pools else {"only_testbed": None}
        same = {name: target[name] for name in _SAME_WORK} | {"trigger": run.trigger}
        for pool in [run.pool] if run.pool in pools else pools:
            config = pull.measuring.config if pull else _configuration_of(run).config
            asked = [each for each in suites if each in suites_in(config, pool)]
            is_wanted = asked or (required_suites(pull, pool) if pull else suites_in(config, pool))
            if is_wanted and not project.runs.filter(pool=pool, state__in=UNFINISHED, **same):
                queue_run(project, pool, asked, **target, **kept)


def _is_queued_alike(run: Run, project: Project) -> bool:
    """Whether a waiting run would be queued just so under the present configuration."""
    keys = {"suites", "builds", "docs", "references", "uploads_only"}
    old, new = (each.model_dump(include=keys) for each in (run.config, project.config))
    is_own = run.configuration.derived_from_id is None
    return is_own and old == new and run.configuration.measures_like(project.configuration)


@transaction.atomic
def set_priority(number: int, priority: int) -> None:
    run = Run.locked(number)
    run.priority = priority
    run.save(update_fields=["priority"])
    run.jobs.update(turn_at=run.turn_at)


def put_first(run: Run) -> None:
    """Move a run to the front of its pool's queue, whatever the others' priority or age."""
    waiting = Job.objects.filter(state=State.QUEUED, run__pool=run.pool)
    if first := waiting.aggregate(first=Min("turn_at"))["first"]:
        run.jobs.update(turn_at=first - timedelta(milliseconds=1))


@transaction.atomic
def cancel(runs: Iterable[Run], why: str, *, by_hand: bool = False) -> None:
    """Cancel the unfinished runs, whose evidence still counts.

    A worker learns of it from the answer to its next heartbeat.
    """
    for number in [run.pk for run in runs if run.unfinished]:
        if (run := Run.locked(number)).unfinished:
            run.jobs.filter(state__in=UNFINISHED).update(state=State.CANCELLED, activity="")
            run.state, run.note, run.awaited_builds = State.CANCELLED, f"Cancelled: {why}.", []
            run.finished_at, run.cancelled_by_hand = timezone.now(), by_hand
            restate(run)
