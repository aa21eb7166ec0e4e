"""The results of TorchBench, TorchInductor, timm, vLLM, llama-bench, nvbench and Triton."""

import json

import pytest

from tests.benchmarks.formats import tool_samples as samples
from tests.benchmarks.formats.tool_samples import SHA, figures, noted, read


def test_torchbench_keys_name_the_test_and_the_metric():
    parsed = read(samples.TORCHBENCH)
    latency, memory, leak, failed = parsed.readings
    assert latency.case == "net/benchmark=test_bench,device=cuda,test=eval"
    assert (latency.value, latency.commit, latency.device) == (0.0045, SHA, "Test GPU")
    assert (memory.value, leak.value, leak.better) == (2**29, 1, "higher")
    assert (failed.metric, failed.unit, failed.broken[:18]) == (
        "latency",
        "s",
        "CUDA out of memory",
    )
    assert failed.case != latency.case
    assert noted(parsed, "not_implemented")


def test_other_userbenchmarks():
    metrics = {"test_eval[a-b-cuda-eager]_latency": 2, "net-train_cmem": 1, "v3_score": 990}
    assert figures(read({"environ": {}, "metrics": metrics})) == {
        ("a-b/device=cuda,mode=eager,test=eval", "latency"): 0.002,
        ("net/test=train", "cpu_peak_mem"): 2**30,
        ("v3_score", "score"): 990,
    }


def test_torchbenchs_pytest_results_are_of_pytorchs_commit_and_of_no_path():
    test = {"name": "t[net]", "params": {"model_path": "/a/net"}, "stats": {"mean": 1}}
    machine = {"pytorch_git_version": SHA}
    document = {"machine_info": machine, "commit_info": {"id": "abcdef12"}, "benchmarks": [test]}
    (each,) = read(document).readings
    (other,) = read(document | {"machine_info": {}}).readings
    assert (each.case, each.commit, each.former_case) == ("t[net]", SHA, other.case)


def test_inductors_performance():
    name = "inductor_no_cudagraphs_timm_models_amp_training_cuda_h100_performance_20250314.csv"
    parsed = read(samples.INDUCTOR, name)
    first = parsed.readings[0]
    assert (first.device, first.better) == ("cuda_h100", "higher")
    assert first.case == (
        "net/batch_size=8,compiler=inductor_no_cudagraphs,dev=cuda,dtype=amp,mode=training,"
        "suite=timm_models"
    )
    assert list(figures(parsed).values()) == pytest.approx(
        [
            1.5,
            0.0125,
            30.25,
            2.5e9,
            0,
            1.25,
            0.0805,
            20.5,
            1.505e9,
            2,
            *["the model did not run"] * 2,
        ]
    )
    assert noted(read(samples.INDUCTOR), "does not give the suite, dtype, mode")


def test_inductors_accuracy():
    rows = ["a,4,pass,0", "b,4,fail_accuracy,3", "c,0,OOM,0", "d,4,pass_due_to_skip,0"]
    parsed = read("\ncuda,".join(["dev,name,batch_size,accuracy,graph_breaks", *rows]))
    assert list(figures(parsed).values()) == [1, 0, 0, 3, "OOM"]
    assert parsed.readings[0].params == parsed.readings[-1].params
    assert noted(parsed, "'d' was skipped")


def test_columns_added_to_a_tools_table_keep_results_apart():
    rows = [f"cuda,net,1.5,{suite},{SHA}" for suite in ("a", "b")]
    parsed = read("\n".join(["dev,name,speedup,suite,commit", *rows]))
    assert [(each.params["suite"], each.commit) for each in parsed.readings] == [
        ("a", SHA),
        ("b", SHA),
    ]


@pytest.mark.parametrize("end", ["pt240-cu124-rtx4090", "pt291-cu128-4090"])
def test_timms_speeds_do_not_depend_on_versions(end):
    parsed = read(samples.TIMM, f"results/benchmark-infer-amp-nhwc-{end}.csv")
    case = "net/batch_size=256,img_size={},layout=nhwc,mode=infer,precision=amp"
    assert figures(parsed) == {
        (case.format(224), "samples_per_sec"): 5120.5,
        (case.format(224), "step_time"): 0.05025,
        (case.format(288), "samples_per_sec"): 2560.5,
        (case.format(288), "step_time"): 0.1005,
    }
    assert {each.device for each in parsed.readings} == {"rtx4090"}
    assert noted(parsed, "'infer_gmacs', 'param_count'")


def test_timms_two_modes_and_its_accuracy():
    both = {"model": "net", "infer_samples_per_sec": 9, "train_samples_per_sec": 3}
    assert [each.case for each in read(both).readings] == ["net/mode=infer", "net/mode=train"]
    text = "model,top1,top1_err,top5,cropt_pct,rank_diff\nnet,80.125,19.875,95.5,0.875,+2\n"
    top1, top5 = read(text, "results-imagenet-a-clean.csv").readings
    assert (top1.value, top5.value, top1.unit, top1.better) == (80.125, 95.5, "%", "higher")
    assert top1.params == {"dataset": "imagenet-a-clean", "crop_pct": 0.875}


def test_vllms_serving():
    parsed = read(samples.VLLM)
    first = parsed.readings[0]
    options = {"backend": "vllm", "num_prompts": 200, "request_rate": "inf", "tp": 2}
    assert (first.name, first.params) == ("net", {"benchmark": "serving", **options})
    assert (first.date.day, first.date.minute) == (14, 15)
    assert [(each.metric, each.value, each.better) for each in parsed.readings] == [
        ("request_throughput", 8.5, "higher"),
        ("mean_ttft", 0.15, "lower"),
        ("p99_ttft", 0.2, "lower"),
        ("failed", 0, "lower"),
    ]
    failed = read(samples.VLLM | {"completed": 0})
    assert set(figures(failed).values()) == {200, "no request was completed"}


def test_vllms_latency_and_throughput():
    latency = {"avg_latency": 1.5, "latencies": [1, 2], "percentiles": {"50": 1.5}}
    (each,) = read(latency, "latency_llama8B_tp2_monday.json").readings
    assert (each.case, each.samples) == ("llama8b/benchmark=latency,parallel=tp2", [1, 2])
    rates = {
        "elapsed_time": 2,
        "num_requests": 8,
        "requests_per_second": 4,
        "tokens_per_second": 64,
    }
    parsed = read(rates | {"total_num_tokens": 128})
    assert list(figures(parsed).values()) == [2, 4, 64]
    assert parsed.readings[0].case == "vllm/benchmark=throughput,num_requests=8"


@pytest.mark.parametrize(
    "content",
    [[samples.LLAMA], json.dumps(samples.LLAMA), samples.LLAMA_CSV, samples.LLAMA_MARKDOWN],
)
def test_llama_benchs_forms_agree(content):
    (each,) = read(content).readings
    assert each.case == "net 7B Q4_0/backend=CUDA,flash_attn=1,n_depth=64,n_prompt=512"
    assert (each.metric, each.value, each.commit) == ("tokens_per_second", 2000.5, SHA[:7])


@pytest.mark.parametrize("other", [{"n_threads": 4}, {"model_filename": "b"}, {"new_option": 1}])
def test_llama_benchs_settings_are_not_pooled(other):
    assert len(figures(read([samples.LLAMA, samples.LLAMA | other]))) == 2


def test_each_markdown_table_has_its_own_columns_and_build():
    other = samples.LLAMA_MARKDOWN.replace("| fa |", "| nkvo |").replace(SHA[:7], "abcdef1")
    first, second = read(samples.LLAMA_MARKDOWN + other).readings
    assert (first.commit, second.commit, second.params["no_kv_offload"]) == (SHA[:7], "abcdef1", 1)


@pytest.mark.parametrize("content", [samples.NVBENCH, samples.NVBENCH_OLD, samples.NVBENCH_CSV])
def test_nvbenchs_forms_agree(content):
    parsed = read(content)
    case = "copy/Elements=1024"
    assert figures(parsed) == {(case, "time"): 0.002, (case, "bandwidth_utilization"): 75}
    assert (parsed.readings[1].device, parsed.readings[1].better) == ("Test GPU", "higher")
    assert noted(parsed, "'Noise'")


def test_a_later_benchmarks_axis_follows_the_summaries():
    header = "Benchmark,Device,Device Name,Skipped,GPU Time (sec),Duration"
    rows = ["a,0,G,No,0.5,", "a,1,G,No,0.25,", "b,0,G,No,1.5,0.1", "b,0,G,No,2.5,0.2"]
    assert [each.case for each in read("\n".join([header, *rows])).readings] == [
        *("a/device_id=0", "a/device_id=1", "b/Duration=0.1", "b/Duration=0.2")
    ]


def test_tritons_unit_is_never_invented():
    parsed = read(samples.TRITON, "out/matmul-fp16_2025-03-14.csv")
    case = "matmul-fp16/M={},N=512,provider={}"
    assert figures(parsed) == {
        (case.format(256, "cuBLAS"), "value"): 4,
        (case.format(256, "Triton"), "value"): 5.5,
        (case.format(512, "cuBLAS"), "value"): 8,
        (case.format(512, "Triton"), "value"): "the value is NaN",
    }
    assert (parsed.readings[0].unit, parsed.readings[0].better_from) == ("", "default")
    parsed = read(samples.TRITON_LABELLED)
    first = parsed.readings[0]
    assert (first.case, first.value) == ("triton/provider=Triton,size=4096", 12.5e9)
    assert noted(parsed, "plot's name")


@pytest.mark.parametrize("text", ["name,torch (ms)\na,1.5", "op,size,p50 (ms),p99 (ms)\na,1,2,3"])
def test_other_tables_are_not_tritons(text):
    assert read(text).format == "table"


def test_a_plots_sizes_are_no_date_and_its_remarks_no_line():
    (each,) = read("N,Triton,Remarks,\n8.0,1.5,checked,", "mm-2048-1024-b16d128 (1).csv").readings
    assert (each.case, each.value) == ("mm-2048-1024-b16d128/N=8,provider=Triton", 1.5)
