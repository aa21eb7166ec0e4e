"""What counts as one benchmark, which way is better, and zeros and words. All are synthetic."""

import io
import json
import tarfile
import zipfile

import pytest

from benchmarks.formats.detect import read_results
from benchmarks.formats.readings import UnreadableResults
from tests.support import zipped


def read(content):
    return read_results((content if isinstance(content, str) else json.dumps(content)).encode())


def summary(content):
    return [(each.case, each.metric, each.value, each.unit) for each in read(content).readings]


@pytest.mark.parametrize(
    ("column", "cells", "cases"),
    [
        ("batch_size", (1, 32), ["a/batch_size=1", "a/batch_size=32"]),
        ("Data Type", ("fp16", "fp32"), ["a/data_type=fp16", "a/data_type=fp32"]),
        ("size_mb", (1, 2), ["a/size_mb=1", "a/size_mb=2"]),
        ("keep", (0.1, 0.25), ["a/keep=0.1", "a/keep=0.25"]),
        ("direction", ("forward", "backward"), ["a/direction=forward", "a/direction=backward"]),
        ("state", ("cold", "warm"), ["a/state=cold", "a/state=warm"]),
        ("torch_version", (2.1, 2.2), ["a/torch_version=2.1", "a/torch_version=2.2"]),
        ("torch_version", (2.1, 2.1), ["a", "a"]),
        ("batch", (8, "8.0"), ["a/batch=8", "a/batch=8"]),
        *((each, (1, 2), ["a", "a"]) for each in ("run", "trial", "stddev", "p99", "job_id")),
        ("chunk_mb", (1, 16), ["a/chunk_mb=1", "a/chunk_mb=16"]),
        ("runner", ("ci-7", "ci-7"), ["a", "a"]),
        ("status", ("ok", "OOM"), ["a", "a"]),
    ],
)
def test_a_further_column_tells_benchmarks_apart_unless_it_describes_the_run(column, cells, cases):
    table = f"name,{column},value,unit\n" + "".join(f"a,{cell},4,ms\n" for cell in cells)
    objects = [{"name": "a", column: cell, "value": 4, "unit": "ms"} for cell in cells]
    for parsed in (read(table), read(objects)):
        assert [each.case for each in parsed.readings] == cases
        assert cases[0] != "a" or parsed.notes


def test_a_parameter_has_one_spelling_and_a_version_keeps_its_zero():
    def cases(*values):
        rows = [{"name": "a", "params": {"k": each}, "value": 1, "unit": "s"} for each in values]
        return {each.case for each in read(rows).readings}

    assert cases(8, "8", 8.0, " 8.0") == {"a/k=8"}
    assert cases(True, "true", "TRUE") == {"a/k=True"}
    assert cases([1, 2], ["1", 2.0], "[1, 2]") == {"a/k=1x2"}
    assert len(cases("3.1", "3.10")) == 2


def record(metric, values, args=None, **extra):
    return {
        "benchmark": {"name": "serve", "extra_info": {"args": args or {}}},
        "model": {"name": "tiny"},
        "metric": {"name": metric, "benchmark_values": values, "extra_info": extra},
    }


def test_long_arguments_are_parameters_and_what_was_measured_is_none():
    def day(number):
        args = {f"option_{each}": each for each in range(60)} | {"output_json": f"{number}.json"}
        extra = {"avg_latency": number, "completed": 90 + number, "percentiles": {"50": number}}
        extra |= {"date": f"2025010{number}-120000", "total_output": 1000 + number}
        records = [record("latency", [number], args | {"tp": tp}, **extra) for tp in (1, 4)]
        return [each.case for each in read(records).readings]

    assert day(1) == day(2)
    assert len(set(day(1))) == 2


@pytest.mark.parametrize(
    ("metric", "unit", "better", "basis"),
    [
        *(("", each, "higher", "unit") for each in ("tokens/s/gpu", "TOPS", "rps", "x", "Gbps")),
        ("", "images per second per device", "higher", "unit"),
        ("", "tokens/J", "higher", "unit"),
        *(("", each, "lower", "name") for each in ("errors/s", "faults/s/gpu")),
        ("relative_time", "x", "lower", "name"),
        ("memory_savings", "MB", "higher", "name"),
        ("wobble ↑", "", "higher", "file"),
        ("", "ms.", "lower", "unit"),
        ("", "ms/token/gpu", "lower", "unit"),
        ("", "allocs/op", "lower", "unit"),
        ("slowdown", "x", "lower", "name"),
        ("num_ops", "ops", "lower", "name"),
        ("throughput", "ms", "lower", "unit"),
        ("latency (higher is better)", "ms", "higher", "file"),
        *((each, "", "higher", "name") for each in ("top1", "cache_hit_rate", "latency_speedup")),
        *((each, "%", "higher", "name") for each in ("accuracy", "memory_bandwidth")),
        *((each, "", "lower", "name") for each in ("mixed_precision_latency", "num_ops")),
        *((each, "", "lower", "name") for each in ("accuracy_drop", "time_per_score", "errorRate")),
        ("wobble", "", "lower", "default"),
    ],
)
def test_direction_follows_the_file_then_the_unit_then_the_name(metric, unit, better, basis):
    (each,) = read(f"name,metric,value,unit\na,{metric},2,{unit}").readings
    assert (each.better, each.better_from) == (better, basis)


@pytest.mark.parametrize(
    "stated", [{"better": "Bigger is better"}, {"biggerIsBetter": True}, {"direction": "maximize"}]
)
def test_a_files_own_word_wins(stated):
    (each,) = read([{"name": "a", "value": 1, "unit": "ms", **stated}]).readings
    assert (each.case, each.better, each.better_from) == ("a", "higher", "file")


def test_the_benchmarks_name_decides_where_there_is_no_metric():
    assert read("name,value,unit\nimagenet accuracy,76,%").readings[0].better == "higher"


@pytest.mark.parametrize(
    ("metric", "cell", "expected"),
    [
        ("graph_breaks", 0, (0, "", "")),
        ("accuracy", "pass", (1, "pass", "")),
        ("accuracy", "fail_accuracy", (0, "pass", "")),
        ("accuracy", "eager_two_runs_differ", (0, "pass", "")),
        ("correct", "False", (0, "pass", "")),
        ("passed", "yes", (1, "pass", "")),
        ("has_nan", "True", (1, "", "")),
        ("speedup", 0, (None, "", "the value is zero")),
        ("graph_breaks", "failed", (None, "", "failed")),
        ("latency_ms", "OOM", (None, "s", "OOM")),
    ],
)
def test_zeros_and_words(metric, cell, expected):
    in_extra = record(metric, [], benchmark_values=[cell])
    for content in (
        [in_extra],
        f"name,metric,value\na,{metric},{cell}",
        f"name,{metric}\na,{cell}",
    ):
        (each,) = read(content).readings
        assert (each.value, each.unit, each.broken) == expected


WIDE = "Model,Batch size,Latency (ms),tokens/s,peak_mem_mb,accuracy\nbert,8,12.5,640,2,pass\n"
METRICS = [
    ("bert/batch_size=8", *each)
    for each in [
        ("latency", 0.0125, "s"),
        ("tokens_per_second", 640, "1/s"),
        ("peak_mem", 2e6, "B"),
        ("accuracy", 1, "pass"),
    ]
]


@pytest.mark.parametrize(
    "content",
    [
        WIDE,
        "Latency, by model\n\n" + WIDE.replace(",", ";").replace(".", ","),
        "".join(f"| {row.replace(',', ' | ')} |\n|---|:--|\n" for row in WIDE.splitlines()),
        WIDE.replace("12.5", "12.5 ± 0.2"),
        WIDE.replace(" (ms)", "").replace("12.5", "12.5 ms"),
        [dict(zip(*(row.split(",") for row in WIDE.splitlines()), strict=True))],
    ],
)
def test_a_table_with_a_column_for_each_metric(content):
    assert summary(content) == METRICS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n", "looks like a table headed 'a,b,c'"),
        ({"name": "a", "scenes": [{}]}, "JSON of no known format, with the keys 'name', 'scenes'"),
        ("model,memory,speedup\na,1.2G,2\n", "line 2: '1.2G' is not a number"),
        ("model,latency\na,1.2k ms\nb,1 s\n", "line 2: '1.2k ms' is not a number"),
        ('{"format": 1, "alerts": []}', "upload the export `results`"),
    ],
)
def test_an_unknown_file_is_described(content, message):
    with pytest.raises(UnreadableResults, match=message):
        read(content)


def test_an_archive_is_read_file_by_file_and_a_path_may_name_the_commit():
    files = {"r/3f2a9c1/a.csv": WIDE, "r/chart.png": "", "r/.DS_Store": ""}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w:gz") as tar:
        for name, text in files.items():
            (entry := tarfile.TarInfo(f"./{name}")).size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    for parsed in (read_results(packed.getvalue()), read_results(tarred.getvalue())):
        assert [each.commit for each in parsed.readings] == ["3f2a9c1"] * 4
        assert parsed.notes == [
            "r/chart.png: it is left out, as its name is not that of a result file"
        ]


def test_an_unknown_word_in_a_record_breaks_its_check():
    (each,) = read([record("accuracy", [], benchmark_values=["eager_variation"])]).readings
    assert (each.unit, each.broken) == ("pass", "eager_variation")


def test_an_object_of_metrics_beside_one_of_settings():
    row = {"name": "a", "config": {"n": 8}, "metrics": {"latency_ms": 2, "kernels": 7}}
    assert summary([row]) == [("a/n=8", "latency", 0.002, "s"), ("a/n=8", "kernels", 7, "")]


@pytest.mark.parametrize(
    ("paths", "cases"),
    [
        (["r/train.csv", "r/infer.csv"], 2),
        (["r/3f2a9c1/fp16/a.csv", "r/3f2a9c1/bf16/a.csv"], 2),
        (["r/a_run1.csv", "r/a_run2.csv", "r/3/a.csv"], 1),
    ],
)
def test_in_a_folder_a_files_name_tells_benchmarks_apart(paths, cases):
    readings = read_results(zipped(dict.fromkeys(paths, "model,time_ms\nr50,10"))).readings
    assert len({each.case for each in readings}) == cases


def test_metrics_whose_names_could_mislead():
    table = "model,experts,ms_per_batch,index_size,failures,kernels,later\n"
    table += "a,4,1.5,3.25,2,40,\n" * 200 + "a,4,1.5,3.25,2,40,0.5\n"
    metrics = ["time_per_batch", "index_size", "failures", "kernels", "later"]
    assert [each[:2] for each in summary(table)[-5:]] == [("a/experts=4", each) for each in metrics]


def load_tests(loads):
    table = "name,QPS,latency_ms\n" + "".join(f"a,{each},4.5\n" for each in loads)
    objects = [{"name": "a", "qps": each, "latency_ms": 4.5} for each in loads]
    return read(table), read(objects)


@pytest.mark.parametrize("loads", [[0.5, 4, 1024, "inf"], [100, 125, 150], [10, 11, 12, 13]])
def test_a_swept_qps_is_a_parameter(loads):
    for parsed in load_tests(loads):
        found = [(each.params["qps"], each.metric) for each in parsed.readings]
        assert found == [(each, "latency") for each in loads]
        assert "broken" not in " ".join(parsed.notes)


@pytest.mark.parametrize("measured", [[4], [45, 46], [1251, 1911]])
def test_a_measured_qps_is_a_metric(measured):
    for parsed in load_tests(measured):
        assert {each.case for each in parsed.readings} == {"a"}
        assert [each.value for each in parsed.readings if each.metric != "latency"] == measured
        assert ("target_qps" in " ".join(parsed.notes)) == (measured[0] < 100)


@pytest.mark.parametrize(
    ("table", "cases"),
    [
        ("name,mean_ms,stddev,n\na,4.5,0.1,97\na,4.6,0.1,103", ["a", "a"]),
        ("name,mean_ms,n\na,4.5,30", ["a"]),
        ("name,mean_ms,n\na,4.5,30\na,9.5,60", ["a/n=30", "a/n=60"]),
        ("name,n,mean_ms,stddev\na,30,4.5,0.1", ["a/n=30"]),
        ("name,mean_ms,stddev,m,n\na,4.5,0.1,2,30", ["a/m=2,n=30"]),
    ],
)
def test_a_number_of_samples_does_not_split_a_benchmark(table, cases):
    assert [each.case for each in read(table).readings] == cases


def test_a_sweep_holds_for_the_whole_file_and_needs_no_other_label():
    table = "name,qps,mean_ms,stddev,n\na,1,4.5,0.1,30\na,2,5.5,0.1,28\nb,1,6.5,0.1,30"
    assert [each.case for each in read(table).readings] == ["a/qps=1", "a/qps=2", "b/qps=1"]


@pytest.mark.parametrize(
    ("last", "names", "note"),
    [
        ("Total,,3.5", ["a", "b"], "left out"),
        ("total,8,3.5", ["a", "b", "total"], "if it is a sum"),
    ],
)
def test_a_row_of_totals_is_left_out_unless_it_may_be_a_benchmark(last, names, note):
    parsed = read(f"name,batch,time_ms\na,8,1.25\nb,8,2.25\n{last}")
    assert [each.name for each in parsed.readings] == names and note in parsed.notes[0]


def test_a_folder_of_digits_is_a_commit_where_its_siblings_are():
    names = ["runs/3f2a9c1", "runs/5835712", "runs/20250101", "other/5835712"]
    parsed = read_results(zipped({f"{name}/a.csv": "name,value,unit\na,1,s" for name in names}))
    assert {each.commit for each in parsed.readings} == {"3f2a9c1", "5835712", None}
    assert sum(each.commit is None for each in parsed.readings) == 2
