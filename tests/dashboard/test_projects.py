import pytest
from django.core.management import call_command

from benchmarks.commands.dispatch import dispatch
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Run
from paceline.cli import COMMANDS
from tests.support import STAND_IN_SUITE, write_files

GOOD = 'name = "demo"\nrepository = "repo"\n[suites.own]\nfile = "own.py"\n'


@pytest.fixture
def paceline(db, capsys, monkeypatch):
    # The test database is migrated, and SQLite cannot migrate inside a test's transaction.
    monkeypatch.setattr("dashboard.commands.database.call_command", lambda *_, **__: None)
    return lambda *words: (
        dispatch("paceline", COMMANDS, list(map(str, words))),
        *capsys.readouterr(),
    )


@pytest.fixture
def apply(paceline, tmp_path):
    (tmp_path / "repo").mkdir()

    def run(text):
        write_files(tmp_path, {"demo.toml": text, "own.py": STAND_IN_SUITE})
        return paceline("project", "apply", tmp_path / "demo.toml")

    return run


def test_a_local_repository_must_exist(apply):
    status, _, error = apply(GOOD.replace('"repo"', '"rpeo"'))
    assert (status, Project.objects.count()) == (2, 0)
    assert "repository: there is nothing at" in error


def test_apply_creates_updates_and_repeats(apply, paceline):
    changed = "budget_minutes = 5\n" + GOOD
    words = [apply(text)[1].split()[2] for text in (GOOD, GOOD, changed)]
    assert words == ["created.", "unchanged.", "updated."]
    assert paceline("project", "show", "demo")[1] == changed


def test_a_bad_configuration_changes_nothing(apply):
    apply(GOOD)
    status, _, err = apply("budget = 5\n" + GOOD)
    assert status == 2
    assert "demo.toml: budget: unknown key; did you mean 'budget_minutes'?" in err
    assert Project.objects.get().configuration.text == GOOD


def test_the_admin_edits_with_the_same_checks(apply, admin_client, tmp_path):
    apply(GOOD)
    page = f"/admin/projects/project/{Project.objects.get().pk}/change/"

    def post(text):
        return admin_client.post(page, {"text": text, "seen": 1})

    assert "did you mean" in post("budget = 5\n" + GOOD).text
    assert "use Rename" in post(GOOD.replace("demo", "x")).text
    assert "not stored yet" in post(GOOD.replace("own.py", "/x")).text
    assert post("budget_minutes = 5\r\n" + GOOD).status_code == 302
    assert "Conflict" in post("poll_seconds = 5\n" + GOOD).text
    config = Project.objects.get().config
    assert (config.budget_minutes, config.repository) == (5, str(tmp_path / "repo"))


def test_the_admin_adds_a_project(admin_client):
    admin_client.post("/admin/projects/project/add/", {"text": 'name = "a"\nrepository = "/a"'})
    assert Project.objects.get().name == "a"


def test_the_admin_lists_cancels_and_reruns(run, worker, admin_client):
    for page in ("runs/run/", f"runs/run/{run.pk}/change/", "runs/worker/", "projects/project/"):
        assert admin_client.get(f"/admin/{page}").status_code == 200
    for action in ("cancel", "rerun"):
        admin_client.post("/admin/runs/run/", {"action": action, "_selected_action": [run.pk]})
    assert [each.state for each in run.pull_request.runs.order_by("pk")] == ["cancelled", "queued"]


def test_waiting_runs_follow_a_new_configuration(project, add_project):
    add_project(tables="[suites.dataloader]\n[pools.renamed]")
    waiting = Run.objects.filter(state="queued")
    assert [(run.pool, run.jobs.get().suite) for run in waiting] == [("renamed", "dataloader")] * 2


def test_a_token_can_be_replaced_and_revoked(paceline, worker):
    new = paceline("token", "create", "one")[1].strip()
    assert worker.hello().status_code == 401
    worker.token = new
    assert worker.hello().status_code == 200
    paceline("token", "revoke", "one")
    assert worker.hello().status_code == 401


def test_calibrate_queues_a_run_and_warns_of_a_missing_worker(project, paceline):
    assert paceline("calibrate", "other")[0] == 2
    status, _, err = paceline("calibrate", "--no-wait")
    assert (status, project.runs.filter(kind=Run.Kind.CALIBRATION).count()) == (0, 1)
    assert "no live worker" in err


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes detected" in capsys.readouterr().out
