"""Which pull requests run, and how the comment and the check follow them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.records.evidence import Failure, Side
from dashboard.storage.runs.models import Job, Run
from tests.fake_github.world import APP_ID

REQUIRED = '[gate]\nmode = "required"\n'


def crash(side):
    return {"failures": [Failure(side=side, kind="crash", message="raised OSError")]}


def test_shadow_mode_measures_and_writes_nothing(bot, github, world):
    bot.configure(REQUIRED, switches="")
    pull = world.open(1)
    world.label(pull)
    world.job(pull.head, "lint", "failure")
    world.comment(pull, "/paceline help")
    bot.measure(change=0.3)
    assert github.writes == []
    assert bot.state(pull).startswith("blocked: lint failed; speed gate failed")
    assert "Slower in 1 of 1 case" in bot.page(pull)


def test_one_comment_follows_the_queue_the_verdict_and_new_pushes(bot, github, world):
    bot.configure()
    bot.worker.hello()
    world.open(1)
    pull = world.open(2)
    bot.settle()
    assert "Position 2 in the queue; expected within about 40 minutes" in world.summary(pull)
    assert world.check(pull) == "in_progress"
    bot.measure()
    assert world.summary(pull).startswith("### ✔️ Unchanged")
    assert "paceline reproduce http" in world.summary(pull)
    assert world.check(pull) == "success"
    world.push(pull, force=True)
    bot.measure()
    assert f"`{pull.head[:10]}` against" in world.summary(pull)
    assert len(world.own_comments(pull)) == 1
    github.requests.clear()
    bot.settle_by_polling()
    assert github.writes == []


def test_each_turn_for_the_worse_gets_one_short_new_comment(bot, world):
    bot.configure()
    pull = world.open(1)
    alarms = []
    for options in ({"change": 0.3}, {"change": 0.3}, {}, crash(Side.BASE), crash(Side.HEAD)):
        world.push(pull)
        bot.measure(**options)
        alarms.append(len(world.own_comments(pull, "needs a look")))
    assert alarms == [1, 1, 1, 1, 2]
    assert max(map(len, world.own_comments(pull, "needs a look"))) < 300


def test_a_project_can_comment_only_on_changes(bot, world):
    bot.configure(switches='comment = "changes"')
    pull = world.open(1)
    bot.measure()
    assert world.own_comments(pull) == []
    world.push(pull)
    bot.measure(change=0.3)
    assert world.own_comments(pull) == [world.summary(pull)]
    world.push(pull)
    bot.measure()
    assert "Unchanged" in world.summary(pull)


@pytest.mark.parametrize(
    ("gate", "result", "conclusion"),
    [
        ("", {"change": 0.3}, "neutral"),
        (REQUIRED, {"change": 0.3}, "failure"),
        (REQUIRED, {"change": -0.3}, "success"),
        (REQUIRED, crash(Side.HEAD), "failure"),
        (REQUIRED, crash(Side.BASE), "success"),
        (REQUIRED, crash(Side.REFERENCE), "success"),
        (REQUIRED, {"losses": [9.0] * 3}, "failure"),
        (REQUIRED, {"peak_bytes": 2**31}, "failure"),
        (REQUIRED, {"count": 2, "spent": 1200}, "success"),
        (REQUIRED + 'inconclusive = "fail"', {"count": 2, "spent": 1200}, "failure"),
    ],
)
def test_the_gate(bot, world, gate, result, conclusion):
    bot.configure(gate)
    pull = world.open(1)
    bot.measure(**result)
    assert world.check(pull) == conclusion


def test_a_label_makes_the_gate_required(bot, world):
    bot.configure('[gate]\nmode = "label"')
    pull = world.open(1)
    bot.measure(change=0.3)
    assert world.check(pull) == "neutral"
    world.label(pull, "need-pass-speed-test")
    bot.settle()
    assert world.check(pull) == "failure"


def test_an_outage_reads_not_measured_until_a_worker_is_back(bot, world):
    bot.configure(REQUIRED)
    pull = world.open(1)
    bot.settle()
    Run.objects.update(created_at=timezone.now() - timedelta(hours=1))
    bot.settle_by_polling()
    assert world.check(pull) == "action_required"
    assert world.own_checks(pull.head)[-1]["output"]["title"].startswith("Not measured")
    bot.measure()
    assert world.check(pull) == "success"


def test_a_verdict_belongs_to_one_configuration(bot, world):
    bot.configure(REQUIRED, top="threshold_percent = 50\nmargin_percent = 60")
    pull = world.open(1)
    bot.measure(change=0.3)
    assert world.check(pull) == "success"
    bot.configure(REQUIRED)
    bot.settle()
    assert world.check(pull) == "in_progress"
    bot.measure(count=0)
    assert world.check(pull) == "failure"


@pytest.mark.parametrize(
    ("rules", "fields", "why"),
    [
        ("", {"draft": True}, "it is a draft"),
        ("", {"target": "release/1"}, "target branch"),
        ('paths = ["src"]', {"files": {"docs/a.md": ""}}, "no file that is measured"),
        ('ignore_paths = ["**/*.md"]', {"files": {"A.md": "", "b/c.md": ""}}, "no file that"),
        ("drafts = true", {"draft": True}, None),
        ('target_branches = ["release/*"]', {"target": "release/1"}, None),
        ('paths = ["src"]', {"files": {f"{n}": "" for n in "abcd"} | {"src/x/y.py": ""}}, None),
    ],
)
def test_a_pull_request_that_is_not_measured_says_why(bot, world, repo, rules, fields, why):
    repo.git("branch", "release/1")
    bot.configure(f"{REQUIRED}[measure]\n{rules}")
    pull = world.open(1, **fields)
    bot.settle()
    assert (world.check(pull), bot.pending()) == (
        ("skipped", []) if why else ("in_progress", [pull.head])
    )
    for text in (world.summary(pull), bot.page(pull), bot.client.get("/").text) if why else ():
        assert why in text.lower()


def test_files_beyond_githubs_list_count_as_measured(bot, github, world):
    github.most_files = 1
    bot.configure('[measure]\npaths = ["src"]')
    world.open(1, {"a.md": "", "src/b.py": ""})
    bot.settle()
    assert bot.pending()


def test_drafts_retargeting_closing_and_reopening(bot, world, repo):
    repo.git("branch", "old")
    newer = repo.commit("Second")
    bot.configure('[measure]\ntarget_branches = ["*"]')
    pull = world.open(1)
    seen = []
    for action, fields in [
        ("converted_to_draft", {"draft": True}),
        ("ready_for_review", {"draft": False}),
        ("closed", {"state": "closed"}),
        ("reopened", {"state": "open"}),
    ]:
        bot.settle()
        world.change(pull, action, **fields)
        bot.settle()
        seen.append((world.check(pull), len(bot.pending())))
    assert seen == [("skipped", 0), ("in_progress", 1), ("cancelled", 0), ("in_progress", 1)]
    bot.measure()
    world.change(pull, "edited", target="old")
    bot.settle()
    assert world.check(pull) == "in_progress"
    assert Run.objects.get(state="queued").base != newer


def test_a_superseded_head_leaves_no_check_running(bot, world):
    bot.configure()
    pull = world.open(1)
    bot.settle()
    first = pull.head
    world.push(pull)
    bot.settle()
    assert [run["conclusion"] for run in world.own_checks(first)] == ["cancelled"]
    assert bot.pending() == [pull.head]


def test_a_forks_code_runs_only_after_that_exact_commit_is_approved(bot, world):
    bot.configure(REQUIRED + '[docs]\ncommand = "make"')
    pull = world.open(1, author="stranger", fork=True)
    assert "write access" in bot.say(pull, f"/paceline approve {pull.head}", by="stranger")
    assert "full SHA" in bot.say(pull, f"/paceline approve {pull.head[:12]}")
    assert "not measured" in bot.say(pull, "/paceline rerun")
    assert (world.check(pull), bot.pending()) == ("action_required", [])
    assert f"/paceline approve {pull.head}" in world.summary(pull)
    read = pull.head
    world.push(pull)
    assert "is not the head" in bot.say(pull, f"/paceline approve {read}")
    assert bot.pending() == []
    world.change(pull, "edited", fork_deleted=True)
    assert "Approved" in bot.say(pull, f"/paceline approve {pull.head}")
    assert bot.pending() == [pull.head] * 2
    assert not Run.objects.filter(head=pull.head, trusted=True).exists()
    world.push(pull)
    bot.settle()
    assert bot.pending() == []


def test_a_writers_fork_needs_no_approval(bot, world):
    bot.configure()
    pull = world.open(1, fork=True)
    bot.settle()
    assert bot.pending() == [pull.head]


def test_old_pull_requests_get_a_check_but_no_run_or_comment_until_they_stir(bot, world):
    pull = world.open(1)
    world.comment(pull, "/paceline cancel")
    pull.updated_at = "2020-01-01T00:00:00+00:00"
    bot.configure(REQUIRED)
    bot.settle_by_polling()
    assert (world.check(pull), bot.pending(), world.own_comments(pull)) == (
        "action_required",
        [],
        [],
    )
    bot.say(pull, "Any news?")
    assert bot.pending() == [pull.head]


def test_a_renamed_repository_is_followed(bot, world):
    bot.configure()
    pull = world.open(1)
    world.rename("acme/blaze")
    bot.measure()
    bot.poll()
    assert (bot.project.github.full_name, world.check(pull)) == ("acme/blaze", "success")


@pytest.mark.parametrize(("change", "conclusion"), [(0, "success"), (0.3, "failure")])
def test_a_merge_queue_group_gets_its_pull_requests_result(bot, world, repo, change, conclusion):
    bot.configure(REQUIRED)
    world.open(1)
    bot.measure(change=change)
    group = repo.propose(f"refs/heads/gh-readonly-queue/main/pr-1-{'a' * 40}", "Group")
    bot.settle_by_polling()
    assert [run["conclusion"] for run in world.own_checks(group)] == [conclusion]
    assert bot.pending() == []


def test_a_token_polls_and_sets_commit_statuses(bot, world):
    bot.connect(token="robot-token")
    bot.configure(REQUIRED)
    pull = world.open(1)
    bot.settle_by_polling()
    bot.worker.finish_run(change=0.3)
    world.comment(pull, "/paceline help", by="robot")
    bot.settle_by_polling()
    assert [(s["context"], s["state"]) for _, s in world.statuses] == [
        ("paceline/demo", "pending"),
        ("paceline/demo", "failure"),
    ]
    assert "Slower" in world.summary(pull)
    assert len(world.own_comments(pull, "Commands, for people")) == 1


@pytest.mark.parametrize(("sender", "queued"), [("maintainer", 1), ("stranger", 0)])
def test_the_checks_button_reruns_once(bot, world, sender, queued):
    bot.configure()
    pull = world.open(1)
    bot.measure()
    [button] = world.own_checks(pull.head)[-1]["actions"]
    check = {"head_sha": pull.head, "name": "paceline/demo", "app": {"id": APP_ID}}
    world.emit("check_run", "requested_action", sender, check_run=check, requested_action=button)
    click = world.outbox[0]
    bot.settle()
    assert Job.objects.filter(state="queued").count() == queued
    bot.measure()
    world.outbox.append(click)
    bot.settle()
    assert (bot.pending(), world.check(pull)) == ([], "success")


@pytest.mark.parametrize("twin", [{"draft": True}, {}])
def test_a_second_pull_request_for_a_commit_does_not_lift_its_gate(bot, world, twin):
    bot.configure('[gate]\nmode = "label"')
    pull = world.open(1)
    world.label(pull, "need-pass-speed-test")
    bot.measure(change=0.3)
    world.move_head(world.open(2, **twin), pull.head, "maintainer")
    bot.measure(change=0.3)
    assert world.check(pull) == "failure"


def test_new_credentials_take_the_summary_over(bot, world):
    bot.configure()
    pull = world.open(1)
    bot.settle()
    bot.connect(token="robot-token")
    bot.measure()
    assert "Unchanged" in world.summary(pull)
