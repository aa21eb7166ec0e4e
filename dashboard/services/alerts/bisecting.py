"""Starts bisections, and queues each one's next paired run when the last has finished."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from benchmarks.config.plans import known_cases
from benchmarks.metrics.built_in import THROUGHPUT, TIME
from benchmarks.metrics.registry import METRICS
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict
from benchmarks.reports import figures
from dashboard.services.alerts.grouping import is_recent, review
from dashboard.services.alerts.notices import announce
from dashboard.services.alerts.search import BisectionEnd, BisectionTrial, next_move
from dashboard.services.audit import Actor
from dashboard.services.automerge.state import reason
from dashboard.services.automerge.timeline import note
from dashboard.services.errors import Declined
from dashboard.services.git.revisions import (
    UnknownRevision,
    find_revision,
    first_parent_path,
    is_trusted,
)
from dashboard.services.git.suites import configuration_at
from dashboard.services.queue import scheduling
from dashboard.services.queue.estimates import measurable_cases
from dashboard.services.queue.scheduling import refuse_inactive
from dashboard.services.results.standing import run_outcomes
from dashboard.storage.alerts.models import UNRESOLVED, Alert, Bisection, Kind
from dashboard.storage.projects.models import Configuration, Project, Refresh
from dashboard.storage.results.models import Point
from dashboard.storage.runs.models import UNFINISHED, Run, State

MOST_COMMITS = 10_000
_VERDICTS = {
    Verdict.SLOWER: "slower",
    Verdict.UNCHANGED: "not slower",
    Verdict.FASTER: "not slower",
}


def advance_bisections() -> None:
    running = Bisection.objects.filter(state=Bisection.State.RUNNING, project__synthetic=False)
    for number in running.values_list("pk", flat=True):
        _advance(number)


def bisect_new_alerts(project: Project) -> None:
    """Bisect each recent, unresolved alert. For a single commit, that confirms or clears it."""
    if project.synthetic or not project.config.alerts.bisect:
        return
    alerts = project.alerts.filter(kind=Kind.STEP, status__in=UNRESOLVED)
    alerts = alerts.exclude(Exists(Bisection.objects.filter(alert=OuterRef("pk"))))
    for alert in alerts.select_related("since", "until"):
        if is_recent(alert) and alert.commits <= MOST_COMMITS:
            _bisect_alert(alert)


def judged_metrics(project: Project) -> list[str]:
    recorded = project.series.filter(recorded=True).values_list("metric", flat=True).distinct()
    return [*METRICS, *sorted({*recorded} - {THROUGHPUT})]


def bisect_between(
    actor: Actor, project: Project, good: str, bad: str, case: str, pool: str, metric: str
) -> Bisection:
    """Bisect between two named revisions. Without a pool, it takes one that has the case."""
    try:
        ends = [find_revision(project, name) for name in (good, bad)]
        if ends[0].sha == ends[1].sha:
            raise Declined("Both are the same commit.")
        for each in (each for each in ends if not is_trusted(project, each)):
            raise Declined(f"{each.name} is on no branch and under no tag, so it may not run.")
        shas = first_parent_path(project, ends[0], ends[1], MOST_COMMITS)
    except UnknownRevision as problem:
        raise Declined(str(problem)) from None
    if metric not in ("", *(known := judged_metrics(project))):
        raise Declined(f"There is no metric {metric[:60]!r}; choose from {', '.join(known)}.")
    pools = list(project.config.pools)
    able = [each for each in pools if case in measurable_cases(project, each)]
    return start_bisection(
        actor, project, shas, case, pool or (able or pools)[0], metric or TIME.name
    )


@transaction.atomic
def start_bisection(
    actor: Actor, project: Project, shas: Sequence[str], case: str, pool: str, metric: str
) -> Bisection:
    """Start a bisection of `shas`, or return the identical one that is already running."""
    refuse_inactive(project := Project.locked(project.pk))
    if pool not in project.config.measuring_pools:
        raise Declined(f"The project has no pool {pool[:60]!r}.")
    if case not in (cases := measurable_cases(project, pool)):
        raise Declined(f"Pool {pool} measures no case {case[:100]!r}; it has {', '.join(cases)}.")
    alike = {"case": case, "pool": pool, "metric": metric}
    for running in project.bisections.filter(state=Bisection.State.RUNNING, **alike):
        if running.commits == list(shas):
            return running
    bisection = project.bisections.create(
        commits=list(shas), requested_by_id=actor.user_id, **alike
    )
    actor.did(project, f"Started bisection {bisection.pk}, {shas[0][:10]} to {shas[-1][:10]}")
    _advance(bisection.pk)
    return bisection


@transaction.atomic
def stop_bisection(actor: Actor, bisection: Bisection) -> str:
    bisection = _locked(bisection.pk)
    if bisection.state != Bisection.State.RUNNING:
        raise Declined(f"Bisection {bisection.pk} has ended already.")
    _end(bisection, BisectionEnd(Bisection.State.CANCELLED, f"{actor.name} stopped it."))
    return actor.did(bisection.project, f"Stopped bisection {bisection.pk}")


def review_trials(project: Project) -> None:
    """After a void, take each bisection back to its first trial that has changed."""
    voided = Q(jobs__void__isnull=False) | Q(jobs__launches__void__isnull=False)
    calibrated = project.runs.filter(voided, kind=Run.Kind.CALIBRATION).exists()
    heads = set(project.runs.filter(voided, kind=Run.Kind.BISECTION).values_list("head", flat=True))
    for each in project.bisections.exclude(state=Bisection.State.CANCELLED).exclude(trials=[]):
        if calibrated or heads.intersection(each.commits):
            _review(_locked(each.pk))


def _review(bisection: Bisection) -> None:
    trials = trials_of(bisection)
    runs = Run.objects.in_bulk([trial.run for trial in trials])
    read = [_read_trial(bisection, runs[trial.run]).verdict for trial in trials]
    same = [trial.verdict == verdict for trial, verdict in zip(trials, read, strict=True)]
    if all(same):
        return
    scheduling.cancel([bisection.run] if bisection.run else [], "earlier samples were voided")
    bisection.trials, bisection.run = bisection.trials[: same.index(False)], None
    bisection.state, bisection.culprit = Bisection.State.RUNNING, ""
    bisection.summary = "Some of its samples were voided, so it goes on from before them."
    bisection.save()
    if pull := bisection.pull_request:
        note(pull, "A bisection's result was withdrawn", [reason(bisection.summary)])
        Refresh.mark_on_commit(pull)
    if bisection.alert_id:
        review(bisection.alert_id)


def trials_of(bisection: Bisection) -> list[BisectionTrial]:
    return [BisectionTrial.model_validate(each) for each in bisection.trials]


def _locked(number: int) -> Bisection:
    return Bisection.objects.select_for_update(no_key=True).get(pk=number)


def _bisect_alert(alert: Alert) -> None:
    """Bisect the alert's largest change point that a worker measured. Uploads cannot be rerun."""
    change_points = alert.change_points.filter(
        recovered=False, series__metric__in=judged_metrics(alert.project)
    )
    for change_point in sorted(
        change_points.select_related("series"), key=lambda change_point: -abs(change_point.change)
    ):
        line = alert.project.commits_on(alert.branch)
        point = Point.objects.filter(
            series=change_point.series, commit__in=line.filter(at=change_point.position)
        )
        pool = point.exclude(run=None).values_list("run__pool", flat=True).first()
        pools = alert.project.config.measuring_pools
        if pool in pools and change_point.series.case in measurable_cases(alert.project, pool):
            # The change point's own range: the alert's is only the likeliest part of it.
            commits = line.filter(at__range=(change_point.since, change_point.until))
            bisection = alert.project.bisections.create(
                alert=alert,
                case=change_point.series.case,
                metric=change_point.series.metric,
                pool=pool,
                testbed_id=change_point.series.testbed_id,
                commits=list(commits.order_by("at").values_list("sha", flat=True)),
            )
            _advance(bisection.pk)
            return


@transaction.atomic
def _advance(number: int) -> None:
    bisection = _locked(number)
    run, project = bisection.run, bisection.project
    if bisection.state != Bisection.State.RUNNING:
        return
    if why := _reason_to_stop(bisection):
        _end(bisection, BisectionEnd(Bisection.State.CANCELLED, why))
        return
    if run and run.state in UNFINISHED:
        return
    if run and (run.state == State.DONE or run.pairing.unbuilt):
        bisection.trials.append(_read_trial(bisection, run).model_dump())
        bisection.testbed_id = bisection.testbed_id or run.jobs.all()[0].testbed_id
    move = next_move(bisection.commits, trials_of(bisection))
    if isinstance(move, BisectionEnd):
        _end(bisection, move)
        return
    bisection.summary = f"{move.suspects} commit{' is' if move.suspects == 1 else 's are'} left."
    bisection.run = scheduling.queue_run(
        project,
        bisection.pool,
        kind=Run.Kind.BISECTION,
        priority=Run.Priority.IDLE,
        base=bisection.commits[move.base],
        head=bisection.commits[move.head],
        only_case=bisection.case,
        only_testbed_id=bisection.testbed_id,
        is_rerun=move.again,
        configuration=_configuration(bisection),
    )
    bisection.save()


def _configuration(bisection: Bisection) -> Configuration:
    """One configuration for all trials: that of the last commit, if it has the suite."""
    last = configuration_at(bisection.project, bisection.commits[-1])
    has_case = bisection.case in known_cases(last.config)
    return last if has_case else bisection.project.measuring


def _reason_to_stop(bisection: Bisection) -> str:
    config = bisection.project.config
    if bisection.alert and bisection.alert.status not in UNRESOLVED:
        return f"Its alert is {bisection.alert.status}."
    if bisection.run and bisection.run.cancelled_by_hand:
        return "Its run was cancelled."
    if bisection.pool not in config.measuring_pools:
        return "Its pool is no longer configured."
    if bisection.case not in measurable_cases(bisection.project, bisection.pool):
        return "Its pool no longer measures its case."
    return bisection.project.why_inactive


def _read_trial(bisection: Bisection, run: Run) -> BisectionTrial:
    places = {
        side: bisection.commits.index(sha)
        for side, sha in ((Side.BASE, run.base), (Side.HEAD, run.head))
    }
    trial = {
        "base": places[Side.BASE],
        "head": places[Side.HEAD],
        "run": run.pk,
        "verdict": "inconclusive",
    }
    if unbuilt := run.pairing.unbuilt:
        trial |= {"verdict": "broken", "broken": list(map(bisection.commits.index, unbuilt))}
    for outcome in run_outcomes(run):
        judgement = outcome.judgements.get(bisection.metric)
        if broken := [places[side] for side in outcome.broken_sides]:
            trial |= {"verdict": "broken", "broken": broken}
        elif outcome.verdict is Verdict.NEW:
            trial |= {"verdict": "broken", "broken": [places[Side.BASE]]}
        elif judgement:
            trial |= {
                "verdict": _VERDICTS.get(judgement.verdict, "inconclusive"),
                "change": judgement.change,
            }
    return BisectionTrial.model_validate(trial)


def _end(bisection: Bisection, end: BisectionEnd) -> None:
    scheduling.cancel([bisection.run] if bisection.run else [], "its bisection has ended")
    bisection.state, bisection.summary, bisection.run = end.state, end.summary, None
    if end.culprit:
        _blame(bisection, end.culprit)
    bisection.save()
    if bisection.alert_id:
        review(bisection.alert_id)


def _blame(bisection: Bisection, trial: BisectionTrial) -> None:
    project, sha = bisection.project, bisection.commits[trial.head]
    change = figures.percent(trial.change or 0)
    bisection.culprit = sha
    bisection.summary = (
        f"{sha[:10]} changed the {bisection.metric} of {bisection.case} by {change}, "
        "measured in turns against its parent."
    )
    commit, path = project.commits.filter(sha=sha).first(), bisection.get_absolute_url()
    if pull := commit.find_pull_request() if commit else None:
        bisection.pull_request = pull
        note(pull, "A bisection ended here", [reason(bisection.summary, path)])
        Refresh.mark_on_commit(pull)
    announce(project, f"bisection {bisection.pk}", bisection.summary, path)
