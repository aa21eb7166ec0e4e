"""Benchmarks that come with a pull request."""

import re

import pytest

from benchmarks.records.evidence import Evidence, Failure, Side
from dashboard.forges.polling import poll
from dashboard.services.automerge.gating import gate_of
from dashboard.services.results.standing import run_outcomes
from tests.support import STAND_IN_SUITE, synthetic_launches

TOP, REFERENCE = 'suites_file = "bench/suites.toml"', "[reference]\nname = 'Rival'"
CONV = '[suites.conv]\nfile = "conv.py"\n'
FILES = {"bench/suites.toml": CONV, "bench/conv.py": STAND_IN_SUITE}
EASIER = STAND_IN_SUITE + "# less work\n"


def report(worker, order, change=0.0, broken=(), segment="one"):
    """Measures the sides that the order names and that are not broken."""
    evidence = {}
    for case in order.plan.cases:
        launches = (
            []
            if Side.HEAD in broken
            else synthetic_launches(case=case.id, change=change, reference=0.2)
        )
        for launch in launches if Side.BASE in broken or not order.base else []:
            del launch.sides[Side.BASE]
        failures = [Failure(side=side, kind="crash", message="raised") for side in broken]
        evidence[case.id] = Evidence(launches=launches, failures=failures)
    assert worker.report(order, "done", segment, evidence=evidence).status_code == 200


@pytest.fixture
def kept(add_project, repo, worker, commit_hooks):
    repo.commit("Add the suites", FILES)
    project = add_project(TOP, REFERENCE)
    report(worker, worker.claim())
    return project


def propose(project, repo, files, *, trusted=True):
    head = repo.propose("refs/pull/1/head", "Change", files)
    if trusted:
        repo.git("branch", "topic", head)
    poll(project)
    return project.pull_requests.get()


def verdicts(pull):
    return {each.case.id: each.verdict for each in run_outcomes(pull.runs.last())}


def test_a_case_that_only_head_runs_is_new_and_breaks_no_other_pull_request(
    add_project, repo, worker, client
):
    for number in (1, 2):
        repo.propose(f"refs/pull/{number}/head", "Change", {f"{number}.py": ""})
    project = add_project(
        tables=f'{REFERENCE}\n[suites.resnet50]\nbatch_sizes = [2]\n[suites.op]\nfile = "op.py"'
    )
    while order := worker.claim():
        lacking = [Side.BASE] if order.pull_request == "1" else [Side.BASE, Side.HEAD]
        report(worker, order, broken=lacking if order.plan.name == "op" else [])
    adding, other = project.pull_requests.order_by("key")
    assert (verdicts(adding)["op/default"], verdicts(other)["op/default"]) == ("new", "skipped")
    assert {run.verdict for run in project.runs.all()} == {"unchanged"}
    assert {gate_of(pull).result for pull in (adding, other)} == {"passed"}
    comment = client.get(f"/runs/{adding.runs.get().pk}/comment.md").text
    assert "| op/default | new | – | 100.0 ms | – |" in comment
    assert re.search(r"op/default \| new .*\| 200.\d ms \| 2.00 \|", comment)
    assert "roken" not in comment


def test_a_case_that_has_run_before_is_still_broken_on_base(kept, repo, worker):
    pull = propose(kept, repo, {"a.py": ""})
    report(worker, worker.claim(), broken=[Side.BASE, Side.HEAD])
    assert pull.runs.get().verdict == "base broken"


def test_a_pull_request_cannot_weaken_its_own_test(kept, repo, worker):
    weaker = {
        "bench/suites.toml": CONV + "muted = true\nthreshold_percent = 90",
        "bench/conv.py": EASIER,
    }
    pull = propose(kept, repo, weaker)
    deciding, tried = worker.claim(), worker.claim()
    assert (deciding.plan.source, deciding.plan.cases[0].muted) == (STAND_IN_SUITE, False)
    assert (tried.plan.source, tried.base) == (EASIER, None)
    report(worker, deciding, change=0.3)
    report(worker, tried, change=-0.5)
    assert verdicts(pull) == {"conv/default": "slower", "conv.edited/default": "changed"}
    assert gate_of(pull).result == "failed"


def test_a_heavier_benchmark_is_no_slowdown_and_starts_a_segment_when_merged(
    kept, repo, worker, client
):
    files = {"bench/conv.py": EASIER, "bench/suites.toml": CONV + CONV.replace("s.conv", "s.pool")}
    pull = propose(kept, repo, files)
    while order := worker.claim():
        report(worker, order, change=0 if order.base else 3)
    assert verdicts(pull) == {
        "conv/default": "unchanged",
        "conv.edited/default": "changed",
        "pool/default": "new",
    }
    assert gate_of(pull).result == "passed"
    assert "changed benchmark" in client.get(pull.get_absolute_url()).text
    repo.git("merge", "--ff-only", "topic")
    poll(kept)
    while order := worker.claim():
        assert order.plan.source == EASIER
        report(worker, order, segment="two")
    series = kept.series.get(case="conv/default", metric="time", framework="PyTorch")
    marks = client.get("/projects/demo/history/data.json", {"series": series.pk}).json()["marks"]
    assert [each["text"] for each in marks] == ["New segment: the suite's code changed"]


def test_a_forks_suites_are_not_run(kept, repo, worker, client):
    pull = propose(kept, repo, {"bench/conv.py": EASIER}, trusted=False)
    assert [job.suite for job in pull.runs.get().jobs.all()] == ["conv"]
    assert "are not tried, as it comes from a fork" in client.get(pull.get_absolute_url()).text


def test_the_crash_of_a_replaced_benchmark_can_be_accepted(kept, repo, worker):
    pull = propose(kept, repo, {"bench/conv.py": EASIER})
    report(worker, worker.claim(), broken=[Side.HEAD])
    report(worker, worker.claim())
    (objection,) = gate_of(pull).objections
    assert (objection.text, objection.ceiling) == ("conv/default no longer runs as base has it", 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[suites.conv", "not valid TOML"),
        ("[gate]\nmode = 'advisory'", "takes only [suites.NAME] and [cases.ID] tables"),
        (CONV.replace("conv.py", "../../etc/passwd"), "is not in the commit"),
        (CONV + "pools = ['gpu']", "there is no pool 'gpu'"),
    ],
)
def test_invalid_suites_stop_their_pull_request_and_not_the_project(
    kept, repo, worker, client, text, message
):
    pull = propose(kept, repo, {"bench/suites.toml": text})
    report(worker, worker.claim())
    gate = gate_of(pull)
    assert gate.result == "not measured"
    assert message in gate.why
    repo.git("merge", "--ff-only", "topic")
    poll(kept)
    assert worker.claim().plan.name == "conv"
    assert "The last valid ones stay in use" in client.get("/projects/demo/").text


def test_a_strangers_parent_cannot_weaken_the_suites(kept, repo, worker):
    weaker = {"bench/suites.toml": CONV + "threshold_percent = 90\nmargin_percent = 95\n"}
    parent = repo.propose("refs/pull/1/head", "Weaken", weaker)
    child = repo.propose("refs/pull/2/head", "Slow down", {"slow.py": "1"}, start=parent)
    poll(kept)
    while order := worker.claim():
        if order.head == child:
            assert order.base == parent != order.trusted_commit and order.base_scope
        report(worker, order, change=0.5 * (order.head == child))
    assert gate_of(kept.pull_requests.get(key="2")).result == "failed"
