"""No form overwrites what it has not seen, and a project can be renamed, archived and deleted."""

import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from benchmarks.commands.dispatch import dispatch
from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.services.git.mirror import mirror_path
from dashboard.storage.projects.models import Action, ApiToken, Configuration, Project, Role
from dashboard.tasks import due_project_tasks
from dashboard.web.forms import SAMPLE
from paceline.cli import COMMANDS
from tests.dashboard.conftest import hidden_fields
from tests.support import STAND_IN_SUITE

SETTINGS = "/projects/demo/settings/"


@pytest.fixture
def command(monkeypatch, capsys):
    for module in ("project", "token"):
        monkeypatch.setattr(f"dashboard.commands.{module}.migrate", lambda: None)
    return lambda line: (dispatch("paceline", COMMANDS, line.split()), "".join(capsys.readouterr()))


def test_the_second_of_two_edits_is_a_conflict_with_the_difference(project, admin_client):
    text, form = project.configuration.text, hidden_fields(admin_client, SETTINGS, "multipart")
    admin_client.post(SETTINGS, form | {"text": "private = true\n" + text})
    edited = text.replace("\n[subject]", "poll_seconds = 5\n[subject]")
    page = admin_client.post(SETTINGS, form | {"text": edited}).content.decode()
    assert '<span class="added">+private = true</span>' in page
    assert (Project.objects.get().config.poll_seconds, Project.objects.get().is_private) == (
        60,
        True,
    )
    offered = html.unescape(re.search(r"<textarea[^>]*>\n(.*?)</textarea>", page, re.DOTALL)[1])
    admin_client.post(
        SETTINGS, {"text": offered, "seen": re.search(r'name="seen" value="(\d)"', page)[1]}
    )
    assert (Project.objects.get().config.poll_seconds, Project.objects.get().is_private) == (
        5,
        True,
    )
    assert [each.text.partition(": ")[2] for each in Action.objects.order_by("pk")] == [
        "private false → true",
        "poll_seconds 60 → 5",
    ]


def test_an_earlier_version_comes_back_unless_a_newer_one_went_unseen(
    project, add_project, admin_client, command
):
    add_project("private = true")
    page = f"{SETTINGS}versions/1/"
    assert "-private = true" in admin_client.get(page).text
    form = hidden_fields(admin_client, page, "revert/")
    add_project("private = true\npoll_seconds = 5")
    assert "meanwhile, version 3" in admin_client.post(page + "revert/", form, follow=True).text
    admin_client.post(page + "revert/", hidden_fields(admin_client, page, "revert/"))
    assert not Project.objects.get().is_private
    assert "+poll_seconds = 5" in command("project history demo")[1]
    assert command("project revert demo 2")[0] == 0
    assert command("project show demo") == command("project show demo --version 2")


def test_an_alerts_form_saves_only_what_was_edited_in_it(history, admin_client):
    history.add([1] * 20 + [1.1] * 20)
    (alert,) = history.alerts()
    page, alerts = alert.get_absolute_url(), history.project.alerts
    form = hidden_fields(admin_client, page, "triage/") | {
        "status": "open",
        "owner": "",
        "note": "",
    }
    many = hidden_fields(admin_client, "/projects/demo/alerts/", "triage/") | {"alert": alert.pk}
    alerts.update(status="fixed", note="Two\r\nlines")
    admin_client.post(page + "triage/", form | {"owner": "ana"})
    refused = admin_client.post(page + "triage/", form | {"note": "Mine"}, follow=True).text
    assert ("its note is now “Two" in refused, "Yours was: note “Mine”" in refused) == (True, True)
    admin_client.post("/projects/demo/alerts/triage/", many | {"status": "invalid"})
    assert alerts.values_list("status", "owner", "note").get() == ("fixed", "ana", "Two\r\nlines")
    form = hidden_fields(admin_client, page, "triage/") | {"status": "fixed", "owner": "ana"}
    admin_client.post(page + "triage/", form | {"note": "Three"})
    assert alerts.get().note == "Three"


def test_a_role_changes_only_from_the_one_that_was_shown(project, member, admin_client):
    member(project, None, "ana")
    form = hidden_fields(admin_client, SETTINGS, "role/") | {"name": "ana"}

    def post(role):
        return admin_client.post(SETTINGS + "role/", form | {"role": role}, follow=True).text

    assert "ana is no member, so nothing was changed" in post("")
    assert not Action.objects.exists()
    post(Role.ADMIN)
    assert "meanwhile, ana became admin" in post(Role.VIEWER)


def test_a_token_is_shown_once_and_its_name_is_its_projects_own(project, admin_client, command):
    other = Project.objects.create(name="other", configuration=project.configuration)
    ApiToken.issue("ci", other, ["read"])
    answer = admin_client.post(SETTINGS + "token/", {"name": "ci", "scopes": "read"})
    assert [("pa_" in admin_client.get(answer.url).text) for _ in range(2)] == [True, False]
    assert "add --project" in command("token revoke ci")[1]
    command("token revoke ci --project demo")
    assert ApiToken.objects.get().project == other


def test_a_renamed_project_keeps_its_data_addresses_and_tokens(
    project, run, admin_client, repo, command
):
    headers = {"Authorization": f"Bearer {ApiToken.issue('ci', project, ['run'])}"}
    assert "up to 50" in admin_client.post(SETTINGS + "rename/", {"name": 'a"b'}, follow=True).text
    admin_client.post(SETTINGS + "rename/", {"name": "ember"})
    renamed = Project.objects.get()
    assert (renamed.config.name, mirror_path(renamed)) == ("ember", mirror_path(project))
    assert "Fuse the optimizer" in admin_client.get("/projects/demo/pulls/7/").text
    waiting = renamed.runs.get(state="queued", head=run.head)
    assert (
        Client()
        .post(f"/api/v1/projects/demo/runs/{waiting.pk}/cancel", headers=headers)
        .status_code
        == 200
    )
    (file := repo.path / "old.toml").write_text(project.configuration.text)
    assert "was renamed to ember" in command(f"project apply {file}")[1]
    assert command("project rename ember demo")[0] == command(f"project apply {file}")[0] == 0


def test_an_archived_project_is_left_alone_until_it_is_brought_back(
    commit_hooks, project, run, worker, admin_client, command
):
    assert command("project archive demo")[0] == 0
    refresh_due(Project.objects.get())
    assert (worker.claim(), list(due_project_tasks())) == (None, [])
    assert "Archived." in Client().get(run.get_absolute_url()).text
    assert admin_client.post(f"/runs/{run.pk}/rerun/").status_code == 403
    admin_client.post(SETTINGS + "archive/", {"archived": "no"})
    for task, each in due_project_tasks():
        task(each)
    assert worker.claim()


def test_deleting_needs_the_name_and_leaves_nothing(
    project, worker, admin_client, command, add_project
):
    worker.finish_run(), worker.finish_run()
    add_project("private = true")
    assert "add --confirm demo" in command("project delete demo")[1]
    admin_client.post(SETTINGS + "delete/", {"confirm": "dem"})
    assert Project.objects.exists()
    admin_client.post(SETTINGS + "delete/", {"confirm": "demo"})
    assert not (
        Project.objects.exists() or Configuration.objects.exists() or mirror_path(project).exists()
    )
    assert Action.objects.get().text == "Deleted the project demo"


def test_a_new_project_starts_from_the_sample_and_takes_suite_files(admin_client, repo):
    text = re.sub(r"(?m)^# (\[suites.attention|file)", r"\1", SAMPLE)

    def post(text, *names):
        files = [SimpleUploadedFile(name, STAND_IN_SUITE.encode("utf-16")) for name in names]
        return admin_client.post(
            "/setup/project/", {"text": text, "suite_files": files}, follow=True
        ).text

    assert "in place of OWNER/REPO" in post(SAMPLE)
    text = text.replace("https://github.com/OWNER/REPO.git", str(repo.path))
    assert "choose it under Suite files" in post(text)
    assert "other.py: exactly one suite" in post(text, "attention.py", "other.py")
    assert "Added the project ember" in post(text, "attention.py")
    assert Project.objects.get().configuration.suite_files == {"attention.py": STAND_IN_SUITE}


@pytest.mark.parametrize("path", ["/setup/", "/github/setup/", "/admin/", SETTINGS])
def test_someone_without_the_right_is_told_so(project, member, path):
    answer = member(project, Role.VIEWER).get(path, follow=True)
    assert (answer.status_code, "You are signed in as" in answer.text) == (403, True)


def test_an_expired_form_says_so_and_shows_what_was_typed(project):
    answer = Client(enforce_csrf_checks=True).post(SETTINGS, {"text": "<mine>"})
    assert (answer.status_code, "has expired" in answer.text, "&lt;mine&gt;" in answer.text) == (
        403,
        True,
        True,
    )


@pytest.mark.parametrize("word", ["ускорить", "ÉTÉ", "οδος", "(é"])
def test_search_ignores_letter_case_in_any_script(add_project, repo, client, word):
    repo.propose("refs/pull/1/head", "Ускорить (été) ΟΔΟΣ")
    repo.propose("refs/pull/2/head", "Another")
    add_project()
    page = client.get("/projects/demo/pulls/", {"q": word}).text
    assert ("pulls/1/" in page, "pulls/2/" in page) == (True, False)


def test_the_overview_counts_the_pull_requests_that_it_leaves_out(project, repo, client):
    for number in range(10, 20):
        repo.propose(f"refs/pull/{number}/head", f"Change {number}")
    poll(project)
    assert "These are 8 of 11." in client.get("/").text
