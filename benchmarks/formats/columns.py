"""Tells what a column or key holds, from its name and, where that does not say, from its cells."""

import math
import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from benchmarks.formats.directions import better_by_name
from benchmarks.formats.numbers import is_number, read_number
from benchmarks.formats.text import words_of
from benchmarks.formats.units import find_unit, split_unit
from benchmarks.formats.values import is_flag, is_value, is_word


class ColumnRole(Enum):
    PARAMETER = auto()  # it tells benchmarks apart
    UNSURE = auto()  # whole numbers under a name that says nothing
    LABEL = auto()  # a version or the like, which seldom tells benchmarks apart
    METRIC = auto()
    STATISTIC = auto()  # of the value, such as its deviation
    STATUS = auto()
    RUN = auto()  # it differs from one run to the next


_QUANTITY = re.compile(
    r"([-+]?[\d.,]+(?:[eE][-+]?\d+)?)( ?(?:±|\+/-) ?[\d.,]+%?)? ?([^\W\d][\w/]*|%|×|)"
)
_BRACKETED = re.compile(r"(.+?)[ _]?[(\[]([^()\[\]]{1,30})[)\]]")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}.*|\d\d?:\d\d:\d\d.*|\d{8}[-_T]\d{4,6}")
_RUNS = "run|job|workflow|build|pipeline|request|trace|session|attempt|trial|repetition|rep"
_BY_NAME = [
    (
        ColumnRole.STATUS,
        "status|state|outcome|errors?_(?:message|msg)|failure_(?:reason|type|message)|exception|exit_code",
    ),
    (
        ColumnRole.RUN,
        rf"(?:{_RUNS})_?(?:id|name|number|no|num|index|idx|attempt)|run|attempt|trial|rep|repeat"
        r"|repetition|iteration|round|uuid|pid|notes?|remarks?|comments?|message|subject|author"
        r"|owner|extra|user_?name|log"
        r"|(?:.*_)?(?:date|datetime|timestamp|sha|commit|url|link|port|at)"
        r"|(?:start|end)_time|(?:git|commit)_.*|(?:.*_)?(?:output|out|result|results|save|log|tmp"
        r"|cache|download|profile|trace)_(?:\w+_)?(?:file|filename|path|dir|json|csv)|unnamed_0|",
    ),
    (
        ColumnRole.LABEL,
        "id|tag|branch|ref|case|description|host|hostname|runner|(?:.*_)?(?:version|hash|revision)",
    ),
    (
        ColumnRole.STATISTIC,
        r"(?:.*_)?(?:std|stdev|stddev|sd|stderr|sem|variance|deviation|cv|iqr|mad|ci|ci95|noise)"
        r"(?:_.*)?|min|max|range|margin|(?:lower|upper)(?:_bound|_value)?|low|high"
        r"|iterations|iters|rounds|runs|repetitions|repeats|(?:n|num)_samples|completed"
        r"|total_(?:input|output)(?:_tokens)?|(?:gpu|cpu)_temp(?:erature)?|(?:sm|gpu|mem)_clock.*",
    ),
    (
        ColumnRole.PARAMETER,
        r"(?:.*_)?(?:len|length|dim|dims|shape|width|height|depth|layers|heads|threads|workers|gpus"
        r"|nodes|ranks?|seed|batch|bs|lr|dropout|sparsity|density|temperature|concurrency|limit"
        r"|timeout|threshold|percentile|quantile|burstiness|scale|alpha|beta|eps|epsilon)"
        r"(?:_(?:ms|s|[kmg]i?b))?|(?:request|learning|arrival|target|offered)_(?:rate|[qr]ps)|top_[pk]"
        r"|(?:gpu_)?memory_(?:utilization|fraction)|(?:input|message|msg|buffer|payload|num|n)_bytes"
        r"|(?!(?:binary|code|wheel|library|heap|peak|model|memory)_)(?:.*_)?size(?:_(?:bytes|[kmg]i?b))?"
        r"|(?:chunk|block|buffer|bucket|page|tile|shard|message|payload)_(?:bytes|[kmg]i?b)"
        r"|bytes|[a-z]|(?:thread|worker|gpu|node|core|device|rank|element|layer|cpu)_count"
        r"|(?:n|num)_(?:prompts|tokens|iters|steps|elements|experts|devices|cores|classes|features"
        r"|gen|prompt|ctx|warps|stages|streams|beams|blocks|seqs|requests)(?:_.*)?",
    ),
]
_ROLES = [(role, re.compile(pattern)) for role, pattern in _BY_NAME]
_CHECK = re.compile(
    r"(?:is_|has_|all_)?(?:correct(?:ness)?|pass(?:ed)?|verified|(?:all)?close|accura(?:te|cy)|valid|ok"
    r"|success(?:ful)?|match(?:es)?|oom|nans?|failed|crashed|diverged)|.*_(?:ok|passed|correct)"
)
_AVERAGE = re.compile(r"mean|median|avg|average|best|p\d+(?:_\d+)?|percentiles")
_RUN_IF_A_NUMBER = re.compile(r"id|index|idx|build|job|pipeline|nightly|line|row|no")
_SWEEP_SPAN = 1.25
_LOAD = re.compile(r"(?!achieved|actual|measured|max|avg|mean)(?:.*_)?[qr]ps|rate|load")
_STATES = ("status", "state", "outcome")


@lru_cache(maxsize=4096)
def key_of(heading: str) -> str:
    """A heading in lower case, with underscores for spaces, as formats look columns up."""
    return re.sub(r"[\s-]", "_", heading[:200].strip().strip("\ufeff\"' ").lower())


def role_of(heading: str, cells: Sequence[object], *, beside_a_value: bool = False) -> ColumnRole:
    """A column's role, given some of its cells. `beside_a_value` says that a row has its value."""
    name, by_name = _role_by_name(heading)
    texts = [str(each) for each in cells if each not in (None, "")]
    numbers = [n for each in texts if is_number(each) and (n := read_number(each)) is not None]
    is_whole = all(each.is_integer() or not math.isfinite(each) for each in numbers)
    if numbers and _RUN_IF_A_NUMBER.fullmatch(name):
        return ColumnRole.RUN
    if name in ("error", "err", "failure", "failures"):
        if numbers and beside_a_value and name.startswith("err"):
            return ColumnRole.STATISTIC
        return ColumnRole.METRIC if numbers else ColumnRole.STATUS
    may_mislead = by_name in (ColumnRole.RUN, ColumnRole.STATISTIC) or name in _STATES
    if may_mislead and texts and all(map(_is_plain_word, texts)):  # a run may be "cold" or "warm"
        return ColumnRole.LABEL
    # Such as `ms_per_batch`, or an `index_size` of 3.27.
    is_measured = not is_whole and ("_per_" in name or "size" in name)
    if by_name and not (by_name is ColumnRole.PARAMETER and is_measured):
        return by_name
    if beside_a_value and _AVERAGE.fullmatch(name):
        return ColumnRole.STATISTIC
    if texts and all(map(_DATE.fullmatch, texts)):
        return ColumnRole.RUN
    is_named = bool(metric_in(heading)[1] or better_by_name(heading) or _AVERAGE.fullmatch(name))
    if name in ("precision", "count") and is_whole:  # 16 bits, or 1,000 elements
        is_named = False
    if numbers:
        return ColumnRole.METRIC if is_named else _role_of_numbers(texts, is_whole, beside_a_value)
    if texts and all(map(is_flag, texts)):
        return ColumnRole.METRIC if _CHECK.fullmatch(name) else ColumnRole.PARAMETER
    # A cell that cannot be read is then refused. As a parameter, it would split the series.
    if is_named and (name == "accuracy" or not texts or any(map(_looks_measured, texts))):
        return ColumnRole.METRIC
    if texts and all(map(is_word, texts)):
        return ColumnRole.STATUS if name == "result" and beside_a_value else ColumnRole.METRIC
    return ColumnRole.PARAMETER


def may_be_a_load(key: str) -> bool:
    """Whether a metric's name, such as `qps`, is also used for the load that a test applies."""
    return bool(_LOAD.fullmatch(key))


def looks_chosen(cell: object) -> bool:
    """Whether it is a number that a person might choose: one of few digits, or a power of two."""
    number = (read_number(str(cell)) or 0) if is_number(str(cell)) else math.nan
    return float(f"{number:.3g}") == number or math.frexp(number)[0] == 0.5


def is_a_sweep(cells: Sequence[object]) -> bool:
    """Whether these look chosen, and span more than repeated measurements do."""
    numbers = [read_number(str(each)) or 0 for each in cells if looks_chosen(each)]
    return len(numbers) == len(cells) and max(numbers) > _SWEEP_SPAN * min(numbers)


@lru_cache(maxsize=4096)
def metric_in(heading: str) -> tuple[str, str]:
    """The metric and the unit that a heading names, as in `Latency (ms)` or `tokens/s/gpu`."""
    heading = heading[:200].strip()
    if (match := _BRACKETED.fullmatch(heading)) and find_unit(match[2]).known:
        return key_of(match[1]), match[2]
    if len(heading) > 1 and find_unit(heading).known and find_unit(heading).better:
        return "", heading
    return split_unit(key_of(heading))


def quantity_in(cell: str) -> tuple[str, str] | None:
    """The number and the unit of a cell such as `12.5 ms` or `12.5 ± 0.2`."""
    match = _QUANTITY.fullmatch(cell) if len(cell) < 100 else None
    is_read = match and (match[2] or match[3]) and find_unit(match[3]).known
    return (match[1], match[3]) if match and is_read else None


@lru_cache(maxsize=4096)
def _role_by_name(heading: str) -> tuple[str, ColumnRole | None]:
    name = "_".join(words_of(heading[:200]))
    role = next((role for role, pattern in _ROLES if pattern.fullmatch(name)), None)
    return name, role


def _role_of_numbers(texts: Sequence[str], is_whole: bool, beside_a_value: bool) -> ColumnRole:
    """People choose parameters with few digits, so beside a value only long ones are measured."""
    if is_whole:
        return ColumnRole.UNSURE
    digits = max(
        len(re.sub(r"\D", "", each.lower().partition("e")[0]).strip("0")) for each in texts
    )
    return ColumnRole.UNSURE if beside_a_value and digits <= 3 else ColumnRole.METRIC


def _is_plain_word(text: str) -> bool:
    return text.isalpha() and not (is_word(text) or is_number(text))


def _looks_measured(text: str) -> bool:
    return is_value(text) or bool(re.match(r"[-+~<>]?\d", text))
