"""The "Speed stats" text of OneFlow's bot and of Paceline, and that bot's other comments."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from benchmarks.formats import limits
from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import JSON_START
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.text import shown, with_plain_newlines, without_log_marks
from benchmarks.formats.units import find_unit

_LONGEST_LINE = 5000
_NUMBER = r"[-+]?(?:nan|inf|[\d.,]++(?:e[-+]?\d++)?)"
_TIME = re.compile(rf" time: ?(?={_NUMBER} ?[a-zµμ]*+ ?(?:\(=|\(?$)|$)", re.IGNORECASE)
_FIGURES = re.compile(
    rf"(?P<mean>{_NUMBER}) ?(?P<mean_unit>[a-zµμ]*+) ?"
    rf"\(= ?(?P<total>{_NUMBER}) ?(?P<unit>[a-zµμ]*+) ?/ ?(?P<steps>\d{{1,12}})"
    r"(?: ?,(?P<details>.*))? ?\)[^()]*+",
    re.IGNORECASE,
)
_RESULT_START = re.compile(r" time: \S{1,40}+ \(=")
_CLUE = re.compile(r"time:|gpu\sname:|speed\sstats", re.IGNORECASE)
_GPU = re.compile(r"GPU Name:(.*)", re.IGNORECASE)
_HEADING = re.compile(r"Speed stats(?::|<|$)", re.IGNORECASE)
_NO_GPU = re.compile(r"none \((.*)\)")
_TAG = re.compile(r"</?(?:details|summary|pre|code|p|br) ?/?>|```", re.IGNORECASE)
# Marks, quoting, a logger's prefix and a clock all end the words that name a result.
_NOT_A_NAME = re.compile(r"\W.*|.*[:\]|]|\d\d:\d\d.*|\d{4}-\d\d-\d\d.*|INFO|DEBUG|WARNING")
_GLUED_MARK = re.compile("[✔❌✅\ufe0f]")
_DETAIL = re.compile(r"(?:[^,\[({]++|[\[({][^\])}]*+[\])}]*+)++")
_DOCS_LINK = re.compile(r"View latest API docs preview at:\s{0,9}<?(https?://[^\s<>()\"\0]+)")
_LABEL_REMOVAL = re.compile(
    r"CI failed when running job: ([^\n\0]{1,200}?)\. PR label \S{1,100} has been removed"
)


def has_speed_stats(text: str) -> bool:
    """Whether the text has a whole line of timings."""
    lines = _lines(without_log_marks(text))
    return any(
        (time := _TIME.search(line)) and _FIGURES.fullmatch(line, time.end()) for _, line in lines
    )


def _recognises(text: str) -> bool:
    if JSON_START.match(text.lstrip()) and text.rstrip().endswith(("}", "]")):
        return False
    return any(
        _HEADING.search(line) or _GPU.search(line) or (_TIME.search(line) and "(=" in line)
        for _, line in _lines(with_plain_newlines(text))
    )


def docs_links(text: str) -> list[str]:
    return _DOCS_LINK.findall(text)


def label_removals(text: str) -> list[str]:
    """The names of the jobs whose failure cost the pull request its label."""
    return _LABEL_REMOVAL.findall(text)


def _read(text: str, found: Collector) -> None:
    text = with_plain_newlines(text)
    if len(_RESULT_START.findall(text)) > limits.MOST_RESULTS:
        raise limits.TooLarge(limits.TOO_MANY_RESULTS)
    device = None
    frameworks: set[str] = set()
    empty_block = None  # the line of a heading that no result has followed yet
    for number, line in _lines(text):
        found.line = number
        if len(_RESULT_START.findall(line)) > 1:
            raise ValueError("several results stand on one line; copy them with their line breaks")
        if time := _TIME.search(line):
            framework, name = _subject(line[: time.start()])
            if figures := _FIGURES.fullmatch(line, time.end()):
                _add(framework, name, figures, device, found)
                frameworks.add(framework)
                empty_block = None
            elif "(" in line[time.end() :] or framework in frameworks or empty_block:
                found.note(f"left out, as it is cut off or garbled: {shown(line)}")
        elif "(=" in line and " time:" in line.lower():
            found.note(f"left out, as it is garbled: {shown(line)}")
        elif gpu := _GPU.search(line):
            device = gpu[1].strip()
            device = no_gpu[1] if (no_gpu := _NO_GPU.fullmatch(device)) else device
        elif _HEADING.search(line):
            _note_empty(empty_block, found)
            device, empty_block = None, number
    _note_empty(empty_block, found)
    _note_cut_end(text, frameworks, found)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that may matter, with their numbers, and with single spaces."""
    text = with_plain_newlines(text)
    number, end = 1, 0
    while clue := _CLUE.search(text, end):
        start = text.rfind("\n", 0, clue.start()) + 1
        number += text.count("\n", end, start)
        end = text.find("\n", clue.start())
        end = len(text) if end < 0 else end
        line = text[start:end]
        if len(line) > _LONGEST_LINE:  # so it ends in an open bracket, and is reported as cut off
            line = line[:_LONGEST_LINE] + "("
        yield number, " ".join(_TAG.sub(" ", line).split())


def _subject(text: str) -> tuple[str, str]:
    """The framework and the name. Only the loader's name has two words."""
    words: list[str] = []
    for word in reversed(_GLUED_MARK.sub(" ✔ ", text).split()):
        if _NOT_A_NAME.fullmatch(word):
            break
        words.insert(0, word)
    if [word.lower() for word in words[-2:]] == ["swin", "dataloader"]:
        return " ".join(words[:-2]), "swin dataloader"
    return " ".join(words[:-1]), "".join(words[-1:])


def _add(
    framework: str, name: str, figures: re.Match[str], device: str | None, found: Collector
) -> None:
    if not name:
        raise ValueError('no name stands before "time:"')
    units = [find_unit(figures[key][:50] or "s") for key in ("unit", "mean_unit")]
    if any(unit.symbol != "s" for unit in units):
        raise ValueError(f"{shown(figures[0])} is not in a unit of time")
    mark = "," if "," in figures["mean"] and "." not in figures["mean"] else "."
    total, mean = (read_number(figures[key], mark) or 0.0 for key in ("total", "mean"))
    steps = int(figures["steps"])
    seconds = units[0].convert(total) / steps if steps else None
    # The mean is rounded to its last digit.
    rounding = units[1].convert(10.0 ** -len(figures["mean"].partition(mark)[2]))
    if seconds and abs(seconds - units[1].convert(mean)) > rounding + abs(seconds) / 100:
        found.note("the time shown is not total ÷ iterations; the quotient is read")
    found.add(
        name,
        params=_params(figures["details"] or ""),
        framework=framework,
        unit="s",
        value=None if seconds is None else float(f"{seconds:.15g}"),
        broken="" if steps else "there were no iterations",
        device=device,
    )


def _params(details: str) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for detail in map(str.strip, _DETAIL.findall(details)):
        key, equals, value = (part.strip() for part in detail.partition("="))
        if equals:
            params[_key(key)] = _literal(value)
        elif detail.lower() not in ("", "backward is enabled"):  # it always is, in later forms
            params[_key(detail)] = True
    return params


def _key(text: str) -> str:
    key = text.replace(" ", "_")
    built_in = key.lower() in ("input_shape", "ddp", "world_size", "num_workers")
    return key.lower() if built_in else key


def _literal(text: str) -> object:
    if re.fullmatch(r"\d{1,18}", text, re.ASCII):
        return int(text)
    if re.fullmatch(r"[\[(](?:\d{1,18}, ?)*\d{1,18}[\])]", text, re.ASCII):
        return [int(size) for size in text[1:-1].split(",")]
    if re.fullmatch(r"True|False|-[1-9]\d{0,17}|-?\d+\.\d+(?:e-?\d+)?|\de-\d+", text, re.ASCII):
        return ast.literal_eval(text)
    return text


def _note_empty(heading_line: int | None, found: Collector) -> None:
    if heading_line:
        found.line = heading_line
        found.note("this Speed stats block has no results")


def _note_cut_end(text: str, frameworks: set[str], found: Collector) -> None:
    """Note a last line that starts a result, but is cut off before "time:"."""
    text = with_plain_newlines(text).rstrip()
    last = text[text.rfind("\n") + 1 :][:_LONGEST_LINE]
    start = _GLUED_MARK.sub("", last).strip()
    is_begun = any(start.startswith(f"{each} ") or each.startswith(start) for each in frameworks)
    if is_begun and "time:" not in last.lower():
        found.line = text.count("\n") + 1
        found.note(f"left out, as it is cut off or garbled: {shown(last)}")


FORMAT = ResultFormat("speed-stats", _recognises, _read)
