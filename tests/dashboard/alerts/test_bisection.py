import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.records.evidence import Failure, Side
from dashboard.forges.polling import poll
from dashboard.services.alerts.bisecting import advance_bisections, bisect_new_alerts
from dashboard.services.alerts.checking import check_project
from dashboard.services.alerts.search import BisectionTrial, NextPair, next_move
from dashboard.storage.projects.models import Role
from dashboard.storage.runs.models import Run
from tests.dashboard.conftest import hidden_fields

CASE = "resnet50/2x3x64x64"


def search(count, measure):
    shas, trials = [f"{place:010}" for place in range(count)], []
    while isinstance(move := next_move(shas, trials), NextPair):
        trials.append(
            BisectionTrial(base=move.base, head=move.head, run=0, **measure(move.base, move.head))
        )
        assert len(trials) < 100
    return move, trials


@given(st.data(), st.integers(2, 40))
def test_it_names_the_culprit_or_says_that_broken_commits_hide_it(data, count):
    culprit = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(0, count - 1), max_size=4))

    def measure(base, head):
        if failing := [place for place in (base, head) if place in broken]:
            return {"verdict": "broken", "broken": failing}
        slower = base < culprit <= head
        return {"verdict": "slower" if slower else "not slower", "change": 0.1 * slower}

    end, _ = search(count, measure)
    if {culprit, culprit - 1} & broken:
        assert end.state == "undecided"
    else:
        assert (end.culprit.base, end.culprit.head) == (culprit - 1, culprit)


def test_a_slowdown_that_is_spread_out_blames_nobody():
    def measure(base, head):
        change = 0.01 * (head - base)
        return {"verdict": "slower" if change > 0.02 else "not slower", "change": change}

    end, _ = search(17, measure)
    assert (end.state, end.culprit) == ("undecided", None)


def test_an_inconclusive_pair_is_tried_three_times():
    end, trials = search(5, lambda base, head: {"verdict": "inconclusive", "change": 0.03})
    assert (end.state, len(trials)) == ("undecided", 3)


@pytest.fixture
def backlog(project, repo, worker, commit_hooks):
    """An alert over twelve commits. The sixth came from pull request 7."""
    worker.finish_run()
    worker.finish_run()
    shas = [project.tip, *repo.commit_many(5), repo.commit("Fuse (#7)"), *repo.commit_many(10)]
    poll(project)
    worker.finish_run(change=0.2)
    for _ in range(4):
        worker.finish_run()
    check_project(project)
    bisect_new_alerts(project)
    assert project.alerts.get().commits == 12
    return shas


def serve(worker, outcome):
    while order := worker.claim():
        assert (len(order.plan.cases), order.reference) == (1, None)
        worker.finish(order, **outcome(order))
        advance_bisections()


def test_an_alert_is_bisected_past_a_broken_commit_and_its_pull_request_told(
    project, backlog, worker, client
):
    def outcome(order):
        if order.head == backlog[3]:
            return {"count": 0, "failures": [Failure(side=Side.HEAD, kind="build", message="no")]}
        return {"change": 0.2 * (backlog.index(order.base) < 6 <= backlog.index(order.head))}

    serve(worker, outcome)
    bisection, alert = project.bisections.get(), project.alerts.get()
    assert (bisection.culprit, alert.until.sha, alert.commits) == (backlog[6], backlog[6], 1)
    assert "broken" in [trial["verdict"] for trial in bisection.trials]
    assert (bisection.trials[-1]["base"], bisection.trials[-1]["head"]) == (5, 6)
    for page in ("/projects/demo/pulls/7/", alert.get_absolute_url(), bisection.get_absolute_url()):
        assert "measured in turns against its parent" in client.get(page).text


def test_a_bisection_gives_way_to_a_pull_request(project, backlog, repo, worker):
    order = worker.claim()
    worker.hello()
    assert not worker.report(order).json()["give_way"]
    repo.propose("refs/pull/9/head", "Urgent")
    poll(project)
    assert worker.report(order).json()["give_way"]


def test_closing_the_alert_stops_its_bisection(project, backlog, worker, member):
    alert = project.alerts.get()
    client, page = member(project, Role.MAINTAINER), alert.get_absolute_url()
    client.post(page + "triage/", hidden_fields(client, page, "triage/") | {"status": "intended"})
    advance_bisections()
    assert project.bisections.get().state == "cancelled"
    assert worker.claim() is None


def test_a_maintainer_bisects_between_a_commit_and_an_off_branch_tag(
    add_project, repo, worker, member
):
    start = repo.git("rev-parse", "main").strip()
    first = repo.propose("refs/scratch", "Backport")
    repo.propose("refs/tags/v1.1", "Release", start=first)
    project = add_project()
    worker.finish_run()
    client = member(project, Role.MAINTAINER)
    for _ in range(2):
        client.post("/projects/demo/compare/bisect/", {"from": start, "to": "v1.1", "case": CASE})
    serve(worker, lambda order: {"change": 0.2 * (order.base == start)})
    assert project.bisections.get().culprit == first
    assert project.runs.filter(kind=Run.Kind.BISECTION).count() == 2
    backwards = {"from": "v1.1", "to": start, "case": CASE}
    assert (
        "not an ancestor"
        in client.post("/projects/demo/compare/bisect/", backwards, follow=True).text
    )
