import html
import os
import re
from collections import defaultdict

import pytest
from django.core.cache import cache
from django.db import connection, transaction
from django.http import HttpResponse
from django.test import Client

from benchmarks.formats.detect import read_results
from benchmarks.messages import REVISION, Hello, MeasureRequest, Report
from benchmarks.records.evidence import Evidence
from dashboard.forges.polling import poll
from dashboard.services.alerts.checking import check_project
from dashboard.services.configuration import apply_project
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.runs.models import Run, Worker
from tests.support import CPU, project_file, require, results_csv, synthetic_launches

TWO_SUITES = """
[subject]
name = "Ember"
[reference]
[suites.resnet50]
batch_sizes = [2]
[suites.ddp]
batch_sizes = [2]
"""


class ScriptedWorker:
    """Speaks the real protocol, and reports synthetic samples."""

    def __init__(self, client, name="one", pool="default", testbed=CPU):
        self.client, self.testbed, self.takes_forks = client, testbed, True
        self.revision = REVISION
        self.token = Worker.issue_token(name, pool)

    def post(self, path, message):
        body = message if isinstance(message, str) else message.model_dump_json()
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.client.post(f"/worker/v1/{path}", body, "application/json", headers=headers)

    def hello(self):
        return self.post(
            "hello",
            Hello(testbed=self.testbed, takes_forks=self.takes_forks, revision=self.revision),
        )

    def claim(self):
        answer = self.post(
            "claim",
            Hello(testbed=self.testbed, takes_forks=self.takes_forks, revision=self.revision),
        )
        return MeasureRequest.model_validate_json(answer.content) if answer.content else None

    def report(self, order, state="running", segment="one", **fields):
        report = Report(lease=order.lease, state=state, segment=segment, **fields)
        return self.post(f"jobs/{order.job}/report", report)

    def evidence(self, order, count=8, change=0.0, failures=(), **options):
        options.setdefault("reference", 0.15 if order.reference else None)
        return {
            case.id: Evidence(
                launches=synthetic_launches(
                    count, case=case.id, change=change + case.planted, **options
                ),
                failures=list(failures),
            )
            for case in order.plan.cases
        }

    def finish(self, order, spent=60, segment="one", **options):
        evidence = self.evidence(order, **options)
        answer = self.report(order, "done", segment, evidence=evidence, spent_seconds=spent)
        assert answer.status_code == 200

    def finish_run(self, **options):
        order = self.claim()
        run = Run.objects.get(jobs=order.job)
        self.finish(order, **options)
        while Run.objects.get(pk=run.pk).unfinished:
            self.finish(self.claim(), **options)
        return Run.objects.get(pk=run.pk)


@pytest.fixture
def worker_named(client, db):
    return lambda *args, **kwargs: ScriptedWorker(client, *args, **kwargs)


@pytest.fixture
def worker(worker_named):
    return worker_named()


@pytest.fixture
def add_project(db, repo, settings, tmp_path):
    settings.PACELINE_HOME = tmp_path
    repo.commit("First")
    repo.commit("Second")

    def add(top="", tables=TWO_SUITES):
        project = apply_project(project_file(f"{top}\n{tables}", repo.path))[0]
        poll(project)
        project.refresh_from_db()
        return project

    return add


@pytest.fixture
def project(add_project, repo):
    """With one pull request, whose run is first in the queue."""
    repo.propose("refs/pull/7/head", "Fuse the optimizer")
    return add_project()


@pytest.fixture
def commit_hooks(monkeypatch):
    """The test's own transaction never commits, so what waits for that runs at once."""
    monkeypatch.setattr(transaction, "on_commit", lambda action, **_: action())
    monkeypatch.setattr("dashboard.services.broker.app.send_task", lambda *_, **__: None)


class History:
    """A project with a long default branch, whose synthetic results are uploaded."""

    def __init__(self, project, shas):
        self.project, self.shas = project, shas

    def upload(self, rows, **origin):
        return store_upload(self.project, read_results(results_csv(rows)), Origin("ci", **origin))[
            0
        ]

    def add(self, values, start=0, **columns):
        pairs = zip(self.shas[start:], values, strict=False)
        return self.upload([{"commit": sha, "value": value, **columns} for sha, value in pairs])

    def alerts(self):
        check_project(self.project)
        return list(self.project.alerts.order_by("pk"))


@pytest.fixture
def history(add_project, repo):
    shas = repo.commit_many(300)
    return History(add_project("uploads_only = true"), shas)


@pytest.fixture
def member(django_user_model, db):
    def signed_in(project, role, name=None, **fields):
        user = django_user_model.objects.create_user(name or f"user{role}", **fields)
        if role:
            project.members.create(user=user, role=role)
        (client := Client()).force_login(user)
        return client

    return signed_in


@pytest.fixture(autouse=True)
def _pages_without_indentation(monkeypatch):
    """So that `"two words" in answer.text` does not depend on where a template breaks its lines."""

    def text(answer):
        content = answer.content.decode()
        is_page = answer.get("Content-Type", "").startswith("text/html")
        return re.sub(r"\s*\n +", " ", content) if is_page else content

    monkeypatch.setattr(HttpResponse, "text", property(text))


@pytest.fixture(autouse=True)
def _fresh_rate_limits():
    cache.clear()


@pytest.fixture(autouse=True, scope="session")
def _wanted_database():
    if os.environ.get("PACELINE_TEST_DATABASE") == "postgresql":
        require(connection.vendor == "postgresql", "PostgreSQL")


@pytest.fixture
def run(project):
    return project.runs.get(kind=Run.Kind.PULL_REQUEST)


def hidden_fields(client, path, action):
    """What a browser would send back with a page's form, besides what is typed."""
    page = client.get(path).text
    (form,) = re.findall(rf"<form[^>]*{action}.*?</form>", page, re.DOTALL)
    fields = defaultdict(list)
    for name, value in re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', form):
        fields[name].append(html.unescape(value))
    return dict(fields)
