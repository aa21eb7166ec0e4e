"""Where two parts of the product answer one question, they give one answer."""

import pytest

from benchmarks.records.evidence import Failure
from dashboard.forges.polling import poll
from dashboard.reports.charts.comparing import compare
from dashboard.reports.pull_view import view_pull
from dashboard.services.git.revisions import find_revision
from dashboard.services.queue.verdicts import copy_verdict
from tests.dashboard.conftest import TWO_SUITES
from tests.support import synthetic_values


@pytest.mark.parametrize(
    ("subject", "reference", "is_code"),
    [(1.3, 1.21, True), (1.05, 1.15, False), (1.3, 1.3, False), (1.1, 1, True)],
)
def test_compare_and_the_alerts_agree_on_cause_and_size(history, subject, reference, is_code):
    history.add(synthetic_values((30, 1), (30, subject)), 240)
    history.add(synthetic_values((30, 1), (30, reference), seed=1), 240, framework="PyTorch")
    assert bool(history.alerts()) == is_code
    project = history.project
    ends = [find_revision(project, history.shas[at]) for at in (265, 299)]
    [difference] = compare(project, *ends)
    assert (difference.judgement.verdict == "slower") == is_code
    assert ("the machine changed" in difference.judgement.reason) != is_code
    found = project.series.get(framework="Ember").change_points.get()
    assert difference.judgement.change == pytest.approx(found.change, abs=0.01)


def test_a_commit_has_one_value_in_the_chart_and_in_a_verdict(history):
    base = history.shas[-1]
    for value in (1.0, 2.0):
        history.upload([{"commit": base, "value": value}])
    history.upload([{"commit": "a" * 40, "value": 3.0}], pull_key="7", base=base)
    [row] = history.project.upload_verdicts.get().rows
    assert row["base"] == history.project.series.get().points.get().value == 1.5


def test_the_list_and_the_comment_put_the_same_pool_first(add_project, repo, worker_named):
    project = add_project(tables=f"{TWO_SUITES}\n[pools.a]\n[pools.b]")
    repo.propose("refs/pull/7/head", "Fuse the optimizer")
    poll(project)
    crash = Failure(side="base", kind="crash", message="crashed")
    worker_named("one", "a").finish_run(failures=[crash])
    worker_named("two", "b").finish_run(change=0.3)
    copy_verdict(pull := project.pull_requests.get())
    assert [run.verdict for run in view_pull(pull).runs] == ["slower", "base broken"]
    assert pull.verdict == "slower"
