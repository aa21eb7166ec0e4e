"""`paceline judge`. All timings are synthetic."""

import argparse
import io
import json
import math
import re

import pytest

from benchmarks.commands import judge
from benchmarks.errors import UsageError

STEADY = [[10, 10, 10, 10]] * 6
DOUBLED = [[20, 20, 20, 20]] * 6


def line(*, paired: object = True, **fields: object) -> str:
    case = {"name": "größe\u2028", "base": STEADY, "head": DOUBLED, **fields}
    return json.dumps({"id": "7", "paired": paired, "cases": [case]}, ensure_ascii=False)


def invoke(*arguments: str) -> int:
    parser = argparse.ArgumentParser()
    judge.add_arguments(parser)
    return judge.run(parser.parse_args(arguments))


@pytest.fixture
def answers(monkeypatch, capsys):
    def ask(content: str | bytes) -> list[dict]:
        raw = content.encode() if isinstance(content, str) else content
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(raw)))
        assert invoke() == 0
        return [json.loads(row) for row in capsys.readouterr().out.splitlines()]

    return ask


def test_it_stops_at_the_first_decided_look(answers):
    [answer] = answers(line(head=DOUBLED[:3] + STEADY[:3]))
    [case] = answer["cases"]
    assert answer["id"] == "7"
    assert (case["name"], case["verdict"], case["launches"]) == ("größe\u2028", "slower", 2)
    assert 0.4 < case["low"] < case["change"] == pytest.approx(1) == case["high"]
    assert case["reason"] == ""


def test_unpaired_cases_use_their_history(answers):
    single = {"paired": False, "base": [[10]], "head": [[12]]}
    rows = answers(line(**single) + "\n" + line(**single, history=[10, 10.05, 9.95] * 4))
    assert [row["cases"][0]["verdict"] for row in rows] == ["inconclusive", "slower"]


def test_a_case_without_launches_is_inconclusive(answers):
    [case] = answers(line(base=[], head=[]))[0]["cases"]
    assert (case["verdict"], case["launches"], case["change"]) == ("inconclusive", 0, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n \n"])
def test_encodings_and_line_ends_do_not_matter(answers, encoding, newline):
    text = newline + line() + newline + line()
    assert answers(text.encode(encoding)) == answers(line()) * 2


def test_it_reads_a_file(tmp_path, capsys):
    path = tmp_path / "runs.jsonl"
    with pytest.raises(UsageError, match="cannot read"):
        invoke(str(path))
    path.write_text(line(head=STEADY), encoding="utf-8")
    assert invoke(str(path)) == 0
    assert json.loads(capsys.readouterr().out)["cases"][0]["verdict"] == "unchanged"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "a run must be an object"),
        ('{"id": 1, "cases": []}', 'a run has no "paired"'),
        ('{"id": 1, "paired": true, "cases": [{"name": "a"}]}', 'case "a" has no "base"'),
        (line(paired="false"), '"paired" must be true or false'),
        (line(head=[[0]]), "head, launch 1: 0 is not a finite number above zero"),
        (line(head=[[1], [-1]]), "head, launch 2: -1 is not"),
        (line(base=[[1, math.nan]]), "base, launch 1: NaN is not"),
        (line(head=[[10**400]]), "is not a finite number"),
        (line(head=[["1,5"]]), '"1,5" is not'),
        (line(head=[[True]]), "true is not"),
        (line(head=[[]]), "has no samples"),
        (line(head=[1, 2]), "launch 1: expected a list, not 1"),
        (line(head=STEADY[:5]), "base has 6 launches and head 5"),
        (line(head=[[1]] * 6), "launch 1: base has 4 samples and head 1"),
        (line(paired=False, history=[None]), "history: null is not"),
    ],
)
def test_errors_name_the_line_and_the_cause(answers, bad, cause):
    with pytest.raises(UsageError, match=f"^line 3.*{re.escape(cause)}"):
        answers(f"{line()}\n\n{bad}\n")


@pytest.mark.parametrize(("content", "cause"), [(b" \n", "empty"), (b'\n"\xf6"', "line 2.*UTF-8")])
def test_unreadable_input_is_refused(answers, content, cause):
    with pytest.raises(UsageError, match=cause):
        answers(content)
