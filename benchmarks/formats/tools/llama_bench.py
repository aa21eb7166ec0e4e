"""llama-bench's JSON, JSON lines, CSV and Markdown: the tokens per second of a model's test."""

import re
from collections.abc import Sequence

from benchmarks.formats.case_ids import normal_parameter
from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import ColumnRole, role_of
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.documents import JsonObject, Row, list_at, name_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.tables import Table
from benchmarks.formats.text import shown, with_plain_newlines
from benchmarks.formats.tools.common import note_left_out, sha_in
from benchmarks.formats.values import Value, read_value

# A setting at its default is no parameter: Markdown omits it, and older versions lack it.
_OFF = (0, None, "", "auto", "0x0")
_DEFAULTS: dict[str, tuple[object, ...]] = {
    "n_batch": (2048,),
    "n_ubatch": (512,),
    "poll": (50,),
    "n_gpu_layers": (99, -1),
    "split_mode": ("layer",),
    "load_mode": ("mmap", "auto"),
    "fit_min_ctx": (0, 4096),
    **dict.fromkeys(("type_k", "type_v"), ("f16",)),
    **dict.fromkeys(("use_mmap", "mul_mat_q", "f16_kv", "repack"), (1,)),
}
_OLD_BACKENDS = {
    each.lower().replace(" ", "_"): each
    for each in ("CUDA", "OpenCL", "Vulkan", "Kompute", "Metal", "SYCL", "GPU BLAS", "BLAS", "RPC")
}
_READ = {"model_type", "model_filename", "backends", "build_commit", "test_time", "avg_ts"} | {
    *("samples_ts", "cpu_info", "gpu_info", *_OLD_BACKENDS)
}
_LEFT_OUT = {"build_number", "model_n_params", "avg_ns", "stddev_ns", "stddev_ts", "samples_ns"}
_HEADINGS = dict(
    pair.split("=")
    for pair in re.findall(
        r"\S+",
        "model=model_type size=model_size params=model_n_params backend=backends ngl=n_gpu_layers "
        "threads=n_threads sm=split_mode nkvo=no_kv_offload fa=flash_attn lm=load_mode "
        "embd=embeddings nopo=no_op_offload noh=no_host dev=devices ts=tensor_split mmap=use_mmap "
        "ot=tensor_buft_overrides fitt=fit_target fitc=fit_min_ctx dio=use_direct_io t/s=avg_ts",
    )
)
_HEADER = re.compile(r"^[^\S\n]*+\|\s*+model\s*+\|.{0,2000}\|\s*+t/s\s*+\|", re.M | re.I)
_TEST = re.compile(r"(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: @ d(\d+))?")
_BUILD = re.compile(r"\s*build:\s(\w+)\s\(\d+\)")


def _read_object(content: JsonObject, found: Collector) -> None:
    row = content.fields
    samples = [read_number(each) for each in list_at(row, "samples_ts")]
    _add(row, read_number(row["avg_ts"]), samples, found)


def _read_table(table: Table, found: Collector) -> None:
    for cells in table.rows(needed=len(table.keys)):
        row = cells | {"tensor_split": table.parameter(cells.get("tensor_split", ""))}
        _add(row, table.value(cells.get("avg_ts", ""), "avg_ts"), (), found)


def _read_markdown(text: str, found: Collector) -> None:
    """Each run prints a table with columns of its own, and then its build."""
    keys: list[str] = []
    waiting: list[tuple[int, Row]] = []
    for number, line in enumerate(with_plain_newlines(text).split("\n"), start=1):
        found.line = number
        cells = [each.strip() for each in line.strip().strip("|").split("|")]
        build = _BUILD.match(line)
        if build or _HEADER.match(line):
            _add_rows(waiting, build and build[1], found)
            keys = [] if build else [_HEADINGS.get(each.lower(), each) for each in cells]
        elif not (keys and line.lstrip().startswith("|")):
            if line.strip():
                found.note("the text around the table is left out")
        elif line.strip("|-: \t\xa0"):
            if len(cells) != len(keys) or not line.rstrip().endswith("|"):
                raise ValueError(f"the row does not have the header's {len(keys)} cells")
            waiting.append((number, dict(zip(keys, cells, strict=True))))
    _add_rows(waiting, None, found)


def _add_rows(rows: list[tuple[int, Row]], commit: str | None, found: Collector) -> None:
    for found.line, row in rows:
        test = name_at(row, "test")
        if not (test and (match := _TEST.fullmatch(" ".join(test.split())))):
            raise ValueError(f"{shown(test)} is not a test such as pp512 or tg128")
        del row["test"]
        row |= dict(zip(("n_prompt", "n_gen", "n_depth"), match.groups(), strict=True))
        value = read_value(name_at(row, "avg_ts").partition("±")[0])
        _add(row | {"build_commit": commit}, value, (), found)
    rows.clear()


def _add(row: Row, value: Value, samples: Sequence[Value], found: Collector) -> None:
    params, left_out = _settings(row)
    note_left_out(found, left_out)
    # Models of one type differ only in these, and Markdown has no file name.
    labels = {key: params.pop(key) for key in ["model_size"] if key in params}
    if path := text_at(row, "model_filename"):
        labels = {"model_file": re.split(r"[/\\]", path)[-1]}
    old = (name for key, name in _OLD_BACKENDS.items() if normal_parameter(row.get(key)))
    backend = params["backend"] = text_at(row, "backends") or next(old, "CPU")
    on_cpu = bool(re.search("CPU|(?<!GPU )BLAS|ZenDNN", backend))
    # With the whole model on a GPU, Markdown omits the threads unless they were set.
    if "n_threads" in params and not (on_cpu or params.keys() & {"n_gpu_layers", "n_cpu_moe"}):
        labels["n_threads"] = params.pop("n_threads")
    commit = sha_in(row.get("build_commit"))
    found.add(
        " ".join(name_at(row, "model_type").split()).replace(" mostly ", " "),
        params=params,
        labels=labels,
        unit="tokens/s",
        value=value,
        samples=samples,
        device=text_at(row, "gpu_info") or text_at(row, "cpu_info"),
        commit=commit,
        # Each test has a time of its own, which alone does not make it another run.
        date=date_or_note(row.get("test_time"), found) if commit else None,
    )


def _settings(row: Row) -> tuple[Row, list[str]]:
    """The settings that are not at their defaults, and the keys that are left out."""
    params, left_out = {}, []
    for key, cell in row.items():
        if key in _READ:
            continue
        value = normal_parameter(cell)
        if key in _LEFT_OUT or isinstance(value, list | dict) or _is_outcome(key, value):
            left_out.append(key)
        elif value not in _DEFAULTS.get(key, _OFF):
            params[key] = int(value) if isinstance(value, bool) else value
    return params, left_out


def _is_outcome(key: str, value: object) -> bool:
    """Whether a key that a fork or a script added differs from run to run."""
    is_figure = isinstance(value, float) and key != "tensor_split"
    return is_figure or role_of(key, []) in (ColumnRole.RUN, ColumnRole.STATISTIC)


JSON_FORMAT = ResultFormat(
    "llama-bench", lambda content: {"model_type", "avg_ts"} <= content.fields.keys(), _read_object
)
TABLE_FORMAT = ResultFormat(
    "llama-bench", lambda table: table.has("model_type", "avg_ts"), _read_table
)
MARKDOWN_FORMAT = ResultFormat(
    "llama-bench", lambda text: bool(_HEADER.search(with_plain_newlines(text))), _read_markdown
)
