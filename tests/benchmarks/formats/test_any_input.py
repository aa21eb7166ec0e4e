"""Limits, and damaged files. All results are synthetic."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.formats import limits
from benchmarks.formats.detect import LARGEST_BYTES, read_results
from benchmarks.formats.readings import UnreadableResults
from benchmarks.formats.writing import as_json

ROW = {"name": "a", "value": 1, "unit": "ms", "params": {"n": 1}, "samples": [1], "date": 17e8}
DOCUMENTS = [
    {"format": 1, "results": [ROW]},
    {"context": {"date": 1}, "benchmarks": [{"name": "a", "real_time": 1, "time_unit": "ns"}]},
    {
        "machine_info": {"cpu": {"brand": "a"}},
        "commit_info": {"id": "abcdef1"},
        "benchmarks": [{"name": "a", "params": {"n": 1}, "stats": {"mean": 1, "data": [1]}}],
    },
    {
        "benchmark": {"name": "a", "extra_info": {"unit": "s", "device": "a", "n": 1}},
        "metric": {"name": "a_ms", "benchmark_values": [1, 2]},
        "runners": [{"name": "a"}],
    },
    {"verdict": "a", "cases": [{"name": "a", "seconds": {"head": 1}, "peak_bytes": {"head": 1}}]},
]
TEXTS = [
    *map(json.dumps, DOCUMENTS),
    'commit,date,name,value,unit,params,samples\nab,25/03/2025 1:00,a,1.5,ms,"{""n"": 1}",1 2\n',
    "Speed stats:\nGPU Name: a\nOneFlow net time: 1.0ms (= 10.0ms / 10, input_shape=[1, 2], ddp)\n",
]
PIECES = [*"\0\n\r\"',;.-=[]{}()09e \x1b٣²", "", "\\u0000", "\\ud800", "NaN", "9" * 400]
ODD_VALUES = [None, True, 0, -1, 10**400, 1e308, 5e-324, float("nan"), "", "\0\ud800", "x" * 400]
ODD_VALUES += [[], {}, [None], [[]], [{}], {"\0": float("inf")}, [1e308, 1e308]]
QUICK = settings(max_examples=200, derandomize=True, database=None, deadline=None)


def check(content):
    try:
        parsed = read_results(content)
    except UnreadableResults as error:
        assert str(error).isprintable()
        return
    assert parsed.readings
    assert all(note.isprintable() for note in parsed.notes)
    for reading in parsed.readings:
        assert 0 < len(reading.case) <= 300 and reading.case.isprintable()
        stored = json.dumps(as_json(reading), ensure_ascii=False, allow_nan=False).encode()
        assert b"\\u0000" not in stored.replace(b"\\\\", b"")


@QUICK
@given(
    st.sampled_from(TEXTS),
    st.lists(st.tuples(st.integers(0, 250), st.integers(0, 4), st.sampled_from(PIECES))),
)
def test_damaged_text_is_read_or_refused(text, edits):
    for place, length, piece in edits:
        place %= len(text) + 1
        text = text[:place] + piece + text[place + length :]
    check(text.encode())


@settings(QUICK, max_examples=50)
@given(st.binary())
def test_any_bytes_are_read_or_refused(content):
    check(content)


def with_one_value_replaced(value):
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key, child in value.items():
            yield from (value | {key: odd} for odd in with_one_value_replaced(child))
    elif isinstance(value, list):
        yield from ([odd, *value[1:]] for odd in with_one_value_replaced(value[0]))


@pytest.mark.parametrize("document", DOCUMENTS)
def test_a_wrong_type_anywhere_is_read_or_refused(document):
    assert read_results(json.dumps(document).encode()).readings[0].value
    for changed in with_one_value_replaced(document):
        check(json.dumps(changed).encode())


@pytest.mark.parametrize(
    ("piece", "count", "message"),
    [
        (b"", 0, "empty"),
        (b"PK\x03\x04", 1, "no readable zip"),
        (b"a\n\xe9", 1, "line 2: not valid utf-8"),
        (b"\nhello", 1, "line 2: 'hello' starts no known format"),
        (b"a", LARGEST_BYTES + 1, "larger than 30 MB"),
        (b"\n", limits.MOST_LINES + 1, "lines"),
        (b"[]", limits.MOST_CONTAINERS + 1, "objects and lists"),
        (json.dumps(ROW | {"name": "a" * 20_001}).encode(), 1, "name and parameters exceed"),
        (b"[", 100_000, "nested more than 32"),
        (b"[" * 33 + b"]" * 33, 1, "nested more than 32"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(piece, count, message):
    with pytest.raises(UnreadableResults, match=message):
        read_results(piece * count)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([ROW] * 4),
        f"{json.dumps(ROW)}\n" * 4,
        "name,value,unit\n" + "a,1,s\n" * 4,
        TEXTS[-1] * 4,
    ],
)
def test_too_many_results_are_refused(text, monkeypatch):
    monkeypatch.setattr(limits, "MOST_RESULTS", 4)
    assert len(read_results(text.encode()).readings) == 4
    monkeypatch.setattr(limits, "MOST_RESULTS", 3)
    with pytest.raises(UnreadableResults, match="results; split the file"):
        read_results(text.encode())
