"""The results of asv, hyperfine, Bencher, github-action-benchmark and Google Benchmark."""

import io
import json
import zipfile

import pytest

from benchmarks.formats.detect import read_results
from benchmarks.formats.readings import UnreadableResults
from tests.benchmarks.formats import tool_samples as samples
from tests.benchmarks.formats.tool_samples import SHA, figures, history, noted, read

ASV_1 = {key: each for key, each in samples.ASV.items() if key != "result_columns"} | {
    "version": 1,
    "results": {
        "b.time_sum": dict(
            zip(("result", "params"), samples.ASV["results"]["b.time_sum"], strict=True)
        ),
        "b.peakmem_sum": 4096,
        "b.track_speed": {"result": [3.5]},
    },
}


def folder(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, document in files.items():
            archive.writestr(path, json.dumps(document))
    return read_results(content.getvalue())


@pytest.mark.parametrize("document", [samples.ASV, ASV_1])
def test_asvs_formats_agree(document):
    parsed = read(document | {"env_name": None})
    assert figures(parsed) == {
        ("b.time_sum(1, 'a')", "time"): 0.5,
        ("b.time_sum(1, 'b')", "time"): "the benchmark failed",
        ("b.time_sum(2, 'b')", "time"): 2,
        ("b.peakmem_sum", "memory"): 4096,
        ("b.track_speed", "speed"): 3.5,
    }
    assert (parsed.readings[0].commit, parsed.readings[0].device) == (SHA, "box")
    assert noted(parsed, "skipped")


def test_an_edited_asv_benchmark_starts_a_segment():
    def segment(code):
        document = {"commit_hash": SHA, "results": {"b.time_a": {"result": 1, "version": code}}}
        return read(document).readings[0].segment

    assert (segment("0a1b"), segment("2c3d")) == ("0a1b", "2c3d")


def test_asvs_folder_gives_units_and_keeps_environments_apart():
    parsed = folder(
        {
            "results/benchmarks.json": {"b.track_speed": {"unit": "MB/s"}, "version": 2},
            "results/box/machine.json": {"machine": "box", "version": 1},
            "results/box/a.json": samples.ASV,
            "results/box/b.json": samples.ASV | {"env_name": "py3.13"},
        }
    )
    assert figures(parsed)["b.track_speed/env=py3.13", "bandwidth"] == 3.5e6
    assert parsed.readings[3].samples == [4000, 4192]


@pytest.mark.parametrize(
    "content",
    [
        *(samples.HYPERFINE, samples.HYPERFINE_CSV, samples.HYPERFINE_MARKDOWN),
        *(samples.HYPERFINE_2, samples.HYPERFINE_2_CSV),
    ],
)
def test_hyperfines_forms_agree(content):
    assert figures(read(content)) == {("ls 2 | wc/cache=cold", "time"): 0.25}


def test_hyperfines_failures_and_runs_of_one_name():
    runs = [
        {"command": "run 1", "mean": 1, "exit_codes": [0, code], "parameters": {"n": n}}
        for n, code in [("1", 0), ("2", 137)]
    ]
    assert figures(read({"results": runs})) == {
        ("run 1/n=1", "time"): 1,
        ("run 1/n=2", "time"): "the exit code is 137",
    }


def test_bencher():
    assert figures(read(samples.BENCHER)) == {
        ("parse", "latency"): 2.5e-7,
        ("parse", "throughput"): 4,
        ("app", "file_size"): 2048,
    }
    assert figures(read(samples.BENCHER_1)) == {
        ("parse/n=2", "latency"): 5e-9,
        ("parse/n=2", "p99_latency"): 9e-9,
    }
    many = {f"b{at}": {"latency": {"value": 1}} for at in range(1001)}
    assert len(read(many).readings) == 1001


@pytest.mark.parametrize("content", [samples.DATA_JS, f"{samples.DATA_JS};\n", samples.HISTORY])
def test_the_actions_whole_history_is_read(content):
    assert [(each.case, each.value, each.commit) for each in read(content).readings] == [
        ("fib", 2.5e-7, SHA),
        ("fib", 2.5e-7, SHA[::-1]),
    ]


@pytest.mark.parametrize(
    ("tool", "unit", "better"),
    [
        ("customBiggerIsBetter", "ms", "higher"),
        ("customSmallerIsBetter", "ops/s", "lower"),
        ("jmh", "ops/s", "higher"),
        ("pytest", "iter/sec", "higher"),
        ("benchmarkjs", "laps", "higher"),
    ],
)
def test_the_actions_directions(tool, unit, better):
    assert read(history(tool, {"name": "a", "value": 1, "unit": unit})).readings[0].better == better


def test_gos_metrics_are_read_once_in_old_and_new_histories():
    old = {"name": "Put", "value": 5, "unit": "ns/op\t  16 B/op\t 0 allocs/op"}
    parts = [(5, "ns/op"), (16, "B/op"), (0, "allocs/op")]
    new = [{"name": f"Put - {unit}", "value": value, "unit": unit} for value, unit in parts]
    for benches in ([old], [old, *new]):
        found = [
            (each.case, each.metric, each.value) for each in read(history("go", *benches)).readings
        ]
        assert found == [("Put", "time", 5e-9), ("Put", "memory", 16), ("Put", "allocs/op", 0)] * 2


def test_a_historys_suites_and_threads_are_not_pooled():
    benches = [{"name": "a", "value": 1, "unit": "s", "extra": f"{n} procs"} for n in (1, 4)]
    runs = history("go", *benches)["entries"]["Benchmark"][:1]
    assert len(figures(read({"entries": {"x": runs, "y": runs}}))) == 4


@pytest.mark.parametrize(
    "content", [samples.GOOGLE, samples.GOOGLE_CSV, samples.GOOGLE_CONSOLE, samples.GOOGLE_TABULAR]
)
def test_googles_forms_agree(content):
    parsed = read(content)
    assert {each.case for each in parsed.readings} == {"BM_Copy<a, b>/8"}
    assert {
        each.metric: (each.value, each.unit, len(each.samples)) for each in parsed.readings
    } == {
        "time": (pytest.approx(2e-6), "s", 2),
        "bytes_per_second": (2**31, "B/s", 2),
        "Allocs": (0, "", 2),
        "time_ms": (1.5, "s", 2),
    }
    assert noted(parsed, "cpu_time")


def test_googles_old_console_and_its_errors():
    parsed = read(
        "Benchmark Time(ns) CPU(ns) Iterations\n"
        "BM_Set/8  250  240  1000  1.5kB/s  2k items/s\n"
        "BM_Gpu  ERROR OCCURRED: 'no device'\n"
    )
    assert list(figures(parsed).values()) == [2.5e-7, 1536, 2048, "no device"]


def test_two_programs_or_labels_are_two_benchmarks():
    run = "Running ./{}\nBenchmark Time CPU Iterations\nBM_A 1 ns 1 ns 9 {}\n"
    assert len(figures(read(run.format("a", "") + run.format("b", "")))) == 2
    assert len(figures(read(run.format("a", "sse") + "BM_A 2 ns 2 ns 9 avx"))) == 2


def asv(entry):
    return samples.ASV | {"results": {"b.time_a": entry}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (asv([None, [list(range(100))] * 5]), "more than 200,000 results"),
        (asv([[1, 2], [["1", "2", "3"]]]), "2 results for 3 combinations"),
        (samples.ASV | {"version": 3}, "formats 1 and 2"),
        (samples.DATA_JS[:-40], "cut off"),
        (samples.LLAMA_MARKDOWN.replace("0.50 |", ""), "header's 8 cells"),
        ({"a": {"latency": {"value": 1}}, "b": {"latency": {}}}, 'has no "value"'),
        ({"arch": "x", "machine": "m", "num_cpu": "2", "ram": "8", "version": 1}, "results folder"),
        ({"b.time_a": {"param_names": [], "unit": "seconds"}, "version": 2}, "results folder"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9", "git lfs pull"),
        ("<!DOCTYPE html>\n<html></html>", "web page"),
        ("goos: linux\nBenchmarkPut-8 \t 1000\t 25.5 ns/op\nPASS", "Go's"),
        ([{"jmhVersion": "1.37", "benchmark": "a", "primaryMetric": {"score": 1}}], "JMH"),
        ("fib   time:   [1.0 µs 1.1 µs 1.2 µs]", "Criterion"),
        ({"benchmarks": [{"runs": []}], "version": "1.0"}, "pyperf"),
        ("Benchmark,Mode,Samples,Score,Unit\na,thrpt,5,1.5,ops/s", "JMH"),
        ({"traceEvents": []}, "trace"),
        ([{"name": "mm", "ph": "X", "ts": 1.25, "dur": 2.5, "pid": 1}], "trace"),
        ("==== test session starts ====\n", "--benchmark-json"),
        ("=== Serving Benchmark Result ===\nMean TTFT (ms): 5.5", "--save-result"),
    ],
)
def test_a_refusal_says_what_to_do(content, message):
    with pytest.raises(UnreadableResults, match=message):
        read(content)
