"""Tells which way a result is better: by the file's word, else by its unit, else by its name."""

import re
from functools import lru_cache

from benchmarks.formats.readings import Basis, Better
from benchmarks.formats.text import shown, words_of
from benchmarks.formats.units import Unit

_UP, _DOWN = "higher|bigger|larger|greater|more|up|max", "lower|smaller|less|fewer|down|min"
_STATED = re.compile(rf"(?:custom_)?(?:({_UP})|{_DOWN})(?:imi[sz]e)?(?:_is)?(?:_better)?")
_STATED_WITHIN = re.compile(rf"(?:({_UP})|{_DOWN})_(?:is_)?better")
_HIGHER = re.compile(
    r"throughput|goodput|tput|bandwidth|bw|speed|speedup|acceleration|accuracy|acc|score|f1|auc|map"
    r"|top\d|precision|recall|bleu|rouge|psnr|ssim|m?iou|reward|[kmgtp]?flops|[kmgt]ops|[qrtfiw]ps"
    r"|iops|mfu|hfu|ipc|util|utili[sz]ation|efficiency|occupancy|coverage|compression|hit|success"
    r"|pass|passed|passrate|saving|gain|reduction|improvement|acceptance"
)
_LOWER = re.compile(
    r"(?:run|wall|cpu|up)?time|latency|latencies|duration|elapsed|delay|ttft|tpot|itl|e2el|slowdown"
    r"|overhead|loss|drop|degradation|error|err|diff|mse|rmse|mae|wer|perplexity|ppl|mem|memory|rss"
    r"|vram|size|byte|footprint|instruction|cycle|alloc|allocation|break|recompile|recompilation"
    r"|graph|miss|misses|fault|stall|spill|failure|failed|fallback|skip|cost|energy|power|count"
    r"|oom|nan|crash|crashed|timeout|retry|retries|overflow|diverged"
)
_MISHAPS = re.compile(r"(?:error|failure|fault|miss|drop|timeout|retrie|stall)e?s?")
_GAINS = {"saving", "savings", "saved", "reduction"}
_COUNTS = {"num", "n", "number"}
_PERIODS = {"s", "sec", "second", "ms", "min", "minute", "h", "hour"}
_COSTS = {"w", "watt", "j", "joule", "kwh", "dollar", "usd", "cycle"}


def read_better(word: str | None) -> Better | None:
    """A direction as a file states it: `higher`, `bigger is better` or `customSmallerIsBetter`."""
    if not (word and word.strip()):
        return None
    if match := _STATED.fullmatch("_".join(words_of(word[:100]))):
        return "higher" if match[1] else "lower"
    raise ValueError(f'"better" must be "lower" or "higher", not {shown(word)}')


@lru_cache(maxsize=4096)
def find_direction(unit: Unit, metric: str, name: str) -> tuple[Better, Basis]:
    """The direction of a result whose file has no field for it. `metric` may be empty."""
    for text in (metric, unit.symbol, name):
        if match := _STATED_WITHIN.search("_".join(words_of(text[:300]))):
            return "higher" if match[1] else "lower", "file"
        if arrows := {"↑", "↓"} & {*text[-3:]}:
            return "higher" if "↑" in arrows else "lower", "file"
    if unit.better and (opposite := _overruled(unit, metric, name)):
        return opposite, "name"
    if unit.better:
        return unit.better, "unit"
    # A benchmark's own name says what it measures only where nothing else does.
    texts = [metric, "" if unit.known else unit.symbol, "" if metric else name]
    if better := next(filter(None, map(better_by_name, texts)), None):
        return better, "name"
    return "lower", "default"


@lru_cache(maxsize=4096)
def better_by_name(name: str) -> Better | None:
    """The direction of the last word that has one: `mixed_precision_latency` is a latency."""
    words = words_of(name[:300].replace("/s", " per s").replace("speed_up", "speedup"))
    cut = next((at for at, word in enumerate(words) if word in ("per", "to") and at), len(words))
    head, below = words[:cut], {word.removesuffix("s") or word for word in words[cut + 1 :]}
    told = next(filter(None, map(_better_by_word, reversed(head))), None)
    if below & _PERIODS or (below & _COSTS and not told):
        return "lower" if "cost" in head or any(map(_MISHAPS.fullmatch, head[-1:])) else "higher"
    if head and head[0] in _COUNTS:
        return told if told and not head[-1].endswith("ops") else "lower"
    return told or ("higher" if head[-1:] == ["ops"] and len(head) == 1 else None)


def _better_by_word(word: str) -> Better | None:
    for spelling in (word, word.removesuffix("s")):
        if _HIGHER.fullmatch(spelling):
            return "higher"
        if _LOWER.fullmatch(spelling):
            return "lower"
    return None


def _overruled(unit: Unit, metric: str, name: str) -> Better | None:
    """The direction, where a unit means something else than usual: a slowdown in `x`, say."""
    words = words_of((metric or name)[:300])
    if unit.better == "lower":
        return "higher" if _GAINS & {*words_of(metric)[-1:]} else None
    counted = words_of(re.split("/|_per_", metric if "_per_" in metric else unit.metric)[0])
    is_cost = {"slowdown", "overhead", "count", "num", "number"} & {*words} or (
        {"relative", "normalized", "ratio"} & {*words} and better_by_name(metric or name) == "lower"
    )
    is_mishap = any(map(_MISHAPS.fullmatch, counted[-1:]))
    return "lower" if is_mishap or (unit.is_ambiguous and is_cost) else None
