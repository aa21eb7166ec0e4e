"""Says what a result's value is: a number, a check that passed or failed, or a failure."""

import json
import math
import re
from collections.abc import Sequence
from functools import lru_cache

from benchmarks.formats.directions import better_by_name
from benchmarks.formats.numbers import is_number, read_number
from benchmarks.formats.text import shown, words_of
from benchmarks.formats.units import PASS, Unit, find_unit

Value = float | str | None  # text is a word that `is_word` accepts

_SKIPPED = re.compile(r".*skip.*|not[ _]run|unsupported", re.IGNORECASE)
_PASSED = re.compile(
    r"pass(?:ed)?|ok|success(?:ful)?|succeeded|correct|true|yes|[✅✓✔]\ufe0f?", re.IGNORECASE
)
_FAILED = re.compile(
    r".*(?:fail|error|crash|time[d _-]*out|out[ _]of[ _]memory|differ|mismatch|abort|killed).*"
    r"|(?:.*_)?oom|broken|incorrect|wrong|false|no|[❌✗✘]",
    re.IGNORECASE,
)
_OF_SPEED = {"time", "latency", "duration", "speed", "speedup", "throughput", "bandwidth"}


def read_value(value: object, decimal_mark: str | None = ".") -> Value:
    """Parse a number or a word such as `pass` or `OOM`, or return None for no value."""
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str) and is_word(value.strip()):
        return value.strip()
    return read_number(value, decimal_mark)


def is_value(text: str) -> bool:
    return is_number(text) or is_word(text.strip())


def is_word(text: str) -> bool:
    return len(text) <= 200 and (has_passed(text) or has_failed(text) or is_skipped(text))


def is_flag(word: str) -> bool:
    return word.lower() in ("true", "false", "yes", "no")


def has_passed(word: str) -> bool:
    return bool(_PASSED.fullmatch(word))


def has_failed(word: str) -> bool:
    return bool(_FAILED.fullmatch(word)) and not is_skipped(word)


def is_skipped(word: str) -> bool:
    return bool(_SKIPPED.fullmatch(word))


def read_words(words: Sequence[str], unit: str, metric: str) -> tuple[str, float | None, str]:
    """The unit, the value and the cause of having none, for a result that is given in words."""
    word = min(words, key=lambda each: (is_skipped(each), has_passed(each)))
    if is_flag(word) and not unit and better_by_name(metric) == "lower":  # such as `has_nan`
        return unit, float(any(map(has_passed, words))), ""
    if is_check(word, find_unit(unit[:50]), metric):
        return PASS, float(has_passed(word)), ""
    if has_passed(word):
        raise ValueError(f"{shown(word)} is not a number")
    return unit, None, word


def is_check(word: str, unit: Unit, metric: str) -> bool:
    """Whether a word is a check's outcome. Otherwise it says why a measurement has no number."""
    if unit.symbol == PASS or (unit.known and unit.symbol):
        return unit.symbol == PASS
    return has_passed(word) or "accuracy" in words_of(metric) or not better_by_name(metric)


@lru_cache(maxsize=4096)
def may_be_zero(unit: Unit, metric: str) -> bool:
    """A count or a size may be zero. A time or a speed of zero is how tools report a failure."""
    if unit.symbol == "s" or (unit.better == "higher" and unit.symbol != PASS):
        return False
    return bool(unit.symbol and unit.known) or not _OF_SPEED & {*words_of(metric)[-1:]}


def flaw(number: float | None, *, allow_zero: bool) -> str:
    """Why a number is not a valid measurement, or empty if it is one."""
    if number is None:
        return "missing"
    if 0 < number < math.inf or (number == 0 and allow_zero):
        return ""
    if math.isnan(number):
        return "NaN"
    return "zero" if number == 0 else "negative" if number < 0 else "infinite"
