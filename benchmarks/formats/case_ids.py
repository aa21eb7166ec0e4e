"""Names a series by a result's name and parameters, as the built-in suites name their cases."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from benchmarks.digest import digest

LONGEST_CASE = 300
_WORD = re.compile(r"(?!(?:True|False|None|inf|nan)\Z)[A-Za-z_][\w.-]*", re.ASCII)
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,17}))(?:\.0+)?", re.ASCII)
# 3.10 is not among them, since it may be a version other than 3.1.
_FRACTION = re.compile(r"-?(?:0\.\d+|[1-9]\d*\.\d*[1-9]|\d(?:\.\d+)?[eE][-+]\d\d?)", re.ASCII)
_SHAPE = re.compile(r"[\[(](?:\d+, ?)+\d+[\])]", re.ASCII)
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


def normal_parameter(value: Any) -> Any:
    """One spelling of a parameter, so that 8, "8" and 8.0 are the same case."""
    if isinstance(value, dict):
        return {key: normal_parameter(each) for key, each in value.items()}
    if isinstance(value, list):
        return [normal_parameter(each) for each in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e18 else value
    if not isinstance(value, str):
        return value
    if whole := _WHOLE.fullmatch(text := value.strip()):
        return int(whole[1])
    if len(text) < 200 and _SHAPE.fullmatch(text):
        return [int(each) for each in text[1:-1].split(",")]
    if len(text) < 20 and _FRACTION.fullmatch(text):
        return normal_parameter(float(text))
    return _CONSTANTS.get(text.lower(), text or value)


def case_id(name: str, params: Mapping[str, Any]) -> str:
    text, exact = name, True
    if params and (built_in := _built_in(name, params)):
        text = built_in
    elif params:
        text += "/" + ",".join(f"{key}={_spell(params[key])}" for key in sorted(params))
        exact = all(_WORD.fullmatch(key) and _is_plain(value) for key, value in params.items())
    if exact and 0 < len(text) <= LONGEST_CASE and text.isprintable():
        return text
    # The spelling loses something, so a digest keeps such cases apart.
    mark = f"#{digest(name, dict(params))[:12]}"
    shown = text[: LONGEST_CASE - len(mark)]
    return "".join(each if each.isprintable() else " " for each in shown) + mark


def case_without(case: str, params: Mapping[str, Any], keys: Collection[str]) -> str:
    """The case that has these parameters, as it would be without some of them."""
    name = case.rpartition(f"/{min(params)}=")[0] if params else case
    return case_id(name, {key: each for key, each in params.items() if key not in keys})


def is_within(params: Mapping[str, Any], others: Mapping[str, Any]) -> bool:
    """Whether `others` has each of these parameters, with the same value."""
    return all(key in others and others[key] == value for key, value in params.items())


def _built_in(name: str, params: Mapping[str, Any]) -> str | None:
    if name == "swin dataloader" and params.keys() == {"num_workers"}:
        workers = params["num_workers"]
        return f"dataloader/swin-workers{workers}" if type(workers) is int else None
    if not _is_shape(params.get("input_shape")) or not _WORD.fullmatch(name):
        return None
    shape, ranks = _spell(params["input_shape"]), params.get("world_size")
    if len(params) == 1 and name != "ddp":
        return f"{name}/{shape}"
    if len(params) == 3 and params.get("ddp") is True and type(ranks) is int:
        model = "" if name == "resnet50" else f"{name}-"
        return f"ddp/{model}{shape}" + ("" if ranks == 2 else f"-ranks{ranks}")
    return None


def _spell(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, list) else str(value)


def _is_plain(value: object) -> bool:
    """Whether no other plain value is spelled the same."""
    if isinstance(value, str):
        return bool(_WORD.fullmatch(value))
    return value is None or isinstance(value, int | float) or _is_shape(value)


def _is_shape(value: object) -> bool:
    return (
        isinstance(value, list)
        and len(value) > 1
        and all(type(size) is int and size >= 0 for size in value)
    )
