"""Synthetic triage and bisections for the generated alerts."""

import random
from datetime import timedelta

from benchmarks.records.verdict import Verdict
from benchmarks.reports import figures
from dashboard.operations.synthetic import words
from dashboard.operations.synthetic.runs import RUN_TIME, FinishedRun, store_runs
from dashboard.operations.synthetic.setup import SyntheticSetup
from dashboard.operations.synthetic.templates import RunTemplates
from dashboard.operations.synthetic.true_history import NOTHING, TrueHistory
from dashboard.services.alerts.grouping import review
from dashboard.services.alerts.search import BisectionTrial, NextPair, next_move
from dashboard.storage.alerts.models import Alert, Bisection, Kind
from dashboard.storage.runs.models import Run

Status = Alert.Status
_BISECTIONS = 2
_MARGIN = 3  # commits searched on each side of the culprit, at least
_LEFT_OPEN = 4
_NOTES = {
    Status.INTENDED: "The price of a fix for correctness.",
    Status.FIXED: "Won back by later work.",
    Status.INVALID: "It does not show on other machines.",
    Status.ACKNOWLEDGED: "Looking into it.",
}


def triage_old_alerts(setup: SyntheticSetup, seed: int) -> None:
    draws = random.Random(seed)
    alerts = list(setup.project.alerts.select_related("until").order_by("until__position", "pk"))
    for alert in alerts:
        alert.created_at = alert.until.committed_at + timedelta(hours=1)
    untouched = [each for each in alerts if each.status == Status.OPEN][-_LEFT_OPEN:]
    for alert in (each for each in alerts if each not in untouched):
        chosen = draws.choices(list(_NOTES), [35, 25, 10, 30])[0]
        alert.chosen, alert.owner, alert.note = chosen, words.person(draws), _NOTES[chosen]
        # A finding closes what a person had only acknowledged.
        if chosen != Status.ACKNOWLEDGED or not alert.finding:
            alert.status = chosen
    changed = ["created_at", "status", "chosen", "owner", "note"]
    Alert.objects.bulk_update(alerts, changed, batch_size=100)


def bisect_newest_alerts(
    setup: SyntheticSetup, history: TrueHistory, templates: RunTemplates
) -> None:
    alerts = setup.project.alerts.filter(kind=Kind.STEP)
    found = [
        (alert, position)
        for position in sorted(history.unseen)[-4 * _BISECTIONS :]
        if history.effects[position].time
        for alert in alerts.filter(since__position__lt=position, until__position__gte=position)[:1]
    ]
    for alert, position in found[-_BISECTIONS:]:
        _bisect(setup, history, templates, alert, position)


def _bisect(
    setup: SyntheticSetup, history: TrueHistory, templates: RunTemplates, alert: Alert, culprit: int
) -> None:
    project, effect = setup.project, history.effects[culprit]
    place, case = next(each for each in enumerate(setup.cases) if each[1].suite in effect.suites)
    positions = range(culprit - _MARGIN - 1, culprit + _MARGIN + 1)
    shas, began = [history.sha(at) for at in positions], history.date(positions[-1])
    trials: list[BisectionTrial] = []
    while isinstance(move := next_move(shas, trials), NextPair):
        spans_it = positions[move.base] < culprit <= positions[move.head]
        template = templates.of(effect if spans_it else NOTHING, only=case.id)
        fields = {
            "kind": Run.Kind.BISECTION,
            "priority": Run.Priority.IDLE,
            "base": shas[move.base],
            "head": shas[move.head],
            "only_case": case.id,
        }
        values = history.measure([positions[move.head]])[0, [place]]
        at = began + len(trials) * RUN_TIME
        run = FinishedRun(template, values, history.segment(culprit), at, fields, has_samples=True)
        store_runs(setup, [run])
        time = template.cases[0].outcome.time
        assert time
        verdict = "slower" if time.verdict is Verdict.SLOWER else "not slower"
        trials.append(
            BisectionTrial(
                base=move.base, head=move.head, run=run.id, verdict=verdict, change=time.change
            )
        )
    bisection = Bisection(
        project=project,
        alert=alert,
        case=case.id,
        metric="time",
        pool=setup.worker.pool,
        testbed=setup.testbed,
        commits=shas,
        trials=[trial.model_dump() for trial in trials],
        state=move.state,
        summary=move.summary,
        created_at=began,
    )
    if move.culprit:
        commit = project.commits.get(sha=shas[move.culprit.head])
        bisection.culprit, bisection.pull_request = commit.sha, commit.find_pull_request()
        bisection.summary = (
            f"{commit} changed the time of {case.id} by "
            f"{figures.percent(move.culprit.change or 0)}, measured in turns against its parent."
        )
    bisection.save()
    review(alert.pk)
