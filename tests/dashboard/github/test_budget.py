"""The bot's use of GitHub's rate limit, and of its credentials."""

import pytest

from dashboard.forges.github.client import Client
from dashboard.forges.github.repository import Repo
from dashboard.forges.polling import poll
from dashboard.operations.backups.tables import dump_rows
from dashboard.storage.github.models import Connection
from dashboard.storage.projects.models import Refresh

MERGING = 'comment = "always"\ncheck = true\nmerge = true'
JOBS = [f"job {number}" for number in range(20)]


def test_looking_again_at_what_has_not_changed_costs_nothing(bot, github, world):
    bot.configure()
    for number in range(1, 6):
        world.open(number)
    bot.measure()
    bot.settle_by_polling()
    spent, asked = github.spent, len(github.requests)
    bot.settle_by_polling()
    assert (github.spent, len(github.requests) > asked) == (spent, True)


def test_a_page_that_is_added_after_a_full_one_is_seen(bot, github, world):
    github.page_size, pull = 100, world.open(1)
    bot.connect(token="robot-token")
    with Client(Connection.objects.get()) as client:
        for count in (100, 101):
            while len(pull.comments) < count:
                world.comment(pull, "More")
            assert len(Repo(client, world.name).comments(1)) == count


@pytest.mark.parametrize("labelled", [False, True])
def test_many_jobs_share_a_few_refreshes_and_the_last_merges_at_once(bot, github, world, labelled):
    bot.configure("[automerge]\napprovals = 0", MERGING)
    pull = world.open(1)
    world.workflow(pull.head, None)
    if labelled:
        world.label(pull)
    bot.measure()
    github.requests.clear()
    for conclusion in (None, "success"):
        for name in JOBS:
            world.job(pull.head, name, conclusion)
            bot.settle()
    assert github.requests == []
    assert bot.page(pull).count("badge passed") == len(JOBS)
    world.workflow(pull.head)
    bot.settle()
    assert bool(pull.merged) == labelled


def test_merges_and_comments_go_on_while_routine_work_waits_for_the_limit(bot, github, world):
    bot.configure("[automerge]\napprovals = 0", MERGING)
    idle, active = world.open(1), world.open(2)
    world.job(active.head, "build")
    bot.measure()
    github.hourly_limit, github.spent = 5000, 4500
    bot.poll()
    Refresh.mark_routine(bot.project.pk, str(idle.number))
    github.requests.clear()
    world.label(active)
    bot.deliver(*world.outbox.pop())
    bot.work()
    assert active.merged
    assert "GET /repos/acme/ember/pulls/1" not in github.requests
    assert 'paceline_github_requests_left{project="demo"} 4' in bot.client.get("/metrics").text
    github.spent = 0
    bot.poll()
    bot.work()
    assert "GET /repos/acme/ember/pulls/1" in github.requests


@pytest.mark.parametrize("events", [True, False])
def test_a_job_is_claimable_once_ci_has_built_both_commits(bot, world, events):
    bot.configure('[builds]\ncheck = "wheel"')
    pull, catch_up = world.open(1), bot.settle if events else bot.settle_by_polling
    for commit, conclusion in ((bot.project.tip, "success"), (pull.head, None)):
        world.job(commit, "wheel", conclusion)
        catch_up()
        assert bot.worker.claim() is None
    assert f"Waiting for CI to build head {pull.head[:10]}, until" in world.summary(pull)
    world.job(pull.head, "wheel")
    catch_up()
    assert bot.worker.claim().head == pull.head


def test_credentials_are_stored_encrypted_and_a_wrong_key_is_named(bot, github, world, settings):
    bot.configure()
    stored = b"".join(dump_rows(Connection)).decode()
    assert (github.secret in stored, "PRIVATE KEY" in stored) == (False, False)
    settings.PACELINE_CREDENTIALS_KEY = "another"
    world.open(1)
    assert bot.deliver(*world.outbox.pop()).status_code == 503
    bot.project.github.connection.links.update(installation_id=None)
    poll(bot.project)
    bot.project.refresh_from_db()
    assert "encrypted with another key" in bot.project.poll_error
    bot.connect()
    bot.poll()
