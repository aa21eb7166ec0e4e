"""The performance and accuracy CSVs of PyTorch's benchmarks/dynamo, TorchInductor's dashboard."""

from benchmarks.formats.case_ids import normal_parameter
from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import Row, name_at
from benchmarks.formats.file_names import read_name
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import is_number
from benchmarks.formats.tables import Cells, Table
from benchmarks.formats.tools.added_columns import AddedColumns
from benchmarks.formats.tools.common import note_skipped
from benchmarks.formats.units import PASS
from benchmarks.formats.values import has_passed, is_skipped

_UNITS = {
    "speedup": "",
    "abs_latency": "ms",
    "compilation_latency": "s",
    "compression_ratio": "",
    "eager_peak_mem": "GB",
    "dynamo_peak_mem": "GB",
    "calls_captured": "",
    "unique_graphs": "",
    "graph_breaks": "",
    "unique_graph_breaks": "",
    "autograd_captures": "",
    "autograd_compiles": "",
    "cudagraph_skips": "",
    "fallbacks_to_eager": "",
}
_NAME = {
    "suite": "torchbench|huggingface|timm_models|timm",
    "dtype": "amp(?:_bf16|_fp16)?|b?float(?:16|32|64)|bf16|fp16|fp32|int8|quant",
    "mode": "training|inference",
    "device": r"(?:cuda|cpu|xpu|mps|rocm|hpu)(?:_(?:x86(?:_zen)?|aarch64|[abh]\d+g?|mi\d+x?))?",
    "compiler": "inductor|aot|eager|dynamo|dynamic|(?:no_|with_)?cudagraphs|cpp_wrapper|freezing"
    "|(?:max_)?autotune|export|low_precision|deterministic|ts|nvfuser|nnc",
    "": "performance|accuracy",
}


def _recognises(table: Table) -> bool:
    is_timed = table.has("dev", "name", "speedup") or table.has("name", "speedup", "abs_latency")
    is_checked = table.has("dev", "name", "accuracy") or (
        table.has("name", "accuracy", "graph_breaks")
    )
    return is_timed or is_checked


def _read(table: Table, found: Collector) -> None:
    added = AddedColumns(table, {"dev", "name", "batch_size", "accuracy", *_UNITS}, found)
    needed = [key for key in ("suite", "dtype", "mode") if not table.has(key)]
    named, rest = read_name(found, _NAME, needed)
    device = named.pop("device", None)
    outcome = "speedup" if table.has("speedup") else "accuracy"
    for cells in table.rows(needed=1 + max(map(table.keys.index, ("name", outcome)))):
        name, params, labels = name_at(cells, "name"), dict(named), dict(rest)
        if "dev" in cells:
            params["dev"] = cells["dev"]
        if outcome == "accuracy":
            params["test"] = outcome
        # A model that did not run has batch size 0. Its check stays in one series all the same.
        if size := normal_parameter(table.parameter(cells.get("batch_size", "0"))):
            (labels if outcome == "accuracy" else params)["batch_size"] = size
        place = added.place(cells, params, labels, device or cells.get("dev"))
        if _has_run(name, cells, table, place, found):
            _add_metrics(name, cells, table, place, found)
            added.add_metrics(name, cells, place)


def _has_run(name: str, cells: Cells, table: Table, place: Row, found: Collector) -> bool:
    """Add a row's check or its failure. The other cells of a failed row are only padding."""
    accuracy, speedup = cells.get("accuracy", ""), cells.get("speedup", "")
    if word := next(filter(is_skipped, (accuracy[:200], speedup[:200])), None):
        note_skipped(found, name, word)
        return False
    has_run = True
    if accuracy and is_number(accuracy):
        value = table.value(accuracy, "accuracy")
        found.add(name, metric="accuracy", unit="", value=value, **place)
    elif has_passed(accuracy) or accuracy.lower() in ("fail", "fail_accuracy"):
        found.add(name, metric="accuracy", unit=PASS, value=accuracy, **place)
    elif accuracy or not table.has("speedup"):
        found.add(name, metric="accuracy", unit=PASS, broken=accuracy, **place)
        has_run = False
    value = table.value(speedup, "speedup")
    if table.has("speedup") and (not value or isinstance(value, str)):
        cause = value if isinstance(value, str) else "the model did not run"
        for metric in filter(table.has, ("speedup", "abs_latency")):
            found.add(name, metric=metric, unit=_UNITS[metric], broken=cause, **place)
        has_run = False
    if not has_run:
        found.note("the other figures of a model that did not run are left out")
    return has_run


def _add_metrics(name: str, cells: Cells, table: Table, place: Row, found: Collector) -> None:
    for metric, unit in _UNITS.items():
        if metric not in cells:
            continue
        value = table.value(cells[metric], metric)
        if unit == "GB" and cells.get("dev") == "cpu" and isinstance(value, float):
            found.note("peak memory on a CPU is divided by 100, as the runner scales a percentage")
            value /= 100
        found.add(name, metric=metric, unit=unit, value=value, **place)


FORMAT = ResultFormat("torchinductor", _recognises, _read)
