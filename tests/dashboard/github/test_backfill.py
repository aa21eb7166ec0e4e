import re
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from benchmarks.commands.dispatch import dispatch
from dashboard.forges.github import backfill
from dashboard.services.alerts.checking import check_project
from dashboard.storage.alerts.models import ChangePoint
from dashboard.storage.results.models import Point
from paceline.cli import COMMANDS
from tests.support import ROOT

BOT = "github-actions[bot]"
THREADS = ROOT.parent / "shared" / "data" / "speed-stats"


def folded(stats):
    return f"<details>\n<summary>Speed stats:</summary>\n\n```\n{stats}\n```\n\n</details>"


def stats(milliseconds, gpu="Test GPU"):
    total = f"{100 * milliseconds:.1f}ms / 100, input_shape=[16, 3, 224, 224]"
    line = f"Ember resnet50 time: {milliseconds:.1f}ms (= {total})"
    return folded(f"GPU Name: {gpu} \n\n❌ {line}")


@pytest.fixture
def command(bot, monkeypatch, capsys):
    monkeypatch.setattr("dashboard.commands.backfill.migrate", lambda: None)
    monkeypatch.setattr("dashboard.commands.backfill._PAUSES", (0,))
    monkeypatch.setattr(backfill, "_STRETCH", 2)
    bot.configure()

    def run(*arguments):
        status = dispatch("paceline", COMMANDS, ["backfill", *arguments])
        return status, "".join(capsys.readouterr())

    return run


def merge(world, number, *comments):
    pull = world.open(number)
    for place, text in enumerate(comments):
        world.comment(
            pull, text, BOT, at=f"{2020 + number % 5}-01-01T00:{number % 60:02}:{place:02}Z"
        )
    world.squash(pull)
    return pull


@pytest.mark.skipif(not THREADS.exists(), reason="the sample threads are not here")
def test_the_sample_threads_chart_as_two_gpus(bot, world, command, client):
    for number in (8166, 10563, 10564):
        texts = [
            each.strip()
            for each in (THREADS / f"pr-{number}.txt").read_text().split("[github-actions]")[1:]
        ]
        merge(
            world,
            number,
            *(folded(text[12:]) if text.startswith("Speed") else text for text in texts),
        )
    assert command()[0] == 0
    page = client.get("/projects/demo/history/?case=resnet50/16x3x224x224").text
    assert re.findall(r"<small> ?(NVIDIA[^·]*) ·", page) == [
        "NVIDIA GeForce GTX 1080",
        "NVIDIA GeForce RTX 3080 Ti",
    ]
    points = Point.objects.filter(series__case="resnet50/16x3x224x224", series__framework="OneFlow")
    assert [each.value for each in points.order_by("commit__position")] == pytest.approx(
        [0.128993, 0.043761, 0.043685]
    )
    assert Point.objects.filter(imported=True).count() == 3 * 26
    page = client.get("/projects/demo/pulls/10564/").text
    assert (
        "cuda-module failed" in page and "cuda-misc failed" in page and "/oneflow/pr/10564/" in page
    )


def test_the_last_result_of_each_gpu_stands_at_the_merge_and_nothing_else_does(bot, world, command):
    pull = merge(world, 1, stats(40), stats(90, "Old GPU"), stats(44), folded(""))
    world.comment(pull, stats(1), "stranger")
    world.comment(world.open(2), stats(70), BOT)
    assert "4 speed stats" in command()[1]
    points = [
        (p.commit.sha, str(p.series.testbed), p.value) for p in Point.objects.order_by("value")
    ]
    assert points == [(pull.merge_commit, "Test GPU", 0.044), (pull.merge_commit, "Old GPU", 0.09)]
    assert "0 speed stats" in command("--restart")[1]
    assert (bot.project.uploads.count(), bot.github.writes) == (4, [])


def test_it_waits_out_a_rate_limit_and_goes_on_after_an_outage(bot, world, command, monkeypatch):
    for number in (1, 2, 3):
        merge(world, number, stats(40), stats(41))
    slept = []

    def sleep(seconds):
        slept.append(seconds)
        monkeypatch.setattr("dashboard.forges.github.client.timezone.now", lambda: later)

    later = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr("dashboard.commands.backfill.time", SimpleNamespace(sleep=sleep))
    bot.github.refuse_once("GET .*/pulls/2", 403, "rate limit", {"retry-after": "30"})
    for _ in range(2):
        bot.github.refuse_once("GET .*/pulls/3", 502)
    status, message = command()
    assert (status, Point.objects.count()) == (1, 2)
    assert "Start it again" in message and 25 < max(slept) < 35
    bot.github.requests.clear()
    assert (command()[0], Point.objects.count()) == (0, 3)
    assert not [each for each in bot.github.requests if each.endswith("/pulls/1")]


def test_steps_in_imported_history_are_drawn_and_raise_no_alert(bot, world, command):
    for number in range(1, 17):
        merge(world, number, stats(40 if number < 10 else 50))
    command()
    check_project(bot.project)
    assert (ChangePoint.objects.get().cause, bot.project.alerts.count()) == ("imported", 0)


def test_it_queues_real_runs_of_past_commits_once(bot, world, command):
    shas = world.repo.commit_many(9)
    bot.poll()
    assert "Queued 3 runs" in command("--measure", "3", "--every", "2")[1]
    queued = bot.project.runs.filter(state="queued").order_by("pk")
    assert [(run.head, run.base) for run in queued] == [(shas[n], shas[n - 2]) for n in (8, 6, 4)]
    assert "Queued 0 runs" in command("--measure", "3", "--every", "2")[1]
