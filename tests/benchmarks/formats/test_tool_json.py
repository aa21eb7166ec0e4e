"""Other tools' JSON, and `paceline compare`'s. All results are synthetic."""

import json

import pytest

from benchmarks.commands.compare_output import as_json
from benchmarks.formats.detect import read_results
from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.records.evidence import Side
from tests.support import case_plan


def read(document):
    return read_results(json.dumps(document, indent=1).encode())


def google(*rows):
    return read({"context": {"date": "2025-03-14T10:00:00+02:00"}, "benchmarks": rows})


def run(name, time, **more):
    return {"name": name, "real_time": time, "cpu_time": 1, "time_unit": "ms", **more}


def values(parsed):
    return {each.name: each.value for each in parsed.readings}


@pytest.mark.parametrize("marked", [True, False])
def test_googles_aggregates_are_not_samples(marked):
    aggregates = [
        run(f"a_{kind}", 3, **({"run_type": "aggregate", "aggregate_name": kind} if marked else {}))
        for kind in ("mean", "median", "stddev", "cv")
    ]
    (reading,) = google(run("a", 1), run("a", 4), *aggregates).readings
    assert (reading.value, reading.samples, reading.date.hour) == (0.0025, [0.001, 0.004], 8)
    alone = google(*aggregates)
    assert values(alone) == {"a": 0.003}
    assert "only aggregates" in alone.notes[-1]


def test_a_benchmark_may_be_named_like_an_aggregate():
    assert values(google(run("sum", 1), run("sum_mean", 2))) == {"sum": 0.001, "sum_mean": 0.002}


def test_googles_errors_are_broken_and_its_skips_are_noted():
    parsed = google(
        run("a", 1),
        run("a", 0, error_occurred=True, error_message="out of memory"),
        run("b", 0, skipped=True, skip_message="no GPU"),
        run("c", float("nan")),
        {"name": "d_BigO", "big_o": "N"},
    )
    assert values(parsed) == {"a": None, "c": None}
    assert [each.broken for each in parsed.readings] == ["out of memory", "the value is NaN"]
    assert "'b' was skipped: 'no GPU'" in " ".join(parsed.notes)


def test_pytest_benchmark():
    test = {
        "name": "test_a[2]",
        "fullname": "bench.py::test_a[2]",
        "params": {"n": 2, "model": "UNSERIALIZABLE[<Net at 0x7f00>]"},
        "stats": {"mean": 0.5, "min": 0.4, "data": [0.4, 0.6, 0]},
    }
    parsed = read(
        {
            "machine_info": {"cpu": {"brand_raw": "Test CPU"}},
            "commit_info": {"id": "ABCDEF12", "dirty": True},
            "benchmarks": [test],
        }
    )
    (each,) = parsed.readings
    assert (each.name, each.params, each.value) == ("bench.py::test_a[2]", {"n": 2}, 0.5)
    assert (each.samples, each.commit, each.device) == ([0.4, 0.6], "abcdef12", "Test CPU")
    assert len(parsed.notes) == 3
    unversioned = read({"commit_info": {"id": "unversioned"}, "benchmarks": [test]})
    assert unversioned.readings[0].commit is None


def record(metric="latency(ms)", **more):
    return {
        "benchmark": {"name": "suite", "extra_info": {"device": "cuda", "job_id": 7}},
        "model": {"name": "net", "backend": "eager"},
        "metric": {"name": metric, "benchmark_values": [2, 4]},
        **more,
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("latency(ms)", ("latency", 0.003, "s", "lower")),
        ("compile_time_us", ("compile_time", 3e-6, "s", "lower")),
        ("peak_memory (MiB)", ("memory", 3 * 2**20, "B", "lower")),
        ("tokens_per_sec", ("tokens_per_sec", 3, "1/s", "higher")),
        ("bandwidth_gb_s", ("bandwidth", 3e9, "B/s", "higher")),
        ("speedup", ("speedup", 3, "", "higher")),
        ("instruction_count", ("instruction_count", 3, "", "lower")),
    ],
)
def test_pytorch_names_the_unit_in_the_metric(name, expected):
    (each,) = read([record(name)]).readings
    assert (each.metric, each.value, each.unit, each.better) == expected
    assert (each.case, each.device) == ("net/backend=eager,benchmark=suite", "cuda")


def test_pytorch_records_with_other_inputs_are_other_cases():
    runners = [{"name": "i-0123", "cpu_info": "x86_64", "gpu_info": "Test GPU"}]
    lines = [
        record(inputs={"x": {"dtype": dtype}}, runners=runners, head_sha="AB12", timestamp=17e8)
        for dtype in ("half", "float")
    ]
    first, second = read_results("\n".join(map(json.dumps, lines)).encode()).readings
    assert first.case != second.case
    assert (second.device, second.commit, second.line) == ("Test GPU", "ab12", 2)
    assert second.date.year == 2023


def test_a_comparison_gives_heads_results():
    totals = {Side.HEAD: Totals(seconds=2, steps=4, peak_bytes=64)}
    outcomes = [
        Outcome(case=case_plan(), verdict="slower", totals=totals),
        Outcome(case=case_plan(), verdict="broken", at_fault=Side.HEAD, reason="crashed"),
    ]
    parsed = read({"format": 1, "verdict": "broken", "cases": list(map(as_json, outcomes))})
    assert [(each.case, each.metric, each.value, each.broken) for each in parsed.readings] == [
        (case_plan().id, *rest)
        for rest in [("time", 0.5, ""), ("memory", 64, ""), ("time", None, "crashed")]
    ]
