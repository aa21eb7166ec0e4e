"""Does a pull request pass the speed gate? A pure function of its runs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from benchmarks.config import bot
from benchmarks.evidence import Side
from benchmarks.judging.assess import Outcome
from benchmarks.judging.summary import counts
from benchmarks.judging.verdict import Judgement, Verdict

MISSING = "a missing measurement"  # one key for all: what is missing differs from run to run


class Result(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    NOT_MEASURED = "not measured"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Measurement:
    """One pool's part. `missing` says why it is incomplete."""

    pool: str
    outcomes: Sequence[Outcome] = ()
    pending: bool = False
    is_rerun: bool = False
    missing: str = ""
    finished_at: datetime | None = None


@dataclass(frozen=True)
class Objection:
    """`ceiling` is the size up to which accepting it would reach; None if it cannot be accepted."""

    key: str
    text: str
    result: Result = Result.FAILED
    size: float = 0.0
    ceiling: float | None = 0.0


@dataclass(frozen=True)
class Waiver:
    ceilings: Mapping[str, float]
    actor: str
    reason: str

    def covers(self, objection: Objection) -> bool:
        return objection.ceiling is not None and objection.size <= self.ceilings.get(
            objection.key, -1
        )


@dataclass(frozen=True)
class Gate:
    result: Result
    required: bool
    why: str = ""
    objections: Sequence[Objection] = ()  # those that stand
    waivers: Sequence[Waiver] = field(default=())  # those that lifted one
    rerun_pending: bool = False
    decided_at: datetime | None = None


def is_required(config: bot.Gate, labels: Collection[str]) -> bool:
    return config.mode == "required" or (config.mode == "label" and has_label(labels, config.label))


def has_label(labels: Collection[str], wanted: str) -> bool:
    return wanted.casefold() in {label.casefold() for label in labels}


def slowdown_key(case: str, pool: str) -> str:
    return f"a slowdown of {case} (pool {pool})"


def memory_key(case: str, pool: str) -> str:
    return f"more memory in {case} (pool {pool})"


def decide(
    config: bot.Gate,
    labels: Collection[str],
    measurements: Sequence[Measurement],
    waivers: Sequence[Waiver] = (),
) -> Gate:
    required = is_required(config, labels)
    if pending := [each for each in measurements if each.pending]:
        rerun = any(each.is_rerun for each in pending)
        return Gate(Result.PENDING, required, "it is being measured", rerun_pending=rerun)
    raised = [objection for each in measurements for objection in _objections(config, each)]
    standing = [each for each in raised if not any(waiver.covers(each) for waiver in waivers)]
    standing.sort(
        key=lambda each: (each.result is not Result.FAILED, each.ceiling is not None, -each.size)
    )
    more = f", and {len(standing) - 1} more" if len(standing) > 1 else ""
    return Gate(
        standing[0].result if standing else Result.PASSED,
        required,
        standing[0].text + more if standing else "",
        standing,
        [waiver for waiver in waivers if any(map(waiver.covers, raised))],
        decided_at=max((m.finished_at for m in measurements if m.finished_at), default=None),
    )


def _objections(config: bot.Gate, measurement: Measurement) -> Iterator[Objection]:
    if measurement.missing:
        yield Objection(MISSING, measurement.missing, Result.NOT_MEASURED)
    for outcome in filter(counts, measurement.outcomes):
        case = outcome.case
        where = f"{case.id} (pool {measurement.pool})"
        if outcome.at_fault is Side.HEAD:
            yield Objection(f"a crash of {where}", f"{case.id} is broken", ceiling=None)
        elif outcome.verdict is Verdict.BROKEN:
            yield Objection(MISSING, f"base is broken in {case.id}", Result.NOT_MEASURED)
        if outcome.time and outcome.verdict is Verdict.SLOWER and outcome.slower_by != "memory":
            key = slowdown_key(case.id, measurement.pool)
            yield _rise(key, f"{case.id} is slower", outcome.time, case.threshold)
        if outcome.memory and outcome.memory.verdict is Verdict.SLOWER:
            key, text = memory_key(case.id, measurement.pool), f"{case.id} needs more memory"
            yield _rise(key, text, outcome.memory, case.memory_threshold)
        if outcome.different_work:
            yield Objection(f"another result in {where}", f"{case.id} computes another result")
        elif outcome.verdict is Verdict.INCONCLUSIVE and config.inconclusive == "fail":
            yield Objection(MISSING, f"{case.id} is inconclusive")


def _rise(key: str, text: str, judgement: Judgement, threshold: float) -> Objection:
    """The next measurement of the same change will differ a little, and must still be covered."""
    size = judgement.change or 0.0
    ceiling = max(judgement.high or 0.0, size + threshold)
    return Objection(key, f"{text} by {size:.1%}", size=size, ceiling=ceiling)
