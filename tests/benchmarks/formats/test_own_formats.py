"""Paceline's CSV and JSON, as typed, saved and exported. All results are synthetic."""

import csv
import io
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.formats.case_ids import case_id, normal_parameter
from benchmarks.formats.detect import read_results
from benchmarks.formats.readings import Reading, UnreadableResults
from benchmarks.formats.writing import as_json, write_csv, write_json

CLEAN = """commit,date,name,framework,value,unit
abc1234,2025-03-04,größe,OneFlow,43.8,ms
abc1234,2025-03-25,decode,,1250.5,ops/s
"""
QUICK = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def read(text):
    return read_results(text.encode())


def results(parsed):
    return list(map(as_json, parsed.readings))


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")),
        *(
            text.encode()
            for text in [
                CLEAN.replace("\n", "\r\n,,,,,\r\n"),
                CLEAN.replace("\n", "\r"),
                CLEAN.replace(",", ";").replace(".", ","),
                CLEAN.replace(",", "\t"),
                CLEAN.replace(",", " , "),
                CLEAN.replace("commit,date,name", "Commit,DATE,Name").replace("abc", "ABC"),
                "Nightly results, March\n\n" + CLEAN,
                CLEAN.replace("1250.5", '"1,250.5"').replace("43.8,ms", "4.38E+04,µs"),
                CLEAN.replace("2025-03-04", "04/03/2025").replace("2025-03-25", "25/03/2025"),
                CLEAN.replace("2025-03-04", "3/4/25 12:00 AM").replace("2025-03-25", "3/25/25"),
                CLEAN.replace("2025-03-04", "4 Mar 2025").replace("2025-03-25", "1742860800"),
                "".join(f"2025-03-26T10:00:00Z \x1b[1m{row}\x1b[0m\n" for row in CLEAN.split()),
            ]
        ),
    ],
)
def test_csv_as_people_save_it(content):
    assert results(read_results(content)) == results(read(CLEAN))
    assert [each.value for each in read_results(content).readings] == [0.0438, 1250.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2025-03-25", "03/04/2025"), "line 3: the date '03/04/2025' could be read"),
        (CLEAN.replace("2025-03-25", "soon"), "line 3: 'soon' is not a date"),
        ('name,value,unit\na,"1,234",ms', "line 2: '1,234' could hold a decimal mark"),
        ("name;value;unit\na;1.234;ms", "line 2: '1.234' could hold a decimal mark"),
        (CLEAN.replace("43.8", "43,8"), "line 2: the header has 6 cells and this row 7"),
        ("name,value,unit,device\na,43,8,ms", "line 2: the unit '8' is a number"),
        (CLEAN[:-9], "line 3: the header has 6 cells and this row 5; is it cut off"),
        (CLEAN.replace("43.8", "fast"), "line 2: 'fast' is not a number"),
        (CLEAN.replace("größe", '"größe'), "line 2: a quote is misplaced"),
        (CLEAN.replace("decode", ""), 'line 3: a result has no "name"'),
        (CLEAN.replace("abc1234", "1.23E+45"), "line 2: .* a spreadsheet has made a number"),
        (CLEAN.replace("unit", "measure"), 'line 1: the header has no column "unit"'),
        (CLEAN.replace("framework", "value"), "line 1: the header has two columns"),
        ('{"format": 2, "results": []}', "line 1: this release reads format 1, not 2"),
        ('{"results": [\n\n{"name": "a", "value": true, "unit": "s"}]}', "line 3: .true. is not"),
        ('[{"name": "a", "value": 1, "unit": "s"},\n{"name": "b", "va', "line 2: .*cut off"),
    ],
)
def test_a_refusal_names_line_and_cause(text, message):
    with pytest.raises(UnreadableResults, match=message):
        read(text)


def test_other_values_settle_an_ambiguous_one():
    assert read("name;value;unit\na;1.234;s\nb;0.5;s").readings[0].value == 1.234
    grouped = read("name;value;unit\na;1.234;s\nb;0,5;s")
    assert grouped.readings[0].value == 1234
    assert "thousands separator" in grouped.notes[0]


@pytest.mark.parametrize(
    ("value", "cause"),
    [("0", "zero"), ("NaN", "NaN"), ("-1", "negative"), ("1e999", "infinite"), ("#N/A", "missing")],
)
def test_bad_values_are_broken_and_noted(value, cause):
    parsed = read(f"name,value,unit\na,{value},ms")
    assert (parsed.readings[0].value, parsed.readings[0].broken) == (None, f"the value is {cause}")
    assert parsed.notes == [f"line 2: 'a' is broken: 'the value is {cause}'"]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("ns/op", ("time", 2e-9, "s", "lower")),
        ("Seconds", ("time", 2, "s", "lower")),
        ("ms/token", ("time_per_token", 0.002, "s", "lower")),
        ("KiB", ("memory", 2048, "B", "lower")),
        ("MB/s", ("bandwidth", 2e6, "B/s", "higher")),
        ("Mops/s", ("throughput", 2e6, "1/s", "higher")),
        ("GFLOPS", ("flop_per_second", 2e9, "1/s", "higher")),
        ("images/ms", ("images_per_second", 2000, "1/s", "higher")),
        ("joules", ("joules", 2, "joules", "lower")),
        ("", ("count", 2, "", "lower")),
    ],
)
def test_units(unit, expected):
    (each,) = read(f"name,value,unit\na,2,{unit}").readings
    assert (each.metric, each.value, each.unit, each.better) == expected


def test_what_is_left_out_or_changed_is_noted():
    row = '{"name": "a\\u0000\\ud800", "value": 1, "unit": "s", "note": 1, "framework": "%s"}\n'
    parsed = read(row % ("f" * 60) * 2)
    assert (parsed.readings[0].name, len(parsed.readings[0].framework)) == ("a\\u0000\\ud800", 50)
    expected = ["'note'", "hidden characters", "NUL", "shortened", "repetitions"]
    assert all(words in note for note, words in zip(parsed.notes, expected, strict=True))


def test_look_alikes_do_not_split_a_series_unnoticed():
    parsed = read("name,framework,value,unit\na\u00a0b,OneFlow,1,s\na b,oneflow,1,s")
    assert [each.case for each in parsed.readings] == ["a b", "a b"]
    assert parsed.notes == ["line 3: 'oneflow' and 'OneFlow' count as two frameworks"]


texts = st.text("=+-@'\" ,;\t\r\n\x1b[0m\\aé\u2028\ufeff#", min_size=1, max_size=8)
numbers = st.floats(min_value=0, exclude_min=True, allow_infinity=False)
params = st.dictionaries(texts, texts | st.integers() | st.lists(st.integers()), max_size=2)
shared = {
    "name": texts,
    "params": params,
    "framework": st.none() | texts,
    "metric": texts,
    "unit": st.sampled_from(["s", "B", "1/s", "B/s", "", "%", "=x"]),
    "better": st.sampled_from(["lower", "higher"]),
    "device": st.none() | texts,
    "commit": st.sampled_from([None, "0123e45"]),
    "date": st.sampled_from([None, datetime(2025, 3, 4, 5, 6, 7, 8, UTC)]),
    "pull_request": st.sampled_from([None, "12", "fix/it"]),
    "segment": texts,
    "testbed": texts,
}


def reading(params, **fields):
    return Reading(params=normal_parameter(params), **fields)


readings = st.builds(reading, broken=texts, **shared) | st.builds(
    reading, value=numbers, samples=st.lists(numbers, max_size=3), **shared
)


@QUICK
@given(st.lists(readings, min_size=1, max_size=3))
@example(
    [Reading(name=name, value=1.234) for name in ["=1+1", "'=1", "'", "\x1b[0m", " ", "a\u00a0b"]]
)
def test_exports_read_back_the_same_and_hold_no_formula(written):
    for write in (write_json, write_csv):
        text = "".join(write(iter(written)))
        assert results(read(text)) == list(map(as_json, written))
    cells = [cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row]
    assert not any(cell.startswith(tuple("=+-@\t\r\n ")) for cell in cells)


def test_case_ids_are_short_printable_and_distinct():
    shape = {"input_shape": [1, 2]}
    values = [1, 1.0, "1", True, "True", [1], [1, 2], "1x2", "a,m=b", "a\n", "a\r", {"a": 1}]
    cases = [
        *(("a", {"k": value}) for value in values),
        *((name, {}) for name in ["", "a\n", "a\t", "a" * 400, "a" * 401]),
        ("a", {"k": "a", "m": "b"}),
        ("ddp", shape),
        ("resnet50", shape | {"ddp": True, "world_size": 2}),
    ]
    ids = {case_id(*case) for case in cases}
    assert len(ids) == len(cases)
    assert all(0 < len(each) <= 300 and each.isprintable() for each in ids)
    assert all(case_id(each, {}) == each for each in ids)


def test_a_date_as_git_prints_it():
    parsed = read_results(CLEAN.replace("2025-03-25", "Tue Mar 25 09:30:00 2025 +0800").encode())
    assert datetime(2025, 3, 25, 1, 30, tzinfo=UTC) in [each.date for each in parsed.readings]
