"""Webhooks, time-outs and rate limits."""

import json
import random
import time
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.db.models import Sum
from django.utils import timezone

from dashboard.storage.github.models import Connection, Event, PostedComment, RepositoryLink
from dashboard.storage.runs.models import Run
from tests.support import ROOT, seeds

SHARED_PAYLOADS = ROOT.parent / "shared/data/github-webhooks"
MERGING = 'comment = "always"\ncheck = true\nremove_label = true\nmerge = true'


def let_a_minute_pass(bot):
    PostedComment.objects.exclude(sent_at=None).update(
        sent_at=timezone.now() - timedelta(minutes=2)
    )
    bot.pass_time()


def test_a_delivery_is_verified_stored_once_and_answered_before_any_work(bot, github, world):
    bot.configure()
    world.open(1)
    delivery, kind, payload = world.outbox[0]
    github.requests.clear()
    form = urlencode({"payload": json.dumps(payload)}).encode()
    assert [bot.deliver(delivery, kind, form).status_code for _ in range(2)] == [202, 202]
    github.secret = "another"
    assert bot.deliver("other", kind, payload).status_code == 403
    assert bot.client.post("/github/webhook/", {}).status_code == 403
    assert (Event.objects.count(), github.requests) == (1, [])
    bot.work()
    assert bot.pending()


@pytest.mark.parametrize(
    "body",
    [
        b"", b"[]", b"\xff", b"[" * 100_000, b'{"repository": 3}',
        b'{"repository": {"id": 99, "full_name": "a\\u0000"}, "sha": "\\u0000\\ud800"}',
        b'{"repository": {"id": 99, "full_name": "a"}, "pull_request": {"number": 404}}',
        b'{"repository": {"id": 99999999999999999999999, "full_name": "a"}}',
    ],
    ids=range(8),
)  # fmt: skip
def test_a_senseless_payload_stops_nothing(bot, body):
    bot.configure()
    assert bot.deliver("one", "pull_request", body).status_code == 202
    bot.settle()
    assert not Event.objects.filter(handled=False).exists()


@pytest.mark.skipif(not SHARED_PAYLOADS.exists(), reason="the sample payloads are not at hand")
def test_every_real_payload_is_handled_or_ignored(bot, world, caplog):
    bot.configure()
    world.open(2)
    paths = sorted(SHARED_PAYLOADS.glob("*/*.json"))
    for number, path in enumerate(paths):
        payload = json.loads(path.read_text())
        payload = payload["payload"] if "wrapped" in path.name else payload
        if "repository" in payload:
            RepositoryLink.objects.update(repository_id=payload["repository"]["id"])
        assert bot.deliver(str(number), path.parent.name, payload).status_code == 202
        bot.settle()
    assert Event.objects.filter(handled=True).count() >= len(paths) > 60
    assert caplog.records == []
    assert bot.pending() == [world.pulls[2].head]


@pytest.mark.parametrize("arrives", ["at once", "late", "never"])
@pytest.mark.parametrize("which", ["summary", "removal"])
def test_a_comment_is_never_posted_twice_after_a_time_out(bot, github, world, which, arrives):
    bot.configure()
    pull, held = world.open(1), []
    if which == "removal":
        world.label(pull)
        bot.settle()
        world.job(pull.head, "lint", "failure")

    def lose_the_answer(carry_out):
        held.append(carry_out)
        if arrives == "at once":
            carry_out()

    github.once("POST .*/comments", lose_the_answer)
    bot.settle(errors=True)
    bot.pass_time()
    bot.settle(errors=True)
    if arrives == "late":
        held[0]()
    let_a_minute_pass(bot)
    bot.settle()
    assert len(world.own_comments(pull)) == (2 if which == "removal" else 1)


def test_a_real_time_out_ends_the_request(bot, github, world, monkeypatch):
    bot.configure()
    pull = world.open(1)
    bot.settle()
    monkeypatch.setattr("dashboard.forges.github.client.TIMEOUT_SECONDS", 0.2)
    github.once("GET .*/pulls/1", lambda _: time.sleep(0.5))
    bot.pass_time()
    bot.work()
    assert "ReadTimeout" in bot.page(pull)


def test_a_deleted_summary_comes_back(bot, world):
    bot.configure()
    pull = world.open(1)
    bot.settle()
    pull.comments.clear()
    bot.measure()
    assert "Unchanged" in world.summary(pull)


@pytest.mark.parametrize(
    ("status", "message", "headers", "seconds"),
    [
        (403, "secondary rate limit", {"Retry-After": "300"}, 300),
        (403, "API rate limit exceeded", {"X-RateLimit-Remaining": "0"}, 900),
        (429, "Slow down", {}, 60),
    ],
)
def test_a_rate_limit_pauses_every_request(bot, github, world, status, message, headers, seconds):
    bot.configure()
    pulls = [world.open(1), world.open(2)]
    headers = headers | {"X-RateLimit-Reset": str(int(time.time()) + 900)}
    github.refuse_once("POST .*/comments", status, message, headers)
    bot.settle(errors=True)
    assert github.requests[-1].startswith("POST")
    pause = Connection.objects.get().paused_until - timezone.now()
    assert pause.total_seconds() == pytest.approx(seconds, abs=30)
    Connection.objects.update(paused_until=timezone.now())
    bot.pass_time()
    bot.settle()
    assert [len(world.own_comments(pull)) for pull in pulls] == [1, 1]


def test_a_locked_thread_does_not_stop_the_check(bot, github, world):
    bot.configure()
    pull = world.open(1)
    for _ in range(3):
        github.refuse_once("POST .*/comments", 403, "Unable to comment because issue is locked.")
    bot.work()
    bot.poll()
    bot.work()
    assert world.check(pull) == "in_progress"
    assert "issue is locked" in bot.page(pull)


@pytest.mark.parametrize("seed", seeds(1))
def test_shuffled_repeated_and_dropped_events_end_in_the_right_state(bot, github, world, seed):
    draws, slow = random.Random(seed), {}
    github.page_size = 100
    bot.configure('[gate]\nmode = "required"\n[automerge]\nrequired_checks = ["build"]', MERGING)
    pull, in_flight, sent = world.open(1), [], []

    def build_of(head):
        runs = [
            run for run in world.check_runs if (run["head_sha"], run["name"]) == (head, "build")
        ]
        return runs[-1]["conclusion"] if runs else None

    def deserves_a_merge():
        approved = pull.reviews and pull.reviews[-1]["state"] == "APPROVED"
        green = slow.get(pull.head) is False and build_of(pull.head) == "success"
        return bool(green and approved and pull.labels and pull.state == "open" and not pull.draft)

    def on_merge(merged):
        assert deserves_a_merge()

    def measure(is_slow=None):
        for head in bot.pending():
            slow.setdefault(head, draws.random() < 0.3 if is_slow is None else is_slow)
            bot.worker.finish_run(change=0.3 * slow[head])

    github.on_merge = on_merge
    actions = [
        lambda: world.push(pull, force=draws.random() < 0.5),
        lambda: world.change(pull, "edited", draft=draws.random() < 0.3),
        lambda: world.change(pull, "closed", state=draws.choice(["closed", "open", "open"])),
        lambda: world.review(pull, draws.choice(["APPROVED"] * 3 + ["CHANGES_REQUESTED"])),
        lambda: github.once(
            draws.choice(["POST", "PATCH", "DELETE", "PUT"]), lambda act: act() and None
        ),
        *[
            lambda: world.job(
                pull.head, "build", draws.choice(["success", "success", "failure", None])
            )
        ]
        * 2,
        *[lambda: pull.labels or world.label(pull), measure] * 2,
    ]
    for _ in range(30):
        if not pull.merged:
            draws.choice(actions)()
        in_flight += [event for event in world.outbox if draws.random() > 0.25]
        in_flight += draws.sample(sent, min(len(sent), draws.randrange(2)))
        world.outbox.clear()
        draws.shuffle(in_flight)
        for _ in range(draws.randrange(len(in_flight) + 1)):
            sent.append(in_flight.pop())
            bot.deliver(*sent[-1])
        bot.work()

    github.forget_tricks()
    if not pull.merged:
        world.change(pull, "reopened", state="open", draft=False)
        let_a_minute_pass(bot)
        bot.settle_by_polling()
        measure()
        bot.settle_by_polling()
        assert world.check(pull) == ("failure" if slow[pull.head] else "success")
        assert not deserves_a_merge()
    let_a_minute_pass(bot)
    bot.settle_by_polling()
    assert f"`{pull.head[:10]}` against" in world.summary(pull)
    assert bot.state(pull).startswith("merged") == bool(pull.merged)
    assert (
        len(world.own_comments(pull, "CI failed"))
        == bot.project.pull_requests.get().removals.aggregate(all=Sum("count", default=0))["all"]
    )
    assert not Run.objects.filter(state__in=["queued", "running"]).exists()

    if not pull.merged:
        world.push(pull)
        world.review(pull)
        world.job(pull.head, "build")
        bot.settle_by_polling()
        measure(is_slow=False)
        world.label(pull)
        bot.settle_by_polling()
    assert pull.merged == pull.head
