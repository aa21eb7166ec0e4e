"""`paceline steps`. All series are synthetic."""

import argparse
import io
import json
import re

import numpy as np
import pytest

from benchmarks.commands import steps
from benchmarks.errors import UsageError

LINE = json.dumps({"id": "größe\u2028", "values": [None] + [4] * 9 + [5] * 9}, ensure_ascii=False)
POINT = {"index": 10, "earliest": 10, "latest": 10, "before": 4, "after": 5, "change": 0.25}
ANSWER = {"id": "größe\u2028", "change_points": [POINT]}


@pytest.fixture
def answers(monkeypatch, capsys):
    def ask(content: bytes, *arguments: str) -> list[dict]:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        parser = argparse.ArgumentParser()
        steps.add_arguments(parser)
        assert steps.run(parser.parse_args(arguments)) == 0
        return [json.loads(row) for row in capsys.readouterr().out.splitlines()]

    return ask


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_one_answer_a_series(answers, encoding, newline):
    text = newline.join([LINE, "", '{"id": 2, "values": []}', ""])
    assert answers(text.encode(encoding)) == [ANSWER, {"id": 2, "change_points": []}]


def test_it_reads_a_file(answers, tmp_path):
    path = tmp_path / "series.jsonl"
    with pytest.raises(UsageError, match="cannot read"):
        answers(b"", str(path))
    path.write_bytes(LINE.encode())
    assert answers(b"", str(path)) == [ANSWER]


@pytest.mark.parametrize(
    "row, message",
    [
        (b"{", "line 2, column 2: not JSON"),
        (b"\xff", "line 2: not valid utf-8"),
        (b"[1]", "line 2: a series must be an object"),
        (b'{"id": 1}', 'line 2: a series has no "values"'),
        (b'{"id": [], "values": []}', 'line 2: "id" must be text'),
        (b'{"id": 1, "values": 3}', 'line 2: "values" must be a list'),
        (b'{"id": 1, "values": [1, "2"]}', 'line 2: values[1] must be a number or null, not "2"'),
        (b'{"id": 1, "values": [true]}', "line 2: values[0] must be a number or null"),
        (b'{"id": 1, "values": [1' + b"0" * 400 + b"]}", "line 2: int too large"),
    ],
)
def test_bad_input_names_the_line_and_cause(answers, row, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        answers(LINE.encode() + b"\n" + row)


def test_empty_input_is_an_error(answers):
    with pytest.raises(UsageError, match="empty"):
        answers(b"\n")


@pytest.mark.parametrize("size, fewest, most", [(0.04, 9, 10), (0.005, 0, 0)])
def test_together_finds_a_shared_change_of_at_least_2_percent(answers, size, fewest, most):
    scores = np.random.default_rng(0).normal(size=(20, 120))
    scores[:10, 60:] += 1
    rows = enumerate(np.exp(size * scores).tolist())
    text = "\n".join(json.dumps({"id": i, "values": [None, *row]}) for i, row in rows)
    found = answers(text.encode(), "--together")
    assert [answer["id"] for answer in found] == list(range(20))
    points = [point for answer in found[:10] for point in answer["change_points"]]
    assert fewest <= len(points) <= most
    places = {point["index"] for point in points}
    assert len(places) <= 1 and all(abs(index - 61) <= 3 for index in places)


def test_together_keeps_a_series_own_change_points(answers):
    assert answers(LINE.encode(), "--together") == [ANSWER]


def test_together_needs_equal_lengths(answers):
    with pytest.raises(UsageError, match="line 2: this series has length 1 and the first has len"):
        answers(LINE.encode() + b'\n{"id": 2, "values": [1]}', "--together")
