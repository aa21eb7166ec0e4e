import pytest

from benchmarks.evidence import Evidence
from benchmarks.messages import Hello, Order, Report
from dashboard.forges.polling import poll
from dashboard.projects.applying import apply_project
from dashboard.runs.models import Run, Worker
from tests.support import CPU, project_file, synthetic_launches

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
        self.client, self.testbed = client, testbed
        self.token = Worker.issue_token(name, pool)

    def post(self, path, message):
        body = message if isinstance(message, str) else message.model_dump_json()
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.client.post(f"/worker/v1/{path}", body, "application/json", headers=headers)

    def hello(self):
        return self.post("hello", Hello(testbed=self.testbed))

    def claim(self):
        answer = self.post("claim", Hello(testbed=self.testbed))
        return Order.model_validate_json(answer.content) if answer.content else None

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
def run(project):
    return project.runs.get(kind=Run.Kind.PULL_REQUEST)
