"""A small file in the shape of each tool's output. All figures are synthetic."""

import json

from benchmarks.formats.detect import read_results

SHA = "3f2a9c1d" * 5


def read(content, name=""):
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    return read_results(text.encode(), name)


def figures(parsed):
    """Each value, or cause of having none, by its case and metric."""
    found = {(each.case, each.metric): each.broken or each.value for each in parsed.readings}
    assert len(found) == len(parsed.readings)
    return found


def noted(parsed, text):
    return any(text in note for note in parsed.notes)


INDUCTOR = """\
dev,name,batch_size,speedup,abs_latency,compilation_latency,dynamo_peak_mem,graph_breaks
cuda,net,8,1.5,12.5,30.25,2.5,0
cpu,net,8,1.25,80.5,20.5,150.5,2
cuda,huge,0,0.0,0.0,0,0,0
"""
TIMM = """\
model,infer_img_size,infer_batch_size,infer_samples_per_sec,infer_step_time,infer_gmacs,param_count
net,224,256,5120.5,50.25,1.5,11.5
net,288,256,2560.5,100.5,2.5,"1,011.50"
"""
TRITON = """\
M,N,cuBLAS,Triton
256.000000,512.000000,4.000000,5.500000
512.000000,512.000000,8.000000,
"""
TRITON_LABELLED = "size,Triton (GB/s),Torch (GB/s)\n4096.000000,12.500000,10.250000\n"
TEST_BENCH = "model=net, test=eval, device=cuda, bs=None, extra_args={}, metric={}"
TORCHBENCH = {
    "name": "test_bench",
    "environ": {"pytorch_git_version": SHA, "pytorch_version": "2.4.0", "device": "Test GPU"},
    "metrics": {
        TEST_BENCH.format([], "latencies"): 4.5,
        TEST_BENCH.format([], "gpu_peak_mem"): 0.5,
        TEST_BENCH.format([], "memleak"): "False",
        TEST_BENCH.format(["--precision", "fp16"], "latencies"): "CUDA out of memory. Tried 2 GiB",
        TEST_BENCH.format(["--jit"], "latencies"): "not_implemented",
    },
}
VLLM = {
    "date": "20250314-101500",
    "backend": "vllm",
    "model_id": "/models/net",
    "tokenizer_id": "/models/net",
    "num_prompts": 200,
    "tp": "2",
    "request_rate": "inf",
    "burstiness": 1.0,
    "max_concurrency": None,
    "duration": 25.5,
    "completed": 200,
    "total_output_tokens": 4000,
    "request_throughput": 8.5,
    "request_goodput:": None,
    "ttfts": [0.1, 0.2],
    "max_concurrent_requests": 31,
    "mean_ttft_ms": 150.0,
    "std_ttft_ms": 5.0,
    "p99_ttft_ms": 200.0,
}
LLAMA = {
    "build_commit": SHA[:7],
    "build_number": 12,
    "cpu_info": "Test CPU",
    "gpu_info": "Test GPU",
    "backends": "CUDA",
    "model_filename": "models/a.gguf",
    "model_type": "net 7B Q4_0",
    "model_size": 3825065984,
    "n_batch": 2048,
    "n_threads": 8,
    "n_gpu_layers": 99,
    "flash_attn": True,
    "tensor_split": "0.00",
    "use_mmap": True,
    "n_prompt": 512,
    "n_gen": 0,
    "n_depth": 64,
    "test_time": "2025-03-14T10:00:00Z",
    "avg_ns": 250000,
    "avg_ts": 2000.5,
    "stddev_ts": 0.5,
}
LLAMA_CSV = "\n".join(
    [",".join(LLAMA), ",".join(f'"{1 if each is True else each}"' for each in LLAMA.values()), ""]
)
LLAMA_MARKDOWN = f"""\
ggml_cuda_init: found 1 CUDA devices:
| model       |     size | params | backend | ngl | fa |        test |            t/s |
| ----------- | -------: | -----: | ------- | --: | -: | ----------: | -------------: |
| net 7B Q4_0 | 3.56 GiB | 6.74 B | CUDA    |  99 |  1 | pp512 @ d64 | 2000.50 ± 0.50 |

build: {SHA[:7]} (12)
"""
_SUMMARIES = [
    ("nv/cold/sample_size", "Samples", "sample_size", "40"),
    ("nv/cold/time/gpu/mean", "GPU Time", "duration", "0.002"),
    ("nv/cold/time/gpu/stdev/relative", "Noise", "percentage", "0.01"),
    ("nv/cold/bw/global/utilization", "BWUtil", "percentage", "0.75"),
]


def _nvbench(states):
    devices = [{"id": 0, "name": "Test GPU"}]
    return {"devices": devices, "benchmarks": [{"name": "copy", "states": states}]}


NVBENCH = _nvbench(
    [
        {
            "device": 0,
            "axis_values": [{"name": "Elements", "type": "int64", "value": "1024"}],
            "summaries": [
                {
                    "tag": tag,
                    "name": name,
                    "hint": hint,
                    "data": [{"name": "value", "value": value}],
                }
                for tag, name, hint, value in _SUMMARIES
            ],
        },
        {"device": 0, "summaries": None, "is_skipped": True, "skip_reason": "too small"},
    ]
)
NVBENCH_OLD = _nvbench(
    {
        "Device=0 Elements=2^10": {
            "device": 0,
            "axis_values": {"Elements": {"type": "int64", "value": "1024"}},
            "summaries": {
                f"{name} (Cold)": {
                    "hint": {"value": hint},
                    "short_name": {"value": name},
                    "value": {"value": value},
                }
                for _, name, hint, value in _SUMMARIES
            },
        }
    }
)
NVBENCH_CSV = """\
Benchmark,Device,Device Name,Elements (pow2),Elements,Skipped,\
Samples,Noise,GPU Time (sec),Noise,BWUtil
copy,0,Test GPU,2^10,1024,No,40,0.02,0.002,0.01,0.75
copy,0,Test GPU,2^2,4,Yes,,,,,
"""
ASV = {
    "commit_hash": SHA,
    "env_name": "py3.12",
    "date": 1741946400000,
    "params": {"machine": "box"},
    "result_columns": ["result", "params", "version", "samples"],
    "results": {
        "b.time_sum": [[0.5, None, float("nan"), 2.0], [["1", "2"], ["'a'", "'b'"]]],
        "b.peakmem_sum": [[4096], [], "c0de", [[4000, 4192]]],
        "b.track_speed": [[3.5], []],
    },
    "version": 2,
}
HYPERFINE = {
    "results": [
        {
            "command": "ls 2 | wc",
            "mean": 0.25,
            "stddev": 0.05,
            "times": [0.2, 0.3],
            "exit_codes": [0, 0],
            "parameters": {"n": "2", "cache": "cold"},
        }
    ]
}
HYPERFINE_2 = {
    "schema_version": 2,
    "results": [
        {
            "command": "/bin/ls 2 | wc",
            "name": "ls 2 | wc",
            "measurements": [
                {"time_wall_clock": {"value": each, "unit": "second"}, "exit_code": 0}
                for each in (0.2, 0.3)
            ],
            "summary": {"time_wall_clock": {"unit": "second", "mean": 0.25}, "time_user": {}},
            "parameters": {"n": {"value": "2"}, "cache": {"value": "cold"}},
        }
    ],
}
HYPERFINE_CSV = """\
command,mean,stddev,median,user,system,min,max,parameter_cache,parameter_n
ls 2 | wc,0.25,0.05,0.25,0.1,0,0.2,0.3,cold,2
"""
HYPERFINE_2_CSV = """\
command,time_wall_clock_unit,time_wall_clock_mean,time_wall_clock_min,parameter_cache
ls 2 | wc,ms,250,200,cold
"""
HYPERFINE_MARKDOWN = """\
| Command | Mean [ms] | Min [ms] | Max [ms] | Relative |
|:---|---:|---:|---:|---:|
| `ls 2 \\| wc (cache = cold)` | 250.0 ± 50.0 | 200.0 | 300.0 | 1.00 |
"""
BENCHER = {
    "parse": {"latency": {"value": 250.0, "lower_value": 240.0}, "Throughput": {"value": 4}},
    "app-bencher-ignore": {"file-size": {"value": 2048}},
}
BENCHER_1 = {"parse": [{"parameters": {"n": 2}, "measures": {"latency": {"value": 5, "p99": 9}}}]}


def history(tool, *benches):
    runs = [
        {"commit": {"id": sha}, "date": 1741946400000, "tool": tool, "benches": benches}
        for sha in (SHA, SHA[::-1])
    ]
    return {"lastUpdate": 1741946400000, "repoUrl": "", "entries": {"Benchmark": runs}}


HISTORY = history("cargo", {"name": "fib", "value": 250, "range": "± 5", "unit": "ns/iter"})
DATA_JS = f"window.BENCHMARK_DATA = {json.dumps(HISTORY, indent=2)}"
GOOGLE = {
    "context": {},
    "benchmarks": [
        {"name": "BM_Copy<a, b>/8", "iterations": 9, "real_time": time, "cpu_time": 1}
        | {"time_unit": "us", "bytes_per_second": 2**31, "Allocs": 0, "time_ms": 1500}
        for time in (1.5, 2.5)
    ],
}
GOOGLE_CSV = """\
Running ./bench
name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,\
error_occurred,error_message,"Allocs","time_ms"
"BM_Copy<a, b>/8",9,1.5,1,us,2147483648,,,,,0,1500
"BM_Copy<a, b>/8",9,2.5,1,us,2147483648,,,,,0,1500
"BM_Copy<a, b>/8_mean",2,2,1,us,2147483648,,,,,0,1500
"BM_Copy<a, b>/8_stddev",2,0.7,0,us,0,,,,,0,0
"BM_Copy<a, b>/8_cv",2,0.35,0,,0,,,,,0,0
"BM_Copy<a, b>/8_max",2,2.5,1,us,2147483648,,,,,0,1500
"BM_Copy_BigO",,0.2,0.2,N,,,,,
"BM_Later",,,,,,,,false,"not today"
"""
GOOGLE_CONSOLE = """\
Running ./bench
-------------------------------------------------------------------
Benchmark                Time       CPU   Iterations UserCounters...
-------------------------------------------------------------------
BM_Copy<a, b>/8       1.50 us   1.00 us            9 Allocs=0 bytes_per_second=2Gi/s time_ms=1.5k
BM_Copy<a, b>/8       2.50 us   1.00 us            9 Allocs=0 bytes_per_second=2G/s time_ms=1.5k
BM_Copy<a, b>/8_mean  2.00 us   1.00 us            2 Allocs=0 bytes_per_second=2Gi/s time_ms=1.5k
BM_Copy<a, b>/8_cv    35.0 %    0.00 %             2 Allocs=0.00%
BM_Copy_BigO          0.20 N    0.20 N
BM_Later              SKIPPED: 'not today'
"""
GOOGLE_TABULAR = """\
Benchmark                Time       CPU   Iterations     Allocs bytes_per_second    time_ms
BM_Copy<a, b>/8       1.50 us   1.00 us            9          0            2Gi/s       1.5k a label
BM_Copy<a, b>/8       2.50 us   1.00 us            9          0            2Gi/s       1.5k a label
"""
