"""What people and idle workers did about the alerts."""

from benchmarks.metrics.built_in import MEMORY, TIME
from benchmarks.metrics.registry import METRICS, PER_LAUNCH
import random
from datetime import timedelta

from benchmarks.judging.verdict import Verdict
from benchmarks.reports import figures
from dashboard.alerts.grouping import review
from dashboard.alerts.models import Alert, Bisection, Kind
from dashboard.alerts.search import Measure, Trial, next_move
from dashboard.results.models import Series
from dashboard.runs.models import Run
from dashboard.synthetic import words
from dashboard.synthetic.course import NOTHING, Course
from dashboard.synthetic.runs import RUN_TIME, Finished, store_runs
from dashboard.synthetic.setting import Setting
from dashboard.synthetic.specimens import Specimens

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


def triage_old_alerts(setting: Setting, seed: int) -> None:
    draws = random.Random(seed)
    alerts = list(setting.project.alerts.select_related("until").order_by("until__position", "pk"))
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


def bisect_newest_alerts(setting: Setting, course: Course, specimens: Specimens) -> None:
    steps = setting.project.alerts.filter(kind=Kind.STEP)
    found = [
        (alert, position)
        for position in sorted(course.unseen)[-4 * _BISECTIONS :]
        if course.effects[position].time
        for alert in steps.filter(since__position__lt=position, until__position__gte=position)[:1]
    ]
    for alert, position in found[-_BISECTIONS:]:
        _bisect(setting, course, specimens, alert, position)


def _bisect(
    setting: Setting, course: Course, specimens: Specimens, alert: Alert, culprit: int
) -> None:
    project, effect = setting.project, course.effects[culprit]
    place, case = next(each for each in enumerate(setting.cases) if each[1].suite in effect.suites)
    positions = range(culprit - _MARGIN - 1, culprit + _MARGIN + 1)
    shas, began = [course.sha(at) for at in positions], course.date(positions[-1])
    trials: list[Trial] = []
    while isinstance(move := next_move(shas, trials), Measure):
        spans_it = positions[move.base] < culprit <= positions[move.head]
        specimen = specimens.of(effect if spans_it else NOTHING, only=case.id)
        fields = {
            "kind": Run.Kind.BISECTION,
            "priority": Run.Priority.IDLE,
            "base": shas[move.base],
            "head": shas[move.head],
            "only_case": case.id,
        }
        values = course.measure([positions[move.head]])[0, [place]]
        at = began + len(trials) * RUN_TIME
        run = Finished(specimen, values, course.segment(culprit), at, fields, has_samples=True)
        store_runs(setting, [run])
        time = specimen.cases[0].outcome.time
        assert time
        verdict = "slower" if time.verdict is Verdict.SLOWER else "not slower"
        trials.append(
            Trial(base=move.base, head=move.head, run=run.id, verdict=verdict, change=time.change)
        )
    bisection = Bisection(
        project=project,
        alert=alert,
        case=case.id,
        metric="time",
        pool=setting.worker.pool,
        testbed=setting.testbed,
        commits=shas,
        trials=[trial.model_dump() for trial in trials],
        state=move.state,
        said=move.said,
        created_at=began,
    )
    if move.culprit:
        commit = project.commits.get(sha=shas[move.culprit.head])
        bisection.culprit, bisection.pull_request = commit.sha, commit.find_pull_request()
        bisection.said = (
            f"{commit} changed the time of {case.id} by "
            f"{figures.percent(move.culprit.change or 0)}, measured in turns against its parent."
        )
    bisection.save()
    review(alert.pk)
