import pytest

from benchmarks.records.evidence import Failure, Side
from dashboard.forges.github.facts import read_facts
from dashboard.services.queue.scheduling import rerun
from tests.support import zipped

MERGING = 'comment = "always"\ncheck = true\nremove_label = true\nmerge = true'
REQUIRED = '[gate]\nmode = "required"\n'


def removed(job):
    return f"CI failed when running job: {job}. PR label automerge has been removed"


def green(bot, world, number=1, **fields):
    """Ready but for the label."""
    pull = world.open(number, **fields)
    world.job(pull.head, "build")
    world.review(pull)
    bot.measure()
    return pull


def test_the_story_of_a_pull_request_whose_jobs_fail(bot, world):
    bot.configure('[docs]\nartifact = "docs"')
    pull = world.open(10564)
    world.label(pull)
    world.artifact(pull.head, "docs", zipped({"index.html": "The API"}))
    bot.measure()
    path = "/docs/acme/ember/pr/10564/"
    assert f"\nView latest API docs preview at: http://127.0.0.1:8000{path}\n" in world.summary(
        pull
    )
    assert bot.client.get(path).text == "The API"
    assert "<summary>Speed stats:</summary>" in world.summary(pull)
    assert "Relative speed: 1.50 (= " in world.summary(pull)

    first = world.job(pull.head, "cuda-module", "failure")
    bot.settle()
    assert (pull.labels, world.own_comments(pull, "CI failed")) == ([], [removed("cuda-module")])
    second = world.job(pull.head, "cuda-misc", "timed_out")
    bot.settle()
    assert world.own_comments(pull, "CI failed") == [
        f"{removed('cuda-module')}\n{removed('cuda-misc')}"
    ]
    assert len(world.own_comments(pull)) == 2
    assert "**Automerge:** label removed (cuda-module failed; cuda-misc failed)" in world.summary(
        pull
    )
    for job in (first, second):
        assert (
            f'<a href="{job["html_url"]}" rel="nofollow noreferrer">{job["name"]} failed'
            in bot.page(pull)
        )
    assert "label removed" in bot.client.get("/").text


def test_what_removes_nothing(bot, world):
    bot.configure('[automerge]\nignore_jobs = ["flaky *"]')
    pull = world.open(1)
    older = pull.head
    world.push(pull)
    world.job(pull.head, "before the label", "failure")
    world.label(pull)
    world.job(older, "older commit", "failure")
    world.job(pull.head, "stopped", "cancelled")
    world.job(pull.head, "flaky (gpu)", "failure")
    bot.measure(change=0.3)  # under an advisory gate
    assert (pull.labels, world.own_comments(pull, "CI failed")) == (["automerge"], [])
    assert (
        bot.state(pull) == "blocked: before the label failed; stopped did not finish; run it again"
    )


def test_a_label_that_was_put_back_stays_until_the_next_failure(bot, world):
    bot.configure()
    pull = world.open(1)
    world.label(pull)
    world.status(pull.head, "jenkins", "error", target_url="javascript:alert(1)")
    bot.settle()
    world.label(pull)
    bot.settle_by_polling()
    assert pull.labels == ["automerge"]
    assert "javascript:" not in bot.page(pull)
    world.job(pull.head, "@all [x](http://a.b)", "failure")
    bot.settle()
    _, comment = world.own_comments(pull, "CI failed")
    assert (pull.labels, comment.count("\n")) == ([], 0)
    assert "@all" not in comment
    assert "://" not in comment


def test_a_required_gate_counts_as_a_job(bot, world):
    bot.configure(REQUIRED)
    pull = world.open(1)
    world.label(pull)
    bot.measure(change=0.3)
    assert world.own_comments(pull, "CI failed") == [removed("paceline/demo")]


@pytest.mark.parametrize("events", [True, False])
@pytest.mark.parametrize(
    ("who", "stays"),
    [("stranger", False), ("their-app[bot]", False), ("mergify[bot]", True), ("maintainer", True)],
)
def test_only_an_outsiders_push_removes_the_label(bot, world, repo, events, who, stays):
    bot.configure()
    pull = world.open(1, author="stranger", fork=True)
    world.label(pull)
    bot.settle()
    repo.commit("Other work")
    world.push(pull) if who == "stranger" else world.update_branch(pull, who)
    bot.settle() if events else bot.settle_by_polling()
    assert bool(pull.labels) == stays
    assert bool(world.own_comments(pull, "Someone without write access pushed. PR label")) != stays


def test_a_branch_update_does_not_hide_an_outsiders_push(bot, world, repo):
    bot.configure()
    pull = world.open(1, author="stranger", fork=True)
    world.label(pull)
    bot.settle()
    world.push(pull)
    world.outbox.clear()
    repo.commit("Other work")
    world.update_branch(pull, "mergify[bot]")
    bot.settle()
    assert pull.labels == []


@pytest.mark.parametrize("restore", [True, False])
def test_a_job_that_passes_on_a_retry_is_shown_and_may_bring_the_label_back(bot, world, restore):
    bot.configure(f"[automerge]\nrestore_label = {str(restore).lower()}")
    pull = world.open(1)
    world.label(pull)
    for conclusion in ("failure", None):
        world.job(pull.head, "cuda-module", conclusion)
        bot.settle()
        assert pull.labels == []
    world.job(pull.head, "cuda-module")
    bot.settle()
    assert bool(pull.labels) == restore
    assert "Passed on a retry: cuda-module" in world.summary(pull)


def test_by_default_a_ready_pull_request_is_only_shown(bot, world):
    bot.configure()
    pull = green(bot, world)
    world.label(pull)
    bot.settle()
    assert (bot.state(pull), pull.merged) == ("ready: ", "")


def test_it_merges_the_judged_commit_when_all_is_green(bot, github, world):
    bot.configure(REQUIRED, MERGING)
    pull = world.open(1)
    world.label(pull)
    bot.settle()
    assert (
        bot.state(pull)
        == "waiting: for a check besides Paceline's; for the speed verdict; for 1 more approval"
    )
    world.job(pull.head, "build")
    world.review(pull, by="stranger")
    bot.measure()
    assert bot.state(pull) == "waiting: for 1 more approval"
    world.review(pull)
    bot.settle()
    assert (pull.merged, bot.state(pull)) == (
        pull.head,
        f"merged: by Paceline, at {pull.head[:10]}",
    )
    assert "**Automerge:** merged" in world.summary(pull)


def running_workflow(attempt):
    def start(world, pull):
        run = {"head_sha": pull.head, "name": "CI", "status": "queued", "run_attempt": attempt}
        world.workflow_runs.append(run)

    return start


@pytest.mark.parametrize(
    ("rules", "obstacle", "state"),
    [
        ("", lambda w, p: w.change(p, "edited", draft=True), "blocked: it is a draft"),
        ("", lambda w, p: w.change(p, "edited", mergeable=False), "blocked: it conflicts"),
        ("", lambda w, p: w.change(p, "edited", mergeable=None), "waiting: for GitHub"),
        (
            "",
            lambda w, p: w.review(p, "CHANGES_REQUESTED", "maintainer"),
            "blocked: maintainer req",
        ),
        ("", lambda w, p: w.review(p, "DISMISSED"), "waiting: for 1 more approval"),
        ("", lambda w, p: w.job(p.head, "build", None), "waiting: for build"),
        ("", lambda w, p: w.comment(p, "/paceline rerun"), "waiting: for the speed verdict"),
        ("", running_workflow(1), "waiting: for workflow CI"),
        ('required_checks = ["build"]', running_workflow(2), "waiting: for workflow CI"),
        ('required_checks = ["test"]', lambda w, p: None, "waiting: for test to start"),
        ("approvals = 2", lambda w, p: w.review(p), "waiting: for 1 more approval"),
    ],
)
def test_what_is_never_ready(bot, world, rules, obstacle, state):
    bot.configure(f"[automerge]\n{rules}", MERGING)
    pull = green(bot, world)
    obstacle(world, pull)
    world.label(pull)
    bot.settle()
    assert bot.state(pull).startswith(state)
    assert not pull.merged


def test_a_failure_is_not_hidden_by_a_job_of_the_same_name_beside_it(bot, world):
    bot.configure("", MERGING)
    pull = green(bot, world)
    failing = world.job(pull.head, "test", "failure", suite=1)
    world.job(pull.head, "test", suite=2)["started_at"] = failing["started_at"]
    world.label(pull)
    bot.settle()
    assert bot.state(pull) == "blocked: test failed"


def test_a_strangers_commit_is_not_merged_unapproved(bot, world):
    bot.configure("", MERGING)
    pull = green(bot, world, author="stranger", fork=True)
    world.label(pull)
    bot.settle()
    assert "/paceline approve of this commit" in bot.state(pull)
    assert f"/paceline approve {pull.head}" in world.summary(pull)


@pytest.mark.parametrize("moment", ["/actions/runs", "/merge"])
def test_a_push_at_the_last_moment_is_not_merged(bot, github, world, moment):
    bot.configure(REQUIRED, MERGING)
    pull = green(bot, world)
    github.once(moment, lambda carry_out: world.push(pull) or carry_out())
    world.label(pull)
    bot.settle()
    assert (pull.merged, bot.pending()) == ("", [pull.head])


def test_a_refused_merge_says_why(bot, github, world):
    bot.configure("", MERGING)
    pull = green(bot, world)
    github.refuse_once("/merge", 405, "Changes must be made through the merge queue")
    world.label(pull)
    bot.settle()
    assert "GitHub refused: Changes must be made through the merge queue" in bot.page(pull)


def test_branches_are_updated_one_at_a_time(bot, world, repo):
    bot.configure(REQUIRED + "[automerge]\nup_to_date = true", MERGING)
    first, second = green(bot, world, 1), green(bot, world, 2)
    repo.commit("Other work")
    for pull in (first, second):
        world.label(pull)
    bot.settle()
    assert bot.pending() == [first.head]
    assert bot.state(second) == "waiting: for a branch update, after #1"
    for pull in (first, second):
        assert bot.pending() == [pull.head]
        world.job(pull.head, "build")
        bot.measure()
        assert pull.merged == pull.head


@pytest.mark.parametrize(
    ("result", "state"),
    [
        ({"change": 0.3}, "merged"),
        ({"failures": [Failure(side=Side.HEAD, kind="crash", message="raised")]}, "blocked"),
    ],
)
def test_an_advisory_gate_lets_a_slowdown_merge_but_no_crash(bot, world, result, state):
    bot.configure('[automerge]\nrequired_checks = ["build"]\napprovals = 0', MERGING)
    pull = world.open(1)
    world.job(pull.head, "build")
    world.job(pull.head, "optional", "failure")
    world.label(pull)
    bot.settle()
    assert bot.state(pull) == "waiting: for the speed verdict"
    bot.measure(**result)
    assert bot.state(pull).startswith(state)


def test_a_second_removal_gets_a_comment_of_its_own(bot, world):
    bot.configure()
    pull = world.open(1)
    for name in ("cuda_12", "lint"):
        world.label(pull)
        world.job(pull.head, name, "failure")
        bot.settle()
    assert bot.state(pull) == "label removed: lint failed"
    assert world.own_comments(pull, "CI failed") == [removed("cuda_12"), removed("lint")]


@pytest.mark.parametrize("rules", ["", 'required_checks = ["build"]'])
@pytest.mark.parametrize(
    ("ending", "why"),
    [
        ("action_required", "a maintainer must approve"),
        ("startup_failure", "failed to start"),
        ("cancelled", "did not pass"),
    ],
)
def test_a_workflow_that_started_no_job_is_waited_for(bot, world, rules, ending, why):
    bot.configure(f"[automerge]\n{rules}", MERGING)
    pull = green(bot, world)
    world.workflow(pull.head, ending, suite=2)
    world.label(pull)
    bot.settle()
    assert bot.state(pull).startswith(f"waiting: for workflow CI, which {why}")
    world.workflow(pull.head, suite=2)
    bot.settle()
    assert pull.merged


@pytest.mark.parametrize("build", ["cancelled", "failure", "success"])
def test_a_skipped_check_passes_only_if_nothing_failed_before_it(bot, world, build):
    bot.configure('[automerge]\nrequired_checks = ["test"]', MERGING)
    pull = green(bot, world)
    world.job(pull.head, "build", build)
    world.job(pull.head, "test", "skipped")
    world.label(pull)
    bot.settle()
    assert bool(pull.merged) == (build == "success")
    if not pull.merged:
        world.job(pull.head, "build")  # its retry has passed, and the test is yet to start again
        bot.settle_by_polling()
        assert bot.state(pull).startswith("blocked: test was skipped after build")
        world.job(pull.head, "test")
        bot.settle()
        assert pull.merged


def test_near_matches_of_a_required_check_are_named(bot, world):
    bot.configure('[automerge]\nrequired_checks = ["quality"]')
    pull = green(bot, world)
    for name in ("quality (3.10)", "Quality"):
        world.job(pull.head, name)
    world.label(pull)
    bot.settle()
    assert bot.state(pull).endswith("near it: Quality, quality (3.10))")


def test_the_real_merge_commit_is_stored(bot, world):
    bot.configure("", MERGING)
    pull = green(bot, world)
    world.label(pull)
    bot.deliver(*world.outbox.pop())
    bot.work()  # and no later event mends it
    assert bot.project.pull_requests.get().merge_commit == pull.merge_commit != ""


def test_a_rerun_that_is_asked_for_at_the_last_moment_stops_the_merge(
    bot, github, world, monkeypatch
):
    bot.configure(REQUIRED, MERGING)
    pull = green(bot, world)

    def read_and_rerun(*arguments):
        facts = read_facts(*arguments)
        rerun(bot.project.runs.get(pull_request__key=1), None)
        return facts

    monkeypatch.setattr("dashboard.forges.github.merging.read_facts", read_and_rerun)
    world.label(pull)
    bot.settle()
    assert (pull.merged, bot.state(pull)) == ("", "waiting: for the speed verdict")


def test_ready_is_not_shown_beside_a_pending_gate(bot, world, admin_client):
    bot.configure(REQUIRED)
    pull = green(bot, world)
    world.label(pull)
    bot.settle()
    admin_client.post(f"/runs/{bot.project.pull_requests.get().runs.get().pk}/rerun/")
    assert "automerge: waiting" in bot.page(pull)
    assert (
        bot.client.get("/api/v1/projects/demo/pulls").json()["items"][0]["automerge"] == "waiting"
    )
    assert "badge ready" not in bot.client.get("/projects/demo/pulls/").text
