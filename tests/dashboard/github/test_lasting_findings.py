"""What must not lift a finding, or count as CI's pass."""

import pytest

from benchmarks.records.evidence import Failure, Side
from dashboard.forges.github import refresh
from dashboard.services import projects
from dashboard.services.audit import COMMAND_LINE
from dashboard.services.automerge.gating import gate_of

MERGING = 'comment = "always"\ncheck = true\nmerge = true'
REQUIRED = '[gate]\nmode = "required"\n'
ANOTHER_SUITE = "[suites.ddp]\nbatch_sizes = [2]\n"


def labelled(bot, world, tables=REQUIRED, *, ci=True):
    bot.configure(tables, MERGING)
    pull = world.open(1)
    if ci:
        world.job(pull.head, "build")
    world.review(pull)
    world.label(pull)
    return pull


def reconfigure(bot, tables):
    bot.configure(tables, MERGING)
    bot.pass_time()
    bot.settle()


def rename(bot):
    projects.rename(COMMAND_LINE, bot.project, "other")
    bot.project.refresh_from_db()
    bot.poll()
    bot.pass_time()
    bot.settle()


@pytest.mark.parametrize("ending", ["failure", "cancelled"])
def test_a_later_run_that_skips_a_job_does_not_make_it_pass(bot, world, ending):
    pull = labelled(bot, world)
    world.job(pull.head, "test", ending, suite=2)
    world.job(pull.head, "test", "skipped", suite=3)
    bot.measure()
    assert not pull.merged


def test_a_crash_outlives_an_edit_that_leaves_its_case_alone(bot, world):
    pull = labelled(bot, world, "")
    bot.measure(count=0, failures=[Failure(side=Side.HEAD, kind="crash", message="raised")])
    reconfigure(bot, ANOTHER_SUITE)
    bot.say(pull, "/paceline cancel")
    assert not pull.merged
    bot.say(pull, "/paceline rerun")
    bot.measure()
    assert not pull.merged
    assert "crashed once" in gate_of(bot.project.pull_requests.get()).why


def test_a_wider_limit_for_its_case_does_lift_a_finding(bot, world):
    pull = labelled(bot, world)
    bot.measure(change=0.24)
    reconfigure(
        bot,
        f"[cases.'resnet50/2x3x64x64']\nthreshold_percent = 50\nmargin_percent = 60\n{REQUIRED}",
    )
    bot.measure(change=0.24)
    assert world.check(pull) == "success"


def test_its_check_under_a_former_name_is_no_ci(bot, world):
    pull = labelled(bot, world, ci=False)
    bot.settle()
    rename(bot)
    bot.measure()
    assert not pull.merged
    world.job(pull.head, "build")
    bot.settle()
    assert pull.merged


def test_another_projects_check_is_no_ci(bot, world):
    pull = labelled(bot, world, ci=False)
    world.job(pull.head, "paceline/other")
    bot.measure()
    assert not pull.merged


def test_nothing_merges_on_two_builds_that_failed(bot, world):
    pull = labelled(bot, world)
    failed = [
        Failure(side=side, kind="build", message="no network") for side in (Side.HEAD, Side.BASE)
    ]
    bot.measure(count=0, failures=failed)
    assert not pull.merged
    assert world.check(pull) == "action_required"


def test_the_page_says_that_a_slowdown_is_accepted(bot, world):
    pull = labelled(bot, world, ci=False)
    bot.measure(change=0.24)
    bot.say(pull, f"/paceline accept {pull.head} It is worth it")
    page = bot.client.get("/projects/demo/pulls/1/").text
    assert "<h2>Slower in 1 of 1 case, and accepted</h2>" in page


def test_a_reverted_slowdown_is_blamed_when_it_comes_again(bot, world, repo):
    bot.configure(REQUIRED)
    first = world.open(1, {"slow.py": "x"})
    bot.settle()
    repo.commit("Other", {"other.py": "x"})
    world.squash(first)
    bot.poll()
    repo.git("revert", "--no-edit", "HEAD")
    world.open(2, {"more.py": "x"}, start=first.head)
    bot.poll()
    bot.settle()
    assert "slow.py" not in repo.git("ls-tree", "-r", bot.project.pull_requests.get(key="2").base)


def test_a_verdict_that_comes_during_a_refresh_is_published_before_the_merge(
    bot, world, monkeypatch
):
    pull, at_merge = labelled(bot, world), []
    bot.settle()
    read_facts, advance = refresh.read_facts, refresh.advance

    def finish_and_read(*arguments):
        while order := bot.worker.claim():
            bot.worker.finish(order)
        return read_facts(*arguments)

    monkeypatch.setattr(refresh, "read_facts", finish_and_read)
    monkeypatch.setattr(
        refresh, "advance", lambda *a: at_merge.append(world.check(pull)) or advance(*a)
    )
    world.review(pull)
    bot.settle()
    assert pull.merged and at_merge[0] == "success"
