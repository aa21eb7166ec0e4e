"""The JSON of `vllm bench latency`, `throughput` and `serve`, and of the scripts before them."""

import re
from collections.abc import Mapping

from benchmarks.formats.case_ids import normal_parameter
from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import ColumnRole, metric_in, role_of
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.documents import JsonObject, Row, list_at, text_at
from benchmarks.formats.file_names import read_name
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.paceline_rows import field_name
from benchmarks.formats.tools.common import note_left_out, sha_in

_KINDS = {
    "latency": [{"avg_latency", "latencies"}, {"avg_latency", "percentiles"}],
    "throughput": [{"elapsed_time", "requests_per_second", "tokens_per_second"}],
    "serving": [{"request_throughput", "completed"}, {"request_throughput", "mean_ttft_ms"}],
}
_UNITS = {
    "avg_latency": "s",
    "elapsed_time": "s",
    "failed": "",
    "spec_decode_acceptance_rate": "%",
} | dict.fromkeys(("requests_per_second", "tokens_per_second", "max_output_tokens_per_s"), "1/s")
_RATE = re.compile(r"\w+_(?:throughput|goodput)")
_LATENCY = re.compile(r"((?:mean|median|p[\d.]+)_\w+)_ms")
# Options, with the value that files from before each option stand for.
_OPTIONS = {"num_requests": None, "num_prompts": None, "request_rate": None, "backend": None} | {
    "burstiness": 1,
    "best_of": 1,
    "use_beam_search": False,
}
_NOT_READ = re.compile(
    r"(?:total|std|spec_decode|diffusion)_.*|duration|completed|max_concurrent_requests|rtfx"
    r"|concurrency|tokenizer_id|endpoint_type"
)
_NAME = {
    "model": r"(?:llama|mixtral|mistral|qwen|gemma|deepseek|phi|opt|gpt)[a-z\d.]*",
    "parallel": r"[tpde]p\d+",
    "workload": r"sharegpt|sonnet|random(?:_\d+_\d+)?|(?:in|out|bs|isl|osl)\d+",
    "dtype": "fp8|fp16|bf16|int4|int8|awq|gptq",
    "": "vllm|latency|throughput|serving|results?",
}


def _kind(content: JsonObject) -> str | None:
    keys = content.fields.keys()
    return next((kind for kind, sets in _KINDS.items() if any(own <= keys for own in sets)), None)


def _read(content: JsonObject, found: Collector) -> None:
    kind = _kind(content)
    # Some versions spell a key "request_goodput:".
    row = {key.rstrip(":"): each for key, each in content.fields.items() if each is not None}
    model, date = _model(text_at(row, "model_id")), text_at(row, "date") or ""
    patterns = _NAME if not model else {key: each for key, each in _NAME.items() if key != "model"}
    named, labels = read_name(found, patterns, [] if model else ["model"])
    name = model or named.pop("model", "vllm")
    sent, completed = row.get("num_prompts"), row.get("completed")
    if type(sent) is int and type(completed) is int and sent >= completed:
        row.setdefault("failed", sent - completed)  # which older versions do not count
    metrics = {key: each for key in row if (each := _metric(key))}
    others = {key: each for key, each in row.items() if key not in {"model_id", "date", *metrics}}
    samples = [read_number(each) for each in list_at(row, "latencies") if kind == "latency"]
    if samples:
        del others["latencies"]
    place = _place(others, {**named, "benchmark": kind}, labels, found)
    place["date"] = date_or_note(re.sub(r"\A(\d{8})-(\d{6})\Z", r"\1T\2", date), found)
    for key, (metric, unit) in metrics.items():
        value = read_number(row[key])
        has_failed = row.get("completed") == 0 and key != "failed"
        # As for the time between tokens, where each answer is one token.
        if value == 0 and kind == "serving" and not has_failed and key != "failed":
            note_left_out(found, [f"{key} = 0"])
            continue
        found.add(
            name,
            metric=metric,
            unit=unit,
            value=value,
            samples=samples if key == "avg_latency" else (),
            broken="no request was completed" * has_failed,
            better="higher" if unit == "%" else None,
            **place,
        )


def _model(model: str | None) -> str | None:
    """A model's name without the folder that it was loaded from."""
    if model and (cached := re.search(r"/models--([^/]+)/snapshots/", model[:1000])):
        return cached[1].replace("--", "/")
    is_path = model and (model.startswith(("/", ".", "~")) or model.count("/") > 1)
    return model.rstrip("/").rpartition("/")[2] if model and is_path else model


def _metric(key: str) -> tuple[str, str] | None:
    if match := _LATENCY.fullmatch(key[:100]):
        return match[1], "ms"
    unit = "1/s" if _RATE.fullmatch(key[:100]) else _UNITS.get(key)
    return None if unit is None else (key, unit)


def _place(others: Row, params: Row, labels: Mapping[str, str], found: Collector) -> Row:
    """Where the results belong, by the options and by the pairs that `--metadata` adds."""
    place: Row = {"params": params, "labels": dict(labels)}
    left_out = []
    for key, value in others.items():
        is_plain = not (isinstance(value, dict | list) or _NOT_READ.fullmatch(key[:100]))
        role = role_of(key, [value]) if is_plain else None
        if key in _OPTIONS:
            if normal_parameter(value) != _OPTIONS[key]:
                params[key] = str(value)
        elif field_name(key) == "commit" and sha_in(value):
            place["commit"] = value
        elif field_name(key) == "device":
            place["device"] = text_at(others, key)
        elif role is ColumnRole.LABEL:
            place["labels"][key] = value
        elif role in (ColumnRole.PARAMETER, ColumnRole.UNSURE) or (
            role is ColumnRole.METRIC and _is_set(key, value)
        ):
            params[key] = value
        else:
            left_out.append(key)
    note_left_out(found, left_out)
    return place


def _is_set(key: str, value: object) -> bool:
    """Whether a user set a number. `--metadata` writes text, and the tool its own as numbers."""
    return isinstance(value, str) and not metric_in(key)[1]


FORMAT = ResultFormat("vllm", lambda content: bool(_kind(content)), _read)
