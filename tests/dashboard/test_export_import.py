"""`paceline project import`. All timings are synthetic."""

import csv
import io
import json
import zipfile

import pytest

from benchmarks.commands.dispatch import run_command
from benchmarks.formats.detect import read_results
from benchmarks.formats.readings import UnreadableResults
from dashboard.forges.polling import poll
from dashboard.operations.imports import uploads
from dashboard.services import actions, projects, series
from dashboard.services.alerts.triage import triage
from dashboard.services.audit import Actor
from dashboard.services.automerge.gating import gate_of
from dashboard.services.configuration import apply_project
from dashboard.services.errors import Declined
from dashboard.services.results.joining import join
from dashboard.storage.projects.models import Refresh
from dashboard.storage.results.models import Point, StoredLaunch
from dashboard.storage.runs import models as runs
from dashboard.web.api.exports import Table
from tests.dashboard.conftest import TWO_SUITES, History
from tests.dashboard.github import conftest as on_github
from tests.support import ROOT, project_file, synthetic_values

bot, github, world = on_github.bot, on_github.github, on_github.world
ANN, API = Actor("ann"), "/api/v1/projects/demo"
_OF_ONE_SERVER = {"id", "url", "run", "upload", "imported", "joined_to"}
_OF_ONE_SERVER |= {"not_measured_because"}


@pytest.fixture
def run_import(capsys, monkeypatch, commit_hooks):
    monkeypatch.setattr("dashboard.commands.project.migrate", lambda: None)

    def run(*paths, status=0):
        arguments = ["import", "demo", *map(str, paths)]
        ended = run_command("paceline project", "dashboard.commands.project", arguments)
        printed = "".join(capsys.readouterr())
        assert ended == status, printed
        return printed

    return run


@pytest.fixture
def export(client, tmp_path):
    def save(extension="json", name="exports"):
        (folder := tmp_path / name).mkdir()
        for table in Table.__args__:
            answer = client.get(f"{API}/export/{table}.{extension}")
            (folder / f"{table}.{extension}").write_bytes(b"".join(answer.streaming_content))
        return folder

    return save


@pytest.fixture
def released(db, tmp_path, settings):
    """An empty project, and the folder of what the first release exported from its repository."""
    settings.PACELINE_HOME = tmp_path
    zipfile.ZipFile(ROOT / "tests/released/a417d75/exports.zip").extractall(tmp_path / "old")
    bundle = tmp_path / "old/repository.bundle"
    return apply_project(project_file(TWO_SUITES, bundle))[0], tmp_path / "old"


def content(folder, table):
    def plain(value):
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items() if key not in _OF_ONE_SERVER}
        return [*map(plain, value)] if isinstance(value, list) else value

    rows = json.loads((folder / f"{table}.json").read_text())[table]
    for row in rows:
        row["repeats"] = sorted(row.get("repeats", ()))
    return sorted(json.dumps(plain(row), sort_keys=True) for row in rows)


def start_afresh(project):
    """As on another server, which has never seen these machines."""
    projects.delete(ANN, project, "demo")
    runs.Worker.objects.update(testbed=None)
    runs.Testbed.objects.all().delete()


@pytest.mark.parametrize("extension", ["csv", "json"])
def test_every_table_comes_back_once(
    add_project, repo, worker, client, export, run_import, extension
):
    shas, head = repo.commit_many(24), repo.propose("refs/pull/7/head", '=HYPERLINK("x"); 融合')
    history = History(project := add_project(), shas)
    worker.finish_run(change=0.06, count=4)
    worker.finish_run(count=4)
    repo.git("update-ref", "-d", "refs/pull/7/head")
    poll(project)
    history.add(synthetic_values((12, 1), (12, 1.2)))
    history.add([1.004], start=2)  # a second result for one point
    first = history.add([5, 6], name="grows")
    history.add([5, 6, 7], name="grows")  # it repeats the first, which is then voided
    actions.void_upload(ANN, first, "wrong machine")
    history.add([2], name="old name")
    history.add([2], name="new name", start=1)
    old, new = (project.series.get(case=name).pk for name in ("old name", "new name"))
    join({old: new})
    history.upload([{"value": 1.5}], name="pull.csv", pull_key="7", commit=head)
    triage(ANN, history.alerts()[0], "intended", "ann", "-safer\nand worth it")
    folder, before = export(extension), export(name="before")
    assert run_import(folder).count(": 0 stored") == 8  # into the project that they came from

    start_afresh(project)
    project = add_project()
    (queued,) = project.runs.all()
    Refresh.objects.all().delete()
    run_import(*sorted(folder.iterdir(), reverse=True))
    assert list(project.runs.all()) == [queued] and not Refresh.objects.exists()
    assert run_import(folder).count(": 0 stored") == 8
    after = export(name="after")
    for table in ("results", "pulls", "cases", "launches", "alerts"):
        assert content(after, table) == content(before, table), table
    # Besides, there is the queued run, and the upload of the points that a worker measured.
    for table, more in {"runs": 1, "uploads": 1, "uploaded": 12}.items():
        ours, theirs = content(after, table), content(before, table)
        assert set(theirs) <= set(ours) and len(ours) == len(theirs) + more, table

    (run,) = client.get(f"{API}/runs?pull_request=7").json()["items"]
    assert (run["imported"], run["verdict"]) == (True, "slower")
    cases = client.get(f"{API}/runs/{run['id']}").json()["cases"]
    assert [each["verdict"] for each in cases] == ["slower", "slower"]
    page = client.get(f"/runs/{run['id']}/").text
    assert "Imported: slower" in page and "4 · one" in page
    for path in ("runs/", "pulls/", "pulls/7/"):
        assert "slower</span><small>imported" in client.get(f"/projects/demo/{path}").text
    charts = project.series.count()
    worker.finish_run(count=4)
    assert project.series.count() == charts  # the same hardware continues the imported series


@pytest.mark.parametrize(("then", "now", "gate"), [(0, 0.06, "failed"), (0.06, 0, "passed")])
def test_an_imported_run_decides_nothing(
    project, add_project, repo, worker, export, run_import, then, now, gate
):
    worker.finish_run(change=then)
    folder = export()
    start_afresh(project)
    project = apply_project(project_file(TWO_SUITES, repo.path))[0]
    printed = run_import(*(folder / f"{each}.json" for each in ("pulls", "runs", "cases")))
    assert "1 left out, as it had not finished" in printed
    run_import(folder / "launches.json")  # its runs came with an earlier command
    imported = runs.Run.with_imported.get()
    assert imported.imported_launches.count() == 16 and not StoredLaunch.objects.exists()
    assert not runs.Job.objects.exists() and project.pull_requests.get().state == "dormant"
    with pytest.raises(Declined, match="only a record"):
        actions.rerun(ANN, imported)

    poll(project)
    assert gate_of(project.pull_requests.get()).result == "pending"
    worker.finish_run(change=now)
    assert gate_of(project.pull_requests.get()).result == gate


def test_github_is_not_written_to_and_an_open_pull_request_is_measured(
    bot, world, run_import, tmp_path
):
    bot.configure()
    closed, opened = world.open(1), world.open(2)
    closed.state = "closed"
    world.change(closed, "closed")
    rows = [
        {"key": str(pull.number), "state": state, "head": pull.head, "pushed_at": "2026-01-01"}
        for pull, state in [(closed, "closed"), (opened, "open")]
    ]
    (tmp_path / "pulls.json").write_text(json.dumps({"format": 1, "pulls": rows}))
    assert "2 stored" in run_import(tmp_path / "pulls.json")
    bot.settle()
    assert opened.head in bot.pending() and closed.head not in bot.pending()
    assert world.own_checks(opened.head) and not world.own_checks(closed.head)


@pytest.mark.parametrize("extension", ["csv", "json"])
def test_the_first_releases_exports_come_back(released, run_import, client, extension):
    project, old = released
    printed = run_import(old / extension)
    listed = project.uploads.order_by("created_at")
    assert [(each.name, each.pull_key, bool(each.void)) for each in listed] == [
        ("", "", False),
        ("wrong.csv", "", True),
        ("pull.csv", "7", False),
        (f"results.{extension}", "", False),
    ]
    points = Point.objects.values_list("value", flat=True)
    assert sorted(points) == sorted(
        each.value for each in read_results((old / "csv/results.csv").read_bytes()).readings
    )
    alert = project.alerts.get()
    assert (alert.status, alert.owner, alert.change_points.count()) == ("intended", "ann", 1)
    run = runs.Run.with_imported.get(pull_request__key="7")
    assert "Imported: slower" in client.get(run.get_absolute_url()).text
    assert "launches): 24 stored" in printed


def test_triage_made_here_stays_and_an_alert_without_a_match_is_kept(released, run_import):
    project, old = released
    assert "give the export `results` first" in run_import(old / "json/alerts.json", status=1)
    run_import(old / "json/results.json")
    triage(ANN, History(project, []).alerts()[0], note="Mine")
    (row,) = json.loads((old / "json/alerts.json").read_text())["alerts"]
    other = row | {"kind": "drift", "status": "open", "created_at": "2026-01-01T00:00:00Z"}
    (old / "two.json").write_text(json.dumps({"format": 1, "alerts": [row, other]}, indent=1))
    printed = run_import(old / "two.json")
    assert "triaged on this server" in printed and "kept as a record" in printed
    assert list(project.alerts.order_by("pk").values_list("status", "note")) == [
        ("open", "Mine"),
        ("invalid", row["note"]),
    ]


def test_an_import_that_was_stopped_goes_on(released, run_import, monkeypatch):
    project, old = released
    files = old / "csv/uploads.csv", old / "csv/uploaded.csv"

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(uploads, "RESULTS_A_STEP", 0)  # as if it were too large for one transaction
        patch.setattr(uploads, "void_uploads", interrupt)
        assert "goes on from here" in run_import(*files, status=130)
    run_import(*files)
    assert project.uploads.count() == 3 and not Point.objects.filter(series__case="pool")


def test_a_table_names_the_parent_that_it_lacks(released, run_import):
    parents = {"runs": "pulls", "cases": "runs", "uploads": "uploaded", "uploaded": "uploads"}
    for table, parent in parents.items():
        assert f"export `{parent}`" in run_import(released[1] / f"csv/{table}.csv", status=1)


def test_a_spreadsheet_may_save_them_again(released, run_import, export):
    project, old = released
    tables = ("pulls", "runs", "cases", "launches")
    for table in tables:
        rows = csv.reader(io.StringIO((old / f"csv/{table}.csv").read_text("utf-8-sig")))
        with (old / f"{table}.csv").open("w", encoding="utf-16", newline="") as stream:
            for row in rows:
                cells = [each.upper() if each in ("true", "false") else each for each in row]
                cells = [
                    each.replace(".", ",") if each[:2] in ("0.", "1.") else each for each in cells
                ]
                csv.writer(stream, delimiter=";").writerows([cells, [""] * len(cells)])
    run_import(*(old / f"{table}.csv" for table in tables))
    assert project.pull_requests.get(key="7").title == "=Fuse the optimizer"
    pairs = zip(content(old / "json", "cases"), content(export(), "cases"), strict=True)
    assert all(json.loads(then).items() <= json.loads(now).items() for then, now in pairs)


def test_bad_input_is_named_with_its_file_and_line(released, run_import):
    old = released[1]
    for name, spoil, message in [
        (
            "runs.csv",
            lambda text: text.replace(",slower,", ",slow,"),
            "line 2: \"verdict\": 'slow'",
        ),
        ("runs.csv", lambda text: text.replace(",done,", ",,"), 'line 2: "state" is missing'),
        ("cases.csv", lambda text: text[:-40], "line 5: a quote is misplaced or never closed"),
        ("launches.json", lambda text: text[:-40], "line 24: the JSON is cut off"),
        ("launches.json", lambda text: text.replace("[0.", "[-0."), 'line 2: "launch.sides.'),
        ("pulls.json", lambda text: text.replace('t": 1', 't": 2'), "this release reads format 1"),
        (
            "cases.csv",
            lambda text: text.replace(",time,", ",t,"),
            'line 1: there is no column "time"',
        ),
        ("pulls.csv", lambda text: "a,b\n1,2\n", "this is not one of Paceline's exports"),
    ]:
        (old / name).write_text(spoil((old / name.partition(".")[2] / name).read_text()))
        assert f"{name}: {message}" in run_import(old / name, status=2)
    assert "cannot read" in run_import(old / "absent.csv", status=2)


@pytest.mark.parametrize("table", ["pulls", "runs", "cases", "launches", "alerts", "uploads"])
def test_an_upload_of_these_tables_names_the_command(table):
    with zipfile.ZipFile(ROOT / "tests/released/a417d75/exports.zip") as archive:
        for extension in ("csv", "json"):
            with pytest.raises(UnreadableResults, match="paceline project import"):
                read_results(archive.read(f"{extension}/{table}.{extension}"))


@pytest.mark.parametrize("extension", ["csv", "json"])
def test_corrections_and_later_voids_come_along(
    history, add_project, export, run_import, extension
):
    def send(history, at):
        history.add([300], at, name="wrong unit", unit="ms")
        history.add([50], at, name="no unit", unit="")
        history.add([7], at, name="turned", metric="score", unit="", better="higher")
        return history.add([at + 1], at, name="guessed", metric="graph_breaks", unit="")

    mistake, stored = send(history, 0), history.project.series
    series.set_unit(ANN, stored.get(case="wrong unit"), "us")
    series.set_unit(ANN, stored.get(case="no unit"), "tokens/s")
    series.set_direction(ANN, stored.get(case="turned"), higher_is_better=False)
    first = export(extension)
    actions.void_upload(ANN, mistake, "a slip")
    second = export(extension, "later")
    start_afresh(history.project)
    history = History(add_project("uploads_only = true"), history.shas)
    run_import(first)
    assert "1 voided" in run_import(second)
    assert send(history, 0).void and history.project.uploads.count() == 4
    send(history, 1)
    assert {
        each.case: (each.better_from, each.higher_is_better, [p.value for p in each.points.all()])
        for each in history.project.series.all()
    } == {
        "wrong unit": ("unit", False, pytest.approx([3e-4] * 2)),
        "no unit": ("unit", True, [50, 50]),
        "turned": ("maintainer", False, [7, 7]),
        "guessed": ("name", False, [2]),
    }


def test_points_that_were_imported_before_their_uploads_get_a_warning(
    history, add_project, export, run_import
):
    history.add([1, 2])
    history.add([3], 2)
    folder = export()
    start_afresh(history.project)
    add_project("uploads_only = true")
    assert "warning" not in run_import(folder / "results.json")
    assert "would outlast a void" in run_import(folder)
