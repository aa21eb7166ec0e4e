"""Which two things a pull request's run compares, when CI builds the wheels."""

from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.messages import LEASE_HEADER
from benchmarks.records.evidence import Failure, Side
from dashboard.services.queue.build_news import note_gone
from dashboard.services.queue.starting import start_runs
from dashboard.storage.runs.models import Build, Run
from tests.dashboard.conftest import ScriptedWorker

ARTIFACT = '[gate]\nmode = "required"\n[builds]\nartifact = "wheel"\n'


def build(bot, commit, pull=None, content=b"wheel"):
    bot.world.end_build(bot.world.start_build(commit, pull), content)


def catch_up(bot):
    for _ in range(2):
        bot.settle()
        bot.poll()
    bot.settle()


def opened(bot, number, *arguments, **fields):
    """A pull request whose trial merge CI has built."""
    pull = bot.world.open(number, *arguments, **fields)
    bot.world.make_trial_merge(pull)
    bot.settle()
    build(bot, pull.head, pull)
    catch_up(bot)
    return pull


@pytest.fixture
def built(bot):
    bot.configure(ARTIFACT)
    build(bot, bot.project.tip)
    return bot.project.tip


def test_a_trial_merge_is_compared_with_its_first_parent(bot, world, repo, built):
    moved = repo.commit("Slow main down", {"core.py": "slow"})
    build(bot, moved)
    pull = world.open(1, start=built)
    trial = world.make_trial_merge(pull)
    catch_up(bot)
    assert bot.worker.claim() is None
    run = world.start_build(pull.head, pull)
    repo.commit("Main moves on", {"core.py": "slower"})
    world.end_build(run, b"wheel")
    catch_up(bot)
    order = bot.worker.claim()
    assert (order.base, order.trial_merges) == (moved, {pull.head: trial})
    assert order.artifacts.keys() == {moved, pull.head}
    bot.worker.finish(order)
    bot.settle()
    assert world.check(pull) == "success"
    told = f"the trial merge {trial[:10]} of {pull.head[:10]} into {moved[:10]}"
    assert told in world.summary(pull)
    assert told in bot.page(pull)
    assert Run.objects.filter(kind="pull request").count() == 1


def test_a_workflow_that_builds_the_head_is_compared_with_the_merge_base(bot, repo, built):
    bot.configure(ARTIFACT + "trial_merges = false")
    build(bot, repo.commit("Main moves", {"core.py": "slow"}))
    opened(bot, 1, start=built)
    assert bot.worker.claim().base == built


@pytest.mark.parametrize("tables", [ARTIFACT + "trial_merges = false", ""])
def test_a_build_that_names_its_commit_overrules_the_guess(bot, world, repo, built, tables):
    bot.configure(tables)
    build(bot, moved := repo.commit("Main moves", {"core.py": "slow"}))
    pull = opened(bot, 1, start=built)
    order = bot.worker.claim()
    bot.worker.report(order, "waiting", awaited=pull.head, found=pull.trial_merge)
    assert bot.worker.claim() is None
    catch_up(bot)
    order = bot.worker.claim()
    assert (order.base, order.trial_merges) == (moved, {pull.head: pull.trial_merge})


def test_a_build_of_some_other_commit_is_not_measured(bot, world, built):
    pull = opened(bot, 1)
    bot.worker.report(bot.worker.claim(), "waiting", awaited=pull.head, found=built)
    catch_up(bot)
    assert world.check(pull) == "action_required"
    assert f"its build is of {built[:10]}, which is no trial merge of it" in world.summary(pull)


def test_an_ancestor_stands_in_for_a_docs_only_base_and_a_slowdown_counts(bot, world, repo, built):
    docs = repo.commit("Mend a typo", {"docs/index.md": "x"})
    build(bot, docs, content=None)
    pull = opened(bot, 1)
    assert bot.worker.finish_run(change=0.3).base == built
    bot.settle()
    assert world.check(pull) == "failure"
    assert f"Base {docs[:10]} has no build" in world.summary(pull)
    assert f"lacks {docs[:10]} (Mend a typo). Only documents" in bot.page(pull)


CRASH = {"count": 0, "failures": [Failure(side=Side.HEAD, kind="crash", message="raised")]}


@pytest.mark.parametrize(
    ("measured", "check"),
    [({"change": 0.9}, "action_required"), (CRASH, "action_required"), ({}, "success")],
)
def test_unmeasured_commits_in_between_are_not_blamed_on_head(
    bot, world, repo, built, measured, check
):
    build(bot, unbuilt := repo.commit("Rework the core", {"core.py": "x"}), content=None)
    pull = opened(bot, 1)
    assert bot.worker.finish_run(**measured).verdict in ("inconclusive", "unchanged")
    bot.settle()
    assert world.check(pull) == check
    assert "(Rework the core). A slowdown from there is not held against" in world.summary(pull)
    build(bot, unbuilt)  # someone runs CI again
    catch_up(bot)
    assert bot.worker.claim().base == unbuilt


@pytest.mark.parametrize(("own", "check"), [(1.0, "success"), (1.2, "failure")])
def test_a_measured_slowdown_in_between_is_taken_out(bot, world, built, own, check):
    slow = opened(bot, 1)
    bot.measure(change=0.9)
    bot.say(slow, f"/paceline accept {slow.head} Safer")
    world.squash(slow)
    build(bot, slow.merge_commit, content=None)
    pull = opened(bot, 2)
    bot.measure(change=1.9 * own - 1)
    assert world.check(pull) == check
    assert "the measured change of the commits in between was taken out" in world.summary(pull)


def test_without_a_wheel_both_sides_are_built_from_source(bot, world, repo, built):
    bot.configure(ARTIFACT + 'fallback = "make"')
    build(bot, unbuilt := repo.commit("Rework the core", {"core.py": "x"}), content=None)
    pull = opened(bot, 1)
    order = bot.worker.claim()
    assert (order.base, order.subject.build, order.artifacts) == (unbuilt, "make", None)
    assert "build both sides from source" in bot.page(pull)


def test_an_artifact_that_expires_while_its_run_waits_is_replaced(bot, world, repo, built):
    build(bot, docs := repo.commit("Docs", {"README.md": "x"}))
    pull = opened(bot, 1)
    order = bot.worker.claim()
    next(each for each in world.artifacts if each["head"] == docs)["expired"] = True
    headers = {"Authorization": f"Bearer {bot.worker.token}", LEASE_HEADER: order.lease}
    path = f"/worker/v1/jobs/{order.job}/artifacts"
    assert bot.client.post(f"{path}/{pull.head}", headers=headers).json()["url"].startswith("http")
    assert bot.client.post(f"{path}/{docs}", headers=headers).json()["url"] == ""
    catch_up(bot)
    assert bot.worker.claim().base == built


def test_a_head_without_a_build_says_so_and_is_measured_when_it_gets_one(bot, world, built):
    pull, docs = world.open(1), world.open(2, {"docs/a.md": "x"})
    for each in (pull, docs):
        build(bot, each.head, each, content=None)
    catch_up(bot)
    assert (world.check(pull), world.check(docs)) == ("action_required", "skipped")
    assert f"head {pull.head[:10]} has no build: CI left no artifact wheel" in world.summary(pull)
    assert "has no build" in bot.say(pull, "/paceline rerun")
    build(bot, pull.head, pull)
    catch_up(bot)
    bot.measure()
    assert world.check(pull) == "success"


def test_a_commit_that_ci_ignores_is_given_up_after_a_few_minutes(bot, world, repo, built):
    repo.commit("Docs", {"README.md": "x"})
    pull = opened(bot, 1)
    assert "Waiting for CI to build base" in world.summary(pull)
    past = timezone.now() - timedelta(minutes=6)
    Build.objects.update(since=past, due_at=past)
    catch_up(bot)
    assert bot.worker.claim().base == built


def test_a_base_that_a_fetch_command_cannot_find_is_named_and_replaced(bot, world, repo):
    first = repo.commit("Old", date="2020-01-01T00:00:00Z")
    docs = repo.commit("Docs", {"README.md": "x"}, date="2020-01-02T00:00:00Z")
    bot.configure()
    pull = world.open(1)
    bot.settle()
    bot.worker.report(bot.worker.claim(), "waiting", awaited=docs, activity="no wheel")
    bot.settle()
    assert bot.worker.claim().base == first
    assert f"Base {docs[:10]} has no build" in world.summary(pull)


def test_a_forks_artifact_never_serves_as_a_commit_of_the_branch(bot, world, repo, built):
    moved = repo.commit("Main moves", {"core.py": "x"})
    bot.poll()
    fork = world.open(9, fork=True, author="stranger")
    world.end_build(world.start_build(moved, fork), b"poisoned")
    opened(bot, 1)
    assert bot.worker.claim().artifacts.keys() == {built, world.pulls[1].head}


def test_a_released_worker_gets_no_job_that_needs_artifacts_and_is_told(bot, world, built):
    bot.worker.hello()
    opened(bot, 1)
    bot.worker.revision = 1
    assert bot.worker.claim() is None
    assert "upgrade Paceline" in bot.worker.hello().json()["error"]


def test_a_stacked_pull_request_answers_for_its_own_commits(bot, world, repo):
    bot.configure('[gate]\nmode = "required"')
    parent = world.open(1, branch="parent")
    child = world.open(2, target="parent")
    bot.settle()
    bot.worker.finish_run(change=1.44)
    assert bot.worker.finish_run().base == parent.head
    bot.settle()
    assert "It is stacked on pull request 1" in world.summary(child)
    repo.commit("Main moves", {"core.py": "x"})
    world.squash(parent)
    world.change(child, "edited", target="main")
    catch_up(bot)
    assert (bot.pending(), world.check(child)) == ([], "success")
    world.update_branch(child, "maintainer")
    bot.settle()
    assert bot.worker.claim().base == parent.merge_commit


def test_a_squash_that_left_the_same_files_is_the_childs_base(bot, world):
    bot.configure()
    parent = world.open(1)
    world.open(2, start=parent.head)
    bot.measure(change=0.5)  # into main, the child would bring the parent's slowdown
    world.squash(parent)
    catch_up(bot)
    assert bot.worker.claim().base == parent.merge_commit


def test_a_parent_that_was_not_merged_as_the_child_has_it_vouches_for_nothing(bot, world, repo):
    bot.configure()
    fork_point, parent = bot.project.tip, world.open(1, branch="parent")
    child = world.open(2, target="parent")
    bot.measure()
    world.push(parent, force=True)
    world.squash(parent)
    world.change(child, "edited", target="main")
    catch_up(bot)
    assert bot.worker.claim().base == fork_point


def test_a_force_push_moves_the_bases_that_it_removed(bot, world, repo):
    first = repo.git("rev-parse", "main").strip()
    repo.commit("A tpyo", {"core.py": "slow"})
    bot.configure()
    world.open(1)
    bot.measure()
    repo.git("commit", "--amend", "--message", "A typo")
    catch_up(bot)
    assert bot.worker.finish_run().base == bot.project.tip
    repo.git("reset", "--hard", first)
    bot.poll()
    bot.settle()
    assert bot.worker.claim().base == first


def test_release_pull_requests_are_measured_once_their_branches_are_named(bot, world, repo):
    release = repo.propose("refs/heads/release/1.0", "Backport", {"core.py": "x"})
    bot.configure()
    pull = world.open(1, target="release/1.0")
    bot.settle()
    assert world.check(pull) == "skipped"
    bot.configure(top='release_branches = ["release/*"]')
    bot.settle()
    assert bot.worker.claim().base == release


def test_a_finding_outlives_the_artifact_of_its_base(bot, world, repo, built):
    build(bot, base := repo.commit("Speed up", {"fast.py": "1"}))
    catch_up(bot)
    pull = opened(bot, 1)
    bot.measure(change=0.5)
    note_gone(bot.project, base, "its artifact has expired")
    world.review(pull)
    bot.measure()
    assert world.check(pull) == "failure"


def test_a_run_on_request_compares_a_trial_merge_with_its_first_parent(bot, world, repo, built):
    build(bot, moved := repo.commit("Slow main down", {"slow.py": "1"}))
    catch_up(bot)
    pull = opened(bot, 1, start=built, branch="topic")
    (run,) = start_runs(bot.project, "topic", "", [], "", None)
    assert (run.head, run.base, run.state) == (pull.head, moved, "queued")


def test_a_stacked_pull_request_waits_for_the_change_that_is_taken_out(bot, world, repo, built):
    build(bot, repo.commit("Other", {"other.py": "1"}))
    catch_up(bot)
    opened(bot, 1, {"fast.py": "1"}, branch="parent", start=built)
    child = opened(bot, 2, {"slow.py": "1"}, branch="child", target="parent")
    other = ScriptedWorker(bot.client, "two")
    of_parent = other.claim()
    bot.worker.finish(bot.worker.claim())
    bot.settle()
    assert world.check(child) != "success"
    other.finish(of_parent, change=-1 / 3)
    bot.settle()
    assert world.check(child) == "failure"
