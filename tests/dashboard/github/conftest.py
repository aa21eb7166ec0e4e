import hashlib
import hmac
import json
import textwrap
from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from dashboard.forges.github.connecting import connect
from dashboard.forges.github.events import handle_events
from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.services.configuration import apply_project
from dashboard.services.queue.scheduling import cancel
from dashboard.storage.github.models import Connection
from dashboard.storage.projects.models import Refresh
from dashboard.storage.runs.models import UNFINISHED, Run
from tests.fake_github.server import FakeGitHub
from tests.fake_github.world import APP_ID
from tests.support import project_file

SUITES = "[reference]\n[subject]\nname = 'Ember'\n[suites.resnet50]\nbatch_sizes = [2]\n"
SPEAKING = 'comment = "always"\ncheck = true\nremove_label = true'


class Bot:
    """Paceline's server, with its scheduler's tasks called by hand."""

    def __init__(self, github, client, worker):
        self.github, self.world, self.client, self.worker = github, github.world, client, worker

    def connect(self, **credentials):
        credentials = credentials or {"app_id": APP_ID, "private_key": self.github.private_key}
        connect(
            Connection(api_url=self.github.url, webhook_secret=self.github.secret, **credentials)
        )

    def configure(self, tables="", switches=SPEAKING, top=""):
        github = f'[github]\nrepository = "acme/ember"\napi_url = "{self.github.url}"\n{switches}'
        text = f"{top}\n{SUITES}\n{github}\n{textwrap.dedent(tables)}"
        self.project = apply_project(project_file(text, self.world.repo.path))[0]
        self.poll()

    def poll(self):
        poll(self.project)
        self.project.refresh_from_db()
        assert self.project.poll_error == ""
        cancel(Run.objects.filter(kind=Run.Kind.BRANCH), "these tests are about pull requests")

    def deliver(self, delivery, kind, payload):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        signature = hmac.new(self.github.secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "X-Hub-Signature-256": f"sha256={signature}",
            "X-GitHub-Delivery": delivery,
            "X-GitHub-Event": kind,
        }
        return self.client.post("/github/webhook/", body, "application/json", headers=headers)

    def work(self):
        handle_events()
        refresh_due(self.project)

    def settle(self, *, errors=False):
        """Deliver every event and do every due refresh, until nothing more happens."""
        for _ in range(20):
            while self.world.outbox:
                assert self.deliver(*self.world.outbox.pop(0)).status_code == 202
            self.work()
            due = Q(due_at__lte=timezone.now()) | Q(routine_at__lte=timezone.now())
            if not self.world.outbox and not Refresh.objects.filter(due):
                assert errors or [each.error for each in Refresh.objects.exclude(error="")] == []
                return
        raise AssertionError("it never comes to rest")

    def settle_by_polling(self):
        for _ in range(3):
            self.world.outbox.clear()
            self.poll()
            self.pass_time()
            self.work()

    def pass_time(self):
        past = timezone.now() - timedelta(seconds=1)
        Refresh.objects.exclude(due_at=None).update(due_at=past)
        Refresh.objects.exclude(routine_at=None).update(routine_at=past)

    def measure(self, **options):
        self.settle()
        while self.pending():
            self.worker.finish_run(**options)
        self.settle()

    def pending(self):
        return list(Run.objects.filter(state__in=UNFINISHED).values_list("head", flat=True))

    def say(self, pull, text, by="maintainer"):
        """Returns the bot's replies."""
        self.settle()
        before = len(self.world.own_comments(pull, " reply to "))
        self.world.comment(pull, text, by)
        self.settle()
        return " ".join(self.world.own_comments(pull, " reply to ")[before:])

    def state(self, pull):
        standing = self.project.pull_requests.get(key=pull.number).merge_state
        return f"{standing.state}: {'; '.join(each['text'] for each in standing.reasons)}"

    def page(self, pull):
        return self.client.get(f"/projects/demo/pulls/{pull.number}/").text


@pytest.fixture
def github(repo):
    repo.commit("First", {"README.md": "Ember\n"})
    fake = FakeGitHub(repo)
    yield fake
    fake.close()
    assert not fake.violations, fake.violations[0]


@pytest.fixture
def world(github):
    return github.world


@pytest.fixture
def bot(github, client, worker, settings, tmp_path, commit_hooks):
    settings.PACELINE_HOME = tmp_path
    started = Bot(github, client, worker)
    started.connect()
    return started
