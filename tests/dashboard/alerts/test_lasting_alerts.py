"""Alerts of uploaded series: when they come, stay and go. All values are synthetic."""

import numpy as np
import pytest

from benchmarks.change_points.detection import find_change_points
from dashboard.services.actions import void_upload
from dashboard.services.alerts.triage import triage
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.tasks import check_history
from tests.dashboard.conftest import TWO_SUITES
from tests.support import project_file, synthetic_values

ANA = Actor("ana")


def statuses(history):
    return [each.status for each in history.alerts()]


@pytest.mark.parametrize(
    ("metric", "values", "title"),
    [
        ("graph_breaks", [0, 7], "conv: graph_breaks 0 to 7"),
        ("graph_breaks", [0, 0, 0, 7, 9, 6, 8], "conv: graph_breaks 0 to 7"),
        ("max_abs_err", [0, 0, 0, 0.001], "conv: max_abs_err 0 to 0.001"),
        ("kernels", [40] * 6 + [44], "conv: kernels +10.0%"),
        ("accuracy", ["pass", "fail_accuracy"], "conv: accuracy fails"),
        ("page_faults", [3, 0, 1, 0, 4, 2, 0, 1] * 3, None),
        ("accuracy", ["fail", "pass"], None),
    ],
)
def test_counts_and_checks(history, client, metric, values, title):
    history.add(values, 300 - len(values), metric=metric, unit="")
    assert [each.title for each in history.alerts()] == [title] * bool(title)
    old = history.shas[-len(values)]
    for page in ("", "report/", "history/", f"compare/?from={old}"):
        assert (answer := client.get(f"/projects/demo/{page}")).status_code == 200
    assert ("1 worse" in answer.text) == bool(title)


def test_a_check_fails_if_any_repetition_does_and_is_fixed_once_all_pass(history):
    history.add(["pass"] * 3, metric="accuracy", unit="")
    rows = [{"metric": "accuracy", "unit": "", "value": each} for each in ("pass", "pass", "fail")]
    history.upload(rows, commit=history.shas[3])
    assert statuses(history) == ["open"]
    history.add(["pass"], 4, metric="accuracy", unit="")
    assert statuses(history) == ["fixed"]


@pytest.mark.parametrize("checks_between", [False, True])
def test_an_alert_dismissed_for_a_voided_upload_swallows_no_true_change(history, checks_between):
    history.add(synthetic_values((30, 1)))
    wrong = history.add(synthetic_values((10, 1.2), seed=1), 30)
    (alert,) = history.alerts()
    void_upload(ANA, wrong, "the wrong machine")
    triage(ANA, alert, "invalid")
    if checks_between:
        history.alerts()
    history.add(synthetic_values((10, 1.2), seed=2), 30)
    assert statuses(history) == ["invalid", "open"]


def test_another_frameworks_regression_has_its_own_alert_with_its_name(history):
    for framework in ("Ember", "JAX"):
        history.add(synthetic_values((20, 1), (20, 1.2)), framework=framework)
    assert sorted(each.title.partition(":")[0] for each in history.alerts()) == [
        "JAX, conv",
        "conv",
    ]


@pytest.mark.parametrize(
    ("rule", "finding"), [("muted = true", "muted"), ("threshold_percent = 30", "withdrawn")]
)
def test_changed_rules_take_effect_without_an_upload(history, repo, rule, finding):
    def configure(table):
        apply_project(project_file(f"{TWO_SUITES}\n{table}", repo.path))
        check_history()
        return list(history.project.alerts.values_list("status", "finding"))

    history.add(synthetic_values((20, 1), (20, 1.2)), batch=8)
    assert configure("") == [("open", "")]
    assert configure(f"[cases.conv]\n{rule}") == [("invalid", finding)]
    assert configure("") == [("open", "")]


def test_an_alert_that_is_not_found_again_stays_until_the_data_contradicts_it(history):
    values = synthetic_values((40, 1), (12, 1.021), (100, 1.018), noise=0.005)
    history.add(values[:52])
    assert statuses(history) == ["open"]
    history.add(values[52:], 52)
    assert (find_change_points(values), statuses(history)) == ([], ["open"])
    for seed in (1, 2):  # each commit is measured twice more
        history.add(synthetic_values((112, 1), noise=0.005, seed=seed), 40)
    assert statuses(history) == ["invalid"]


@pytest.mark.parametrize(("reference_moves", "alerts"), [(False, 1), (True, 0)])
def test_faint_changes_of_many_series_are_one_alert(history, reference_moves, alerts):
    noise = np.random.default_rng(3).normal(0, 0.03, (2, 40, 60))
    noise[: 1 + reference_moves, :12, 30:] += 0.036
    history.upload(
        {"name": f"case{case}", "framework": name, "commit": sha, "value": value}
        for name, own in zip(("Ember", "PyTorch"), np.exp(noise), strict=True)
        for case, values in enumerate(own)
        for sha, value in zip(history.shas, values, strict=False)
    )
    found = [each for each in history.alerts() if each.change_points.filter(pooled=True)]
    assert len(found) == alerts
    assert all(
        abs(each.until.position - 33) <= 3 and each.change_points.count() > 5 for each in found
    )
