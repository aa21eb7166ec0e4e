import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message
from django.utils import timezone

from benchmarks.records.evidence import Failure, Side
from dashboard.forges.polling import poll
from dashboard.storage.alerts.models import Notice
from dashboard.storage.runs.models import Job
from dashboard.tasks import notify
from tests.support import synthetic_values
from tools.throwaway import free_port


@pytest.fixture
def chat(settings):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.statuses.pop() if server.statuses else 200
            server.texts += [body["text"]] if status == 200 else []
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.texts, server.statuses = [], []
        url = f"http://127.0.0.1:{server.server_port}/hook"
        settings.PACELINE_NOTIFY = {
            "WEBHOOK_DEMO": url,
            "EMAIL": "a@paceline.invalid, b@paceline.invalid",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def told(chat):
    notify()
    notify()
    return chat.texts


def test_an_alert_goes_out_once_on_each_channel_as_plain_text(history, chat, mailoutbox):
    history.add(synthetic_values((30, 1), (20, 1.1)), name="<!channel> & co")
    (alert,) = history.alerts()
    history.add(synthetic_values((20, 1.12)), 50, name="<!channel> & co")
    history.alerts()
    (text,) = told(chat)
    assert text.startswith("demo: &lt;!channel&gt; &amp; co: ")
    assert text.endswith(alert.get_absolute_url())
    assert [len(mail.to) for mail in mailoutbox] == [2]


def test_a_refused_message_is_sent_again_later(history, chat, mailoutbox):
    chat.statuses = [503]
    history.add(synthetic_values((30, 1), (20, 1.1)))
    history.alerts()
    assert told(chat) == []
    Notice.objects.exclude(due_at=None).update(due_at=timezone.now())
    assert (len(told(chat)), len(mailoutbox)) == (1, 1)


def test_steps_in_an_old_history_are_listed_and_are_no_news(history, chat):
    history.project.commits.update(committed_at=timezone.now() - timedelta(days=400))
    history.add(synthetic_values((30, 1), (20, 1.1)))
    assert (len(history.alerts()), told(chat)) == (1, [])


def test_a_broken_branch_is_told_once_a_breakage(add_project, repo, worker, chat):
    project = add_project()
    worker.finish_run()
    for sides, count in [
        (["head"], 1),
        (["head", "base"], 1),
        (["base"], 1),
        ([], 1),
        (["head"], 2),
    ]:
        repo.commit("Next")
        poll(project)
        worker.finish_run(
            failures=[Failure(side=Side(s), kind="crash", message="no") for s in sides]
        )
        assert len(told(chat)) == count
    assert "main is broken at" in chat.texts[0]


def test_a_dead_pool_is_told_once(project, chat):
    assert told(chat) == []
    Job.objects.update(not_before=timezone.now() - timedelta(minutes=20))
    (text,) = told(chat)
    assert "Pool default has work, and no live worker" in text


@pytest.mark.parametrize(("points", "count"), [(20, 1), (300, 0)])
def test_results_are_stale_only_when_the_branch_has_moved_on(history, chat, points, count):
    history.add(synthetic_values((points, 1)))
    assert told(chat) == []
    history.project.series.update(changed_at=timezone.now() - timedelta(days=5))
    history.project.commits.update(committed_at=timezone.now() - timedelta(days=4))
    assert len(told(chat)) == count


def test_mail_reaches_a_real_server_once_it_is_up(history, settings):
    class Inbox(Message):
        def handle_message(self, message):
            received.append(message)

    received, server = (
        [],
        Controller(Inbox(), "127.0.0.1", free_port(), server_hostname="localhost"),
    )
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname, server.port
    settings.PACELINE_NOTIFY = {"EMAIL": "a@paceline.invalid, b@paceline.invalid"}
    history.add(synthetic_values((30, 1), (20, 1.1)))
    (alert,) = history.alerts()
    notify()
    assert "the mail was not taken" in Notice.objects.get().error
    server.start()
    try:
        Notice.objects.update(due_at=timezone.now())
        notify()
        notify()
    finally:
        server.stop()
    (mail,) = received
    assert mail["X-RcptTo"] == "a@paceline.invalid, b@paceline.invalid"
    assert (
        mail["Subject"].startswith("[demo] conv: ")
        and alert.get_absolute_url() in mail.get_payload()
    )
