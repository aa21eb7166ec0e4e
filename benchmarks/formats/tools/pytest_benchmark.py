"""pytest-benchmark's JSON: a test's `stats.mean`, which is always in seconds."""

from benchmarks.formats.collector import Collector
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.documents import (
    JsonObject,
    Row,
    list_at,
    lists_benchmarks,
    name_at,
    object_at,
    text_at,
)
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.tools.common import sha_in

_TORCHBENCH = ("pytorch_git_version", "torchbench_machine_config", "circle_project_name")


def _read(content: JsonObject, found: Collector) -> None:
    document, documents = content
    date = date_or_note(document.get("datetime"), found)
    machine = object_at(document, "machine_info")
    is_torchbench = not machine.keys().isdisjoint(_TORCHBENCH)
    if is_torchbench:
        found.note("the commit is TorchBench's own, and is left out; PyTorch's is read if given")
        commit = sha_in(machine.get("pytorch_git_version"))
    else:
        commit = _commit(object_at(document, "commit_info"), found)
    device = _processor(machine)
    for row in documents.each(document["benchmarks"], '"benchmarks"'):
        stats = object_at(row, "stats")
        params = former = _params(row, found)
        if is_torchbench and "model_path" in params:  # the test's name has the model
            found.note("'model_path' is left out")
            params = {key: value for key, value in params.items() if key != "model_path"}
        found.add(
            text_at(row, "fullname") or name_at(row, "name"),
            params=params,
            former_params=former,
            unit="s",
            value=read_number(stats.get("mean")),
            samples=_samples(stats, found),
            device=device,
            commit=commit,
            date=date,
        )


def _commit(info: Row, found: Collector) -> str | None:
    commit = sha_in(text_at(info, "id"))
    if commit and info.get("dirty"):
        found.note(f"measured with uncommitted changes on top of {commit[:12]}")
    return commit


def _processor(machine: Row) -> str | None:
    cpu = machine.get("cpu")
    return text_at(cpu, "brand_raw") or text_at(cpu, "brand") if isinstance(cpu, dict) else None


def _params(row: Row, found: Collector) -> Row:
    params = object_at(row, "params")
    # Such a value holds a memory address, and would start a new series with every run.
    stable = {key: value for key, value in params.items() if "UNSERIALIZABLE[" not in str(value)}
    if len(stable) < len(params):
        found.note("a parameter that pytest-benchmark could not serialise is left out")
    return stable


def _samples(stats: Row, found: Collector) -> list[float | None]:
    data = list_at(stats, "data")
    if all(type(each) in (int, float) for each in data):
        return [read_number(each) for each in data]
    found.note("stats.data holds more than numbers, so only the mean is read")
    return []


FORMAT = ResultFormat("pytest-benchmark", lists_benchmarks("machine_info", "stats"), _read)
