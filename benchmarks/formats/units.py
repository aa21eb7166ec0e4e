"""Normalises units, and says what each tells of a metric's name and direction."""

import re
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from benchmarks.formats.readings import Better

_SECONDS = {
    spelling: Decimal(factor)
    for factor, spellings in {
        "1e-12": "ps picosecond",
        "1e-9": "ns nsec nanosecond",
        "1e-6": "us μs usec μsec microsecond",
        "1e-3": "ms msec millisecond milli",
        "1": "s sec second",
        "60": "min minute",
        "3600": "h hr hour",
    }.items()
    for spelling in spellings.split()
}
_BYTES = {"b": Decimal(1), "byte": Decimal(1)} | {
    spelling: Decimal(base**power)
    for power, prefix in enumerate(["kilo", "mega", "giga", "tera"], start=1)
    for spelling, base in [
        (f"{prefix[0]}b", 1000),
        (f"{prefix}byte", 1000),
        (f"{prefix[0]}ib", 1024),
    ]
}
_MULTIPLES = {"k": Decimal(10**3), "M": Decimal(10**6), "G": Decimal(10**9), "T": Decimal(10**12)}
_REPETITIONS = {"", "1", "op", "operation", "it", "iter", "iteration", "step", "item", "call"}
_PER_SECOND = {"hz": "1/s", "ops": "1/s", "fps": "frames/s", "qps": "queries/s"} | {
    f"{multiple.lower()}flops": f"{multiple}flop/s" for multiple in ["", *_MULTIPLES]
}
_BITS = re.compile(r"[KMGT]i?b\b")
_PER = re.compile(r"/|[ _]per[ _]", re.IGNORECASE)
# These stay as they are spelled, and only tell the direction.
_GAIN = re.compile(
    r"x|×|times|[kmgtp]?(?:fl|i)?ops?|[kmgt]?(?:bps|bit/s)|[kmg]?[qrtfiw]ps"
    r"|[^/]+(?:/[^/]+)*/ ?(?:s|sec|second|ms|min|minute|h|hour|w|watt|j|joule|\$)(?:/[^/]+)*"
)
_COST = re.compile(r"[mk]?(?:j|joules?|w|watts?|wh)|cycles?|allocs?|instructions?|bits?|usd|\$")
_BRACKETED = re.compile(r"(.+?)[ _]?[(\[]([^()\[\]]{1,20})[)\]]")
_SUFFIXED = re.compile(r"(.+)_(ns|us|ms|s|secs?|seconds|bytes|[kmg]i?b)", re.IGNORECASE)
_RATE = re.compile(r"(?:per_s|per_sec|per_second|/s|tok_s|tokens_s)\Z", re.IGNORECASE)
PASS = "pass"  # the unit of a check, whose value is 1 or 0


@dataclass(frozen=True)
class Unit:
    symbol: str
    metric: str  # for a result that names none
    factor: Decimal = Decimal(1)
    better: Better | None = None
    known: bool = True
    is_ambiguous: bool = False  # the result's name may overrule `better`

    def convert(self, number: float) -> float:
        # In decimal, so that 43.8 ms and 0.0438 s are the same float.
        return number if self.factor == 1 else float(Decimal(repr(number)) * self.factor)


@lru_cache(maxsize=256)
def find_unit(spelling: str) -> Unit:
    spelling = spelling.strip()
    typed = unicodedata.normalize("NFKC", spelling).removesuffix(".")
    if typed != spelling and is_converted(meant := find_unit(typed)):
        return meant
    amount, *per = (part.strip() for part in _PER.split(spelling, maxsplit=1))
    if not per and (rate := _PER_SECOND.get(amount.lower())):
        return replace(find_unit(rate), is_ambiguous=amount.lower() == "ops")
    seconds = _look_up(_SECONDS, amount)
    size = None if _BITS.match(amount) else _look_up(_BYTES, amount)
    if per and (period := _look_up(_SECONDS, per[0])) and not seconds:
        if size:
            return Unit("B/s", "bandwidth", size / period, "higher")
        return _rate(amount, period)
    of_what = "" if not per or _is_repetition(per[0]) else f"_per_{per[0].lower()}"
    if seconds:
        return Unit("s", f"time{of_what}", seconds, "lower")
    if size:
        return Unit("B", f"memory{of_what}", size, "lower")
    if spelling.lower() in ("", "count"):
        return Unit("", "count")
    if spelling.lower() in ("%", "percent"):
        return Unit("%", "percent")
    if spelling.lower() == PASS:
        return Unit(PASS, "check", better="higher")
    plain = _PER.sub("/", spelling.lower())
    if _COST.fullmatch(plain.partition("/")[0].strip()) and not plain.endswith("/s"):
        return Unit(spelling, spelling, better="lower")
    if _GAIN.fullmatch(plain) and plain not in ("op", "flop"):
        return Unit(spelling, spelling, better="higher", is_ambiguous="/" not in plain)
    return Unit(spelling, spelling, known=False)


def split_unit(name: str) -> tuple[str, str]:
    """A metric's name and the unit that ends it, as in `latency (ms)` or `latency_ms`."""
    if len(name) > 200:
        return name, ""
    if (match := _BRACKETED.fullmatch(name)) and is_converted(find_unit(match[2])):
        return match[1], match[2]
    if _RATE.search(name):
        return name, "B/s" if name.lower().startswith("bytes_per") else "1/s"
    match = _SUFFIXED.fullmatch(name)
    if match and not match[1].lower().endswith("_per"):
        if rate := _SUFFIXED.fullmatch(match[1]):  # bandwidth_gb_s
            return rate[1], f"{rate[2]}/{match[2]}"
        return match[1], match[2]
    return name, ""


def is_converted(unit: Unit) -> bool:
    """Whether every spelling of it becomes the same symbol."""
    return unit.symbol in ("s", "B", "1/s", "B/s", "%", "")


def _rate(things: str, period: Decimal) -> Unit:
    multiple, rest = _MULTIPLES.get(things[:1], Decimal(1)), things[1:].strip()
    if multiple > 1 and (_is_repetition(rest) or rest.lower() in ("flop", "flops")):
        things = rest
    else:
        multiple = Decimal(1)
    metric = "throughput" if _is_repetition(things) else f"{things.lower()}_per_second"
    return Unit("1/s", metric, multiple / period, "higher")


def _is_repetition(word: str) -> bool:
    return word.lower().removesuffix("s") in _REPETITIONS


def _look_up(factors: dict[str, Decimal], word: str) -> Decimal | None:
    word = word.casefold()  # which also makes the micro sign a mu
    return factors.get(word) or (factors.get(word.removesuffix("s")) if len(word) > 3 else None)
