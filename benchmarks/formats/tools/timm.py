"""What timm's benchmark.py and validate.py write, as in its results/ folder."""

from collections.abc import Callable, Collection, Iterator

from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import JsonObject, Row, name_at, text_at
from benchmarks.formats.file_names import NameParts, read_name
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.tables import Table
from benchmarks.formats.tools.added_columns import AddedColumns
from benchmarks.formats.tools.common import note_left_out
from benchmarks.formats.values import read_value

_MODES = ("infer", "train")
_SPEEDS = {"samples_per_sec": "samples/s"} | dict.fromkeys(
    ("step_time", "fwd_time", "bwd_time", "opt_time"), "ms"
)
_ACCURACIES = {"top1": "%", "top5": "%"}
_SIZES = ("batch_size", "img_size")
_PREPARATION = ("img_size", "crop_pct", "cropt_pct", "interpolation")
_READ = {"model", "error", *_ACCURACIES, *_PREPARATION} | {
    f"{mode}_{key}" for mode in _MODES for key in (*_SPEEDS, *_SIZES)
}
# These describe the model, or follow from other columns.
_LEFT_OUT = {"param_count", "top1_err", "top5_err", "top1_diff", "top5_diff", "rank_diff"} | {
    f"{mode}_{key}" for mode in _MODES for key in ("gmacs", "macts", "param_count")
}
_SPEED_NAME = {
    "precision": "amp(?:_bf16|_bfloat16)?|bf16|fp16|fp32|tf32|b?float(?:16|32)",
    "layout": "nchw|nhwc",
    "compiler": "dynamo|torchscript",
    "device": r"(?:rtx|gtx|pro)\d{4}[a-z]*|[2-5]0[6-9]0(?:ti)?|[abhv][1-3]00|a10g?|l4|l40s?|t4"
    r"|mi\d{3}x?|cpu(?:-[a-z]\d_[a-z\d]+)?",
    "": "model|benchmark|infer|train",
}
_ACCURACY_NAME = {
    "dataset": "(?:imagenet|in)v2(?:-matched-frequency)?|imagenet(?:-(?:a|r|real))?(?:-clean)?"
    "|sketch",
    "": "results",
}


def _is_speed(keys: Collection[str]) -> bool:
    return any(f"{mode}_samples_per_sec" in keys for mode in _MODES)


def _is_timms(keys: Collection[str]) -> bool:
    is_accuracy = "top1" in keys and "top5" in keys and ("top1_err" in keys or "crop_pct" in keys)
    return "model" in keys and (_is_speed(keys) or is_accuracy)


def _read_table(table: Table, found: Collector) -> None:
    added = AddedColumns(table, _READ | _LEFT_OUT, found)
    note_left_out(found, (key for key in table.keys if key in _LEFT_OUT))
    (named, rest), device = _read_name(table.keys, found)
    for cells in table.rows(needed=len(table.keys)):
        name = name_at(cells, "model")
        for params, metrics in _benchmarks(cells, table.keys, table.parameter):
            place = added.place(cells, named | params, rest, device)
            for key, (metric, unit) in metrics.items():
                value, cause = table.value(cells.get(key, ""), key), cells.get("error", "")
                cause = cause if value is None else ""
                found.add(name, metric=metric, unit=unit, value=value, broken=cause, **place)
            added.add_metrics(name, cells, place)


def _read_object(content: JsonObject, found: Collector) -> None:
    row = content.fields
    note_left_out(found, (key for key in row if key not in _READ))
    (named, rest), device = _read_name(row, found)
    for params, metrics in _benchmarks(row, row, str):
        place: Row = {"params": named | params, "labels": rest, "device": device}
        for key, (metric, unit) in metrics.items():
            value = read_value(row[key])
            found.add(name_at(row, "model"), metric=metric, unit=unit, value=value, **place)


def _read_name(keys: Collection[str], found: Collector) -> tuple[NameParts, str | None]:
    if not _is_speed(keys):
        return read_name(found, _ACCURACY_NAME, ["dataset"]), None
    parts = read_name(found, _SPEED_NAME, ["precision", "layout", "device"])
    device = parts.params.pop("device", None)
    # Newer files say 4090 where older ones say rtx4090.
    return parts, f"rtx{device}" if device and device[0].isdigit() else device


def _benchmarks(
    row: Row, keys: Collection[str], spell: Callable[[str], str]
) -> Iterator[tuple[Row, dict[str, tuple[str, str]]]]:
    """The parameters of each benchmark in a row, and the metric and unit of each of its keys."""

    def settings(prefix: str, names: tuple[str, ...]) -> Row:
        given = {key: text_at(row, prefix + key) for key in names}
        return {key.replace("cropt", "crop"): spell(text) for key, text in given.items() if text}

    for mode in _MODES:
        metrics = {f"{mode}_{key}": (key, unit) for key, unit in _SPEEDS.items()}
        if metrics := {key: each for key, each in metrics.items() if key in keys}:
            yield {"mode": mode, **settings(f"{mode}_", _SIZES)}, metrics
    if metrics := {key: (key, unit) for key, unit in _ACCURACIES.items() if key in keys}:
        yield settings("", _PREPARATION), metrics


TABLE_FORMAT = ResultFormat("timm", lambda table: _is_timms(table.keys), _read_table)
JSON_FORMAT = ResultFormat("timm", lambda content: _is_timms(content.fields), _read_object)
