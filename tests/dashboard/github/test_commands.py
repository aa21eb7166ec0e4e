import pytest

from benchmarks.records.evidence import Failure, Side
from dashboard.forges.github.command_text import find_commands
from dashboard.storage.runs.models import Job

REQUIRED = '[gate]\nmode = "required"\n'


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("/paceline rerun", ["rerun"]),
        ("Thanks!\r\n/Paceline  rerun   ddp \r\n/paceline", ["rerun ddp", ""]),
        ("/paceline accept abcdef1 the `lr` is *fused*", ["accept abcdef1 the `lr` is *fused*"]),
        ("> /paceline rerun", []),
        ("> quoted\n/paceline rerun", []),
        ("```\n/paceline rerun\n```", []),
        ("~~~\n/paceline rerun", []),
        ("    /paceline rerun", []),
        ("`/paceline rerun`", []),
        ("`code\n/paceline rerun`", []),
        ("<!--\n/paceline rerun\n-->", []),
        ("a <!--\n/paceline rerun -->", []),
        ("try /paceline rerun", []),
        ("/pacelines", []),
    ],
)
def test_only_plain_lines_are_commands(body, commands):
    assert find_commands(body) == commands


@pytest.fixture
def pull(bot, world):
    bot.configure(REQUIRED + "[suites.ddp]\nbatch_sizes = [2]")
    return world.open(1, {"a.py": "if x:\n    y\nz\n"})


def test_commands_are_answered_and_audited(bot, world, pull):
    assert "/paceline accept SHA REASON" in bot.say(pull, "/paceline help")
    assert "no command" in bot.say(pull, "/paceline @everyone")
    assert "choose from resnet50, ddp" in bot.say(pull, "/paceline rerun nope")
    assert "Cancelled" in bot.say(pull, "/paceline cancel")
    bot.settle_by_polling()
    assert (bot.pending(), world.check(pull)) == ([], "action_required")
    assert "Queued all suites" in bot.say(pull, "/paceline rerun")
    assert bot.pending() == [pull.head]
    assert "maintainer: /paceline cancel" in bot.page(pull)
    assert not world.own_comments(pull, "@everyone")


def test_a_suite_is_added_to_a_waiting_rerun_of_another(bot, pull):
    bot.settle()
    bot.measure()
    assert "Queued resnet50" in bot.say(pull, "/paceline rerun resnet50")
    assert "Queued ddp" in bot.say(pull, "/paceline rerun ddp")
    assert "already being measured" in bot.say(pull, "/paceline rerun ddp")
    waiting = Job.objects.filter(state="queued", run__is_rerun=True)
    assert sorted(job.suite for job in waiting) == ["ddp", "resnet50"]


def test_bots_edits_and_strangers_start_nothing(bot, world, pull):
    assert bot.say(pull, "/paceline cancel", by="helper[bot]") == ""
    assert "write access" in bot.say(pull, "/paceline cancel", by="stranger")
    assert bot.say(pull, "/paceline cancel", by="stranger") == ""
    comment = world.comment(pull, "Looks fine")
    bot.settle()
    comment["body"] = "/paceline cancel"
    bot.settle_by_polling()
    assert bot.pending() == [pull.head]


def test_a_rerun_of_one_suite_keeps_the_others_results(bot, world, pull):
    bot.settle()
    bot.worker.finish(bot.worker.claim(), change=0.3)
    bot.measure()
    bot.say(pull, "/paceline rerun ddp")
    assert [job.suite for job in Job.objects.filter(state="queued")] == ["ddp"]
    bot.measure()
    assert world.summary(pull).startswith("### ❌ Slower in 1 of 2 cases")


def test_cancelling_a_rerun_leaves_the_verdict(bot, world, pull):
    bot.measure(change=0.3)
    bot.say(pull, "/paceline rerun\n/paceline cancel")
    assert world.check(pull) == "failure"


def test_an_accepted_slowdown_survives_base_updates_up_to_its_size(bot, world, repo, pull):
    assert "no verdict to accept" in bot.say(pull, f"/paceline accept {pull.head[:7]} early")
    bot.measure(change=0.3)
    assert "Say why" in bot.say(pull, f"/paceline accept {pull.head[:7]}")
    assert "up to +32" in bot.say(pull, f"/paceline accept {pull.head[:7]} safer sums")
    assert world.check(pull) == "success"
    assert "Accepted by maintainer: safer sums" in world.summary(pull)
    assert world.summary(pull).startswith("### ✔️ Slower in 2 of 2 cases, and accepted")
    conclusions = []
    for number, change in enumerate((0.31, 0.5, 0.3)):
        repo.commit("Other work", {"other.py": str(number)})
        world.update_branch(pull, "mergify[bot]")
        bot.measure(change=change)
        conclusions.append(world.check(pull))
    assert conclusions == ["success", "failure", "success"]
    world.push(pull, {"a.py": "if x:\n    y\n    z\n"})
    bot.measure(change=0.3)
    assert world.check(pull) == "failure"


def test_waiving_a_missing_measurement_accepts_no_slowdown(bot, world, pull):
    bot.measure(failures=[Failure(side=Side.BASE, kind="crash", message="raised")])
    bot.say(pull, f"/paceline accept {pull.head} main is broken")
    assert world.check(pull) == "success"
    bot.say(pull, "/paceline rerun")
    bot.measure(change=0.3)
    assert world.check(pull) == "failure"


def test_a_broken_head_cannot_be_accepted(bot, world, pull):
    bot.measure(failures=[Failure(side=Side.HEAD, kind="crash", message="raised")])
    assert "cannot be accepted" in bot.say(pull, f"/paceline accept {pull.head} who cares")
    assert world.check(pull) == "failure"


def test_a_rerun_builds_missing_docs_even_of_a_draft(bot, world):
    bot.configure('[docs]\ncommand = "make"')
    pull = world.open(1, draft=True)
    bot.say(pull, "/paceline cancel")
    assert bot.pending() == []
    assert "docs will be built again" in bot.say(pull, "/paceline rerun")
    assert bot.pending() == [pull.head]
