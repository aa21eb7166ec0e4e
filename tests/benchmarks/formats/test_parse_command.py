"""`paceline parse`. All results are synthetic."""

import io
import json

from benchmarks.commands.dispatch import STANDALONE, dispatch, run_command


def parse(file):
    return dispatch("paceline", STANDALONE, ["parse", str(file)])


def test_it_prints_lines_that_it_can_read_again(tmp_path, capsys, monkeypatch):
    file = tmp_path / "results.csv"
    file.write_text("name,value,unit,owner\na,2,ms,me\nb,0,ms,me\n")
    assert parse(file) == 0
    printed, notes = capsys.readouterr()
    first, second = map(json.loads, printed.splitlines())
    expected = {"name": "a", "params": {}, "framework": None, "value": 0.002, "unit": "s"}
    assert first | expected == first
    assert (second["value"], second["broken"]) == (None, "the value is zero")
    assert "note: line 2: 'owner' is left out" in notes

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(printed.encode())))
    assert parse("-") == 0
    assert capsys.readouterr().out == printed


def test_an_unreadable_file_prints_only_the_cause(tmp_path, capsys):
    file = tmp_path / "results.csv"
    assert parse(file) == 2
    assert "No such file" in capsys.readouterr().err
    file.write_text("name,value,unit\na,2,ms\nb,slow,ms\n")
    assert parse(file) == 2
    assert capsys.readouterr() == ("", "paceline parse: line 3: 'slow' is not a number\n")


def test_every_command_prints_any_text_under_an_ascii_locale(tmp_path, monkeypatch):
    (file := tmp_path / "results.csv").write_text("name,value,unit\ngröße,2,ms\n", encoding="utf-8")
    monkeypatch.delenv("PACELINE_URL", raising=False)
    monkeypatch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert run_command("upload", "benchmarks.commands.upload", ["--dry-run", str(file)]) == 0
    stdout.flush()
    assert "größe" in stdout.buffer.getvalue().decode()
