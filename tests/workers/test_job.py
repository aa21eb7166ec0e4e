"""The worker's real client and job against the real server, with a stand-in framework."""

import threading

import pytest
from django.utils import timezone

from benchmarks.messages import Hello
from dashboard.forges.polling import poll
from dashboard.services.configuration import apply_project
from dashboard.services.queue.scheduling import cancel
from dashboard.services.results.standing import run_outcomes
from dashboard.storage.results.models import StoredLaunch
from dashboard.storage.runs.models import Job, Run, Worker
from tests.support import CPU, project_file, stand_in, wait_for
from tests.workers.support import do_job, station_for
from workers.client import Server, ServerRefused, Unreachable

COPY = "cp -r torch $PACELINE_OUTPUT"
PACKAGE = "torch/__init__.py"
SLOW = stand_in("def work(case): time.sleep(0.008)")


@pytest.fixture
def server(live_server, short_turns, monkeypatch, settings, tmp_path):
    settings.PACELINE_HOME = tmp_path
    monkeypatch.setenv("PACELINE_UNSANDBOXED_FORKS", "1")
    return Server(live_server.url, Worker.issue_token("one", "default"))


@pytest.fixture
def propose(server, repo):
    def queue(code, tables=""):
        repo.commit("First", {PACKAGE: stand_in()})
        repo.propose("refs/pull/1/head", "Change", {PACKAGE: code})
        poll(apply_project(project_file(f'{tables}\n[suites.own]\nfile = "own.py"', repo.path))[0])
        return Run.objects.get(kind=Run.Kind.PULL_REQUEST)

    return queue


def claim(server):
    Job.objects.update(not_before=timezone.now())
    return server.claim(Hello(testbed=CPU)).model_copy(update={"lease_seconds": 1.2})


def work(server, run, context=None):
    do_job(claim(server), context or station_for(server))
    run.refresh_from_db()


def test_a_job_waits_for_cis_build_and_then_measures_it(server, propose, tmp_path):
    ready = tmp_path / "ready"
    command = f"test -e {ready} || {{ echo no wheel yet; exit 75; }}; {COPY}"
    run = propose(SLOW, f'[subject]\nbuild = "{command}"')
    work(server, run)
    assert (
        run.jobs.get().activity == f"waiting for the build of head {run.head[:10]} (no wheel yet)"
    )
    ready.touch()
    work(server, run)
    assert run.verdict == "slower"
    assert {launch.worker.name for launch in StoredLaunch.objects.all()} == {"one"}


def test_a_build_gets_one_more_try(server, propose, tmp_path):
    command = f"echo >> {tmp_path}/$PACELINE_COMMIT; grep work torch/*.py; {COPY}"
    run = propose("FAULT", f'[subject]\nbuild = "{command}"')
    work(server, run)
    assert run_outcomes(run)[0].reason == "head did not build: the command exited with status 1"
    assert (tmp_path / run.head).read_text() == "\n\n"


def test_a_missing_reference_stops_nothing(server, propose):
    run = propose(SLOW, '[reference]\nname = "Other"\npython = "/no/python"')
    work(server, run)
    assert run.verdict == "slower"
    assert "/no/python was not found" in run_outcomes(run)[0].notes[0]


def test_a_missing_interpreter_ends_not_measured(server, propose):
    run = propose(SLOW, '[subject]\npython = "/no/python"')
    for _ in range(3):
        work(server, run)
    assert run.verdict == "not measured"
    assert "/no/python was not found" in run.jobs.get().activity


def test_a_worker_that_quits_hands_its_job_back(server, propose):
    run, context = propose(stand_in("time.sleep(600)")), station_for(server)
    context.quitting.set()
    work(server, run, context)
    job = run.jobs.get()
    assert (job.state, job.failed_attempts) == ("queued", 0)


def test_a_cancelled_job_stops_in_the_middle_of_a_step(server, propose, tmp_path):
    run = propose(stand_in(f"def work(case): open('{tmp_path}/started', 'w'); time.sleep(600)"))
    worker = threading.Thread(target=do_job, args=(claim(server), station_for(server)))
    worker.start()
    wait_for((tmp_path / "started").exists)
    cancel([run], "a test asked")
    worker.join(120)
    assert not worker.is_alive()


def test_results_outlast_an_outage_of_the_server(server, propose, monkeypatch):
    def down(job, report):
        raise Unreachable("down")

    run, context = propose(SLOW), station_for(server)
    with monkeypatch.context() as outage:
        outage.setattr(server, "report", down)
        work(server, run, context)
        with pytest.raises(Unreachable):
            context.spool.deliver(server)
    assert not StoredLaunch.objects.exists()
    context.spool.deliver(server)
    run.refresh_from_db()
    assert run.verdict == "slower"


def test_an_unknown_token_is_explained(live_server):
    with pytest.raises(ServerRefused, match="does not know this worker's token"):
        Server(live_server.url, "wrong").hello(Hello(testbed=CPU))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (
            '$PACELINE_PYTHON -c "import torch; print(torch.note)" > $PACELINE_OUTPUT/index.html',
            "API docs preview",
        ),
        ("echo the last words; exit 3", "the last words"),
        ('ln -s README "$PACELINE_OUTPUT/index.html"', "is a link"),
    ],
)
def test_a_docs_job_builds_a_preview_or_says_why_not(server, propose, client, command, shown):
    run = propose(stand_in("note = 'new'"), f"[docs]\ncommand = '''cd ..; {command} '''")
    work(server, run)
    assert Run.objects.get(kind=Run.Kind.DOCS).state == "done"
    assert shown in client.get("/projects/demo/pulls/1/").text
    preview = client.get("/docs/git/demo/pr/1/")
    assert preview.text == "new\n" if "preview" in shown else preview.status_code == 404
