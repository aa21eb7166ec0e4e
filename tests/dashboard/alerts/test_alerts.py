import pytest

from dashboard.forges.polling import poll
from dashboard.services.alerts.finding import find_recovered
from dashboard.services.alerts.triage import triage
from dashboard.services.alerts.watching import watch
from dashboard.services.audit import Actor
from dashboard.services.automerge.gate import rise_key
from dashboard.services.configuration import apply_project
from dashboard.services.queue.voiding import restore, void_run
from dashboard.storage.alerts.models import ChangePoint
from dashboard.storage.runs.models import Run
from tests.dashboard.conftest import TWO_SUITES, History
from tests.support import project_file, synthetic_values

STEP = synthetic_values((30, 1.0), (30, 1.1))
ANA = Actor("ana")


def test_a_step_is_found_as_its_points_arrive_and_is_one_alert(history):
    history.add(STEP[:30])
    counts = []
    for place in range(30, 45):
        history.add([STEP[place]], place)
        counts.append(len(history.alerts()))
    assert (counts[:2], counts[5:]) == ([0, 0], [1] * 10)
    (alert,) = history.alerts()
    assert (alert.since.sha, alert.until.sha) == (history.shas[29], history.shas[30])
    assert alert.title.startswith("conv: ") and alert.title.endswith("% slower")


def test_history_is_in_commit_order_however_it_arrives(history):
    history.add(STEP[30:], 30)
    assert history.alerts() == []
    history.add(STEP[:30])
    assert [alert.until.sha for alert in history.alerts()] == [history.shas[30]]


def test_steps_at_one_commit_are_one_alert_and_a_speed_up_is_none(history):
    history.add(STEP)
    history.add([2 * value for value in STEP], name="pool")
    history.add(STEP[::-1], name="relu")
    history.add(STEP[::-1], name="loader", unit="ops/s")
    (alert,) = history.alerts()
    assert sorted(step.series.case for step in alert.change_points.all()) == [
        "conv",
        "loader",
        "pool",
    ]
    assert ChangePoint.objects.get(series__case="relu").alert is None


@pytest.mark.parametrize(("reference", "alerts"), [(1.1, 0), (1.02, 1), (0.9, 1)])
def test_no_commit_is_blamed_when_the_reference_moved_as_much(history, reference, alerts):
    history.add(STEP)
    history.add(synthetic_values((30, 3.0), (30, 3 * reference), seed=1), framework="PyTorch")
    assert len(history.alerts()) == alerts
    assert ChangePoint.objects.get(series__framework="Ember").cause == (
        "code" if alerts else "machine"
    )


def test_what_the_reference_leaves_of_a_large_step_is_still_the_codes(history):
    history.add(synthetic_values((30, 1.0), (30, 1.5)))
    history.add(synthetic_values((30, 1.0), (30, 1.34), seed=1), framework="PyTorch")
    assert len(history.alerts()) == 1


@pytest.mark.parametrize(("late", "statuses"), [(1.11, ["invalid"]), (2, ["invalid", "open"])])
def test_a_closed_alert_hides_no_larger_step(history, settings, late, statuses):
    settings.PACELINE_NOTIFY = {"EMAIL": "team@paceline.invalid"}
    history.add(STEP)
    triage(ANA, history.alerts()[0], "invalid")
    history.add(synthetic_values((30, 1.0), (30, late)), device="A100")
    assert [alert.status for alert in history.alerts()] == statuses
    assert history.project.notices.count() == len(statuses)


def test_a_recovered_alert_is_news_again_when_another_case_stays_slow(history, settings):
    settings.PACELINE_NOTIFY = {"EMAIL": "team@paceline.invalid"}
    history.add(STEP)
    history.alerts()
    history.add(STEP[:30], 60)
    assert [alert.status for alert in history.alerts()] == ["fixed"]
    history.add(STEP, name="pool")
    assert [alert.status for alert in history.alerts()] == ["open"]
    assert history.project.notices.count() == 2


def test_uploads_that_break_on_the_branch_are_told_once(history, settings):
    settings.PACELINE_NOTIFY = {"EMAIL": "team@paceline.invalid"}
    history.add([0, 1, 0, 1])
    watch(history.project)
    for place in (4, 5):
        history.add([0], place)
        watch(history.project)
    assert history.shas[4][:10] in history.project.notices.get().text


def test_imported_points_of_an_export_raise_no_alert(history):
    history.add(STEP, imported="TRUE")
    assert history.alerts() == []


def test_triage_survives_recomputation_and_a_recovery(history):
    history.add(STEP)
    triage(ANA, history.alerts()[0], "acknowledged", "ana", "on it")
    history.add([1.001], 10)
    history.add(synthetic_values((20, 1.1)), 60)
    (alert,) = history.alerts()
    assert (alert.status, alert.owner, alert.note) == ("acknowledged", "ana", "on it")
    history.add(synthetic_values((20, 1.0)), 80)
    (alert,) = history.alerts()
    assert (alert.status, alert.finding, alert.owner) == ("acknowledged", "recovered", "ana")
    triage(ANA, alert, "open")
    history.add(synthetic_values((20, 1.0)), 100)
    assert history.alerts()[0].status == "open"


@pytest.mark.parametrize(
    ("steps", "recovered"),
    [
        ([0.1, -0.02], set()),
        ([0.4, -0.28], set()),
        ([0.1, -0.05, -0.05], {0}),
        ([0.1, 0.04, -0.1], {0}),
        ([0.1, 0.1, -0.2], {0, 1}),
    ],
)
def test_what_counts_as_a_recovery(steps, recovered):
    assert find_recovered(steps, 0.02) == recovered


@pytest.mark.parametrize("new_driver", [False, True])
def test_slow_drift_is_one_alert_even_across_a_segment(history, new_driver):
    values = [
        v * (1 + 0.045 * min(max(place - 60, 0), 60) / 60)
        for place, v in enumerate(synthetic_values((140, 1.0)))
    ]
    history.add(values[:90], segment="old")
    assert history.alerts() == []
    for start in range(89, 140, 5):
        later = [value * (1.3 if new_driver else 1) for value in values[start : start + 5]]
        history.add(later, start, segment="new" if new_driver else "old")
        history.alerts()
    (alert,) = history.alerts()
    assert alert.kind == "drift"
    assert f"slower than {alert.commits} commits ago" in alert.title


def test_a_new_segment_is_no_step(history):
    history.add(STEP[:30], segment="old")
    history.add(STEP[30:], 30, segment="new")
    assert history.alerts() == []


def test_a_force_push_withdraws_the_alert(history, repo):
    history.add(STEP)
    history.alerts()
    repo.git("reset", "--hard", history.shas[25])
    repo.commit_many(3)
    poll(history.project)
    assert [(each.status, each.finding) for each in history.alerts()] == [("invalid", "withdrawn")]
    assert history.project.series.get().last_position == 28


def test_a_muted_case_raises_no_alert(history, repo):
    text = f"uploads_only = true\n{TWO_SUITES}\n[cases.conv]\nmuted = true"
    history.project = apply_project(project_file(text, repo.path))[0]
    history.add(STEP)
    assert history.alerts() == []


def measure_commit(project, repo, worker, subject="Slow it down", **options):
    sha = repo.commit(subject)
    poll(project)
    return sha, worker.finish_run(**options)


def test_a_slower_run_on_the_branch_is_an_alert_at_once_until_it_is_voided(
    add_project, repo, worker
):
    history = History(add_project(), [])
    worker.finish_run()
    sha, run = measure_commit(history.project, repo, worker, change=0.2)
    (alert,) = history.alerts()
    assert (alert.until.sha, alert.commits, alert.change_points.count()) == (sha, 1, 2)
    triage(ANA, alert, owner="ana")
    void = void_run(run, "ana", "the fan had failed")
    assert [each.status for each in history.alerts()] == ["invalid"]
    assert Run.objects.get(pk=run.pk).verdict == "not measured"
    restore(void)
    assert [(each.status, each.owner) for each in history.alerts()] == [("open", "ana")]


@pytest.mark.parametrize(("ceiling", "status"), [(0.25, "intended"), (0.05, "open")])
def test_a_slowdown_accepted_on_its_pull_request_arrives_as_intended(
    project, repo, worker, ceiling, status
):
    worker.finish_run()
    worker.finish_run()
    ceilings = {rise_key("time", "default", f"{s}/2x3x64x64"): ceiling for s in ("ddp", "resnet50")}
    project.pull_requests.get().acceptances.create(ceilings=ceilings, actor="ana", reason="safer")
    measure_commit(project, repo, worker, "Fuse the optimizer (#7)", change=0.2)
    assert [each.status for each in History(project, []).alerts()] == [status]


def test_a_new_segment_measures_the_last_commit_again_once(add_project, repo, worker):
    project = add_project()
    tip = worker.finish_run().head
    for number in (7, 8):
        repo.propose(f"refs/pull/{number}/head", "Change")
    poll(project)
    for _ in range(2):
        worker.finish_run(segment="new driver")
    assert worker.finish_run(segment="new driver").head == tip
    assert worker.claim() is None
    segments = project.commits.get(sha=tip).point_set.values_list("segment", flat=True)
    assert set(segments) == {"one", "new driver"}
