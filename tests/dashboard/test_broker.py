"""The messages that the server sends, and what it does when it cannot."""

import threading

import pytest

from dashboard.services import broker
from dashboard.services.queue.sweeper import sweep

QUEUE = "paceline.pool.default"


class Line:
    """Stands in for the connection to the broker."""

    def __init__(self):
        self.tried, self.is_up, self.thawed = [], True, threading.Event()
        self.thawed.set()

    def send_task(self, *_, queue=None, **__):
        self.thawed.wait(60)
        self.tried.append(queue)
        if not self.is_up:
            raise TimeoutError("no answer")

    def settled(self):
        return broker._sender.submit(lambda: self.tried).result()


@pytest.fixture
def line(project, worker, commit_hooks, monkeypatch):
    line = Line()
    line.settled()  # what earlier tests left to send
    monkeypatch.setattr(broker.app, "send_task", line.send_task)
    worker.hello()
    return line


def test_the_sweeper_wakes_a_pool_whose_message_was_lost(line):
    sweep()
    assert line.settled() == [QUEUE]


def test_a_job_that_is_handed_back_wakes_its_pool(line, worker):
    worker.report(worker.claim(), "released")
    assert line.settled() == [QUEUE]


def test_a_frozen_broker_holds_up_no_caller_and_builds_no_backlog(line, caplog):
    line.is_up = False
    line.thawed.clear()
    for _ in range(5):
        broker.wake("default")
    assert line.tried == []
    line.thawed.set()
    assert line.settled() == [QUEUE]
    assert caplog.text.count("no answer") == 1
    line.is_up = True
    broker.wake("default")
    assert line.settled() == [QUEUE, QUEUE]
