"""`paceline upload` against the real API, with small parts. All values are synthetic."""

import json
from functools import partial

import httpx
import pytest

from benchmarks.commands import parts
from benchmarks.commands.dispatch import run_command
from benchmarks.formats import limits
from dashboard.storage.projects.models import ApiToken, Role
from dashboard.storage.results.models import Point
from dashboard.storage.uploads.models import UploadedResult
from tests.support import results_csv, write_files


@pytest.fixture
def upload(history, client, monkeypatch):
    def forward(request):
        if request.method == "POST" and send.cut_off_after == len(history.project.uploads.all()):
            raise KeyboardInterrupt
        answer = client.generic(
            request.method, str(request.url), request.content, headers=request.headers
        )
        return httpx.Response(answer.status_code, content=answer.content)

    def send(*arguments):
        return run_command("upload", "benchmarks.commands.upload", list(map(str, arguments)))

    send.cut_off_after = None
    monkeypatch.setattr(
        httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(forward))
    )
    monkeypatch.setattr(limits, "MOST_RESULTS", 10)
    monkeypatch.setattr(parts, "_PART_RECORDS", 16)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.setenv("PACELINE_URL", "http://localhost")
    monkeypatch.setenv("PACELINE_TOKEN", ApiToken.issue("ci", history.project, ["upload"]))
    return send


def rows_of(history):
    return [
        {"commit": sha, "name": "two\nlines", "value": at + 1, "unit": "s"}
        for at, sha in enumerate(history.shas[:30])
    ]


def values():
    return sorted(Point.objects.values_list("value", flat=True))


@pytest.mark.parametrize(
    "files",
    [
        lambda rows: {"a.csv": "Nightly\n" + results_csv(rows).decode()},
        lambda rows: {"a.json": json.dumps(rows)},
        lambda rows: {"a.jsonl": "\n".join(map(json.dumps, rows))},
        lambda rows: {f"a/{each.pop('commit')}/r.json": json.dumps(each) for each in rows},
    ],
)
def test_a_large_import_goes_in_parts_and_resumes(history, upload, tmp_path, capsys, files):
    write_files(folder := tmp_path / "import", files(rows_of(history)))
    upload.cut_off_after = 2
    assert upload(*folder.iterdir()) == 130
    assert 0 < len(values()) < 30
    upload.cut_off_after = None
    assert upload(*folder.iterdir()) == 0
    assert (values(), UploadedResult.objects.count()) == (list(range(1, 31)), 30)
    assert "part 4 of 4" in capsys.readouterr().out


def test_a_fault_in_a_late_part_names_its_line_and_nothing_is_sent(
    history, upload, tmp_path, capsys
):
    rows = [each | {"name": "conv"} for each in rows_of(history)]
    rows[27]["value"] = "quick"
    (file := tmp_path / "a.csv").write_bytes(results_csv(rows))
    assert (upload(file), values()) == (2, [])
    assert "line 29: 'quick' is not a number" in capsys.readouterr().err


@pytest.mark.parametrize("export", ["results.csv", "results.json", "uploaded.csv", "uploaded.json"])
def test_an_export_of_any_size_comes_back_after_all_parts_were_voided(
    history, upload, member, tmp_path, export
):
    rows = [each | {"unit": "", "value": each["value"] - 1} for each in rows_of(history)]
    (file := tmp_path / "a.csv").write_bytes(results_csv(rows))
    upload(file)
    client = member(history.project, Role.MAINTAINER)
    file.write_bytes(
        b"".join(client.get(f"/api/v1/projects/demo/export/{export}").streaming_content)
    )
    page = history.project.uploads.first().get_absolute_url()
    client.post(f"{page}void/", {"reason": "a test", "all_parts": ""})
    assert values() == []
    assert (upload(file, "--device", "another"), values()) == (0, list(range(30)))


def test_a_dry_run_shows_what_would_be_stored(history, upload, tmp_path, capsys, monkeypatch):
    (file := tmp_path / "a.csv").write_text(
        "model,batch,latency_ms,wobble,note\nbert,8,2.5,0.5,x 1"
    )
    assert upload(file, "--dry-run") == 2
    assert "no commit is named" in capsys.readouterr().err
    assert upload(file, "--dry-run", "--commit", history.shas[0]) == 0
    monkeypatch.delenv("PACELINE_URL")
    assert upload(file, "--dry-run") == 0
    printed = " ".join(capsys.readouterr().out.split())
    for line in ("latency s lower 1 2.50 ms bert/batch=8", "lower (a guess)", "'note' is left out"):
        assert printed.count(line) == 2
    assert not (history.project.uploads.exists() or history.project.series.exists())
