"""Does a pull request pass the speed gate? A pure function of its runs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from benchmarks.config import bot
from benchmarks.config.bot import has_label
from benchmarks.config.plans import CasePlan
from benchmarks.judging.assess import Outcome
from benchmarks.judging.summary import counts
from benchmarks.metrics.built_in import TIME
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Judgement, Verdict


class ObjectionKind(StrEnum):
    """The first part of an objection's key. Acceptances store these."""

    MISSING = "missing"  # one key for all: what is missing differs from run to run
    CRASH = "crash"
    RISE = "rise"
    OTHER_RESULT = "other_result"


class GateResult(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    NOT_MEASURED = "not measured"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Measurement:
    """A Measurement is one pool's input to the gate. `missing` says why it is incomplete."""

    pool: str
    outcomes: Sequence[Outcome] = ()
    pending: bool = False
    is_rerun: bool = False
    missing: str = ""
    finished_at: datetime | None = None


@dataclass(frozen=True)
class Objection:
    """An Objection is one reason why the gate does not pass.

    `ceiling` is the size up to which accepting it would reach, or None if it cannot be accepted.
    """

    key: str
    text: str  # as in "the gate failed, as ..."
    subject: str = "a missing measurement"  # as in "accepted ..."
    result: GateResult = GateResult.FAILED
    size: float = 0.0
    ceiling: float | None = 0.0


@dataclass(frozen=True)
class Waiver:
    """A Waiver accepts objections, each by its key and up to a size."""

    ceilings: Mapping[str, float]
    actor: str
    reason: str

    def covers(self, objection: Objection) -> bool:
        return objection.ceiling is not None and objection.size <= self.ceilings.get(
            objection.key, -1
        )


@dataclass(frozen=True)
class Gate:
    """A Gate is the speed gate's decision on a pull request, with its reasons."""

    result: GateResult
    required: bool
    why: str = ""
    objections: Sequence[Objection] = ()  # those that stand
    waivers: Sequence[Waiver] = field(default=())  # those that lifted one
    rerun_pending: bool = False
    decided_at: datetime | None = None


def is_required(config: bot.GateConfig, labels: Collection[str]) -> bool:
    return config.mode == "required" or (config.mode == "label" and has_label(labels, config.label))


def rise_key(metric: str, pool: str, case: str) -> str:
    return f"{ObjectionKind.RISE}:{metric}:{pool}:{case}"


def decide(
    config: bot.GateConfig,
    labels: Collection[str],
    measurements: Sequence[Measurement],
    waivers: Sequence[Waiver] = (),
) -> Gate:
    required = is_required(config, labels)
    if pending := [each for each in measurements if each.pending]:
        rerun = any(each.is_rerun for each in pending)
        return Gate(GateResult.PENDING, required, "it is being measured", rerun_pending=rerun)
    raised = [objection for each in measurements for objection in _objections(config, each)]
    standing = [each for each in raised if not any(waiver.covers(each) for waiver in waivers)]
    standing.sort(
        key=lambda each: (
            each.result is not GateResult.FAILED,
            each.ceiling is not None,
            -each.size,
        )
    )
    more = f", and {len(standing) - 1} more" if len(standing) > 1 else ""
    return Gate(
        standing[0].result if standing else GateResult.PASSED,
        required,
        standing[0].text + more if standing else "",
        standing,
        [waiver for waiver in waivers if any(map(waiver.covers, raised))],
        decided_at=max((m.finished_at for m in measurements if m.finished_at), default=None),
    )


def _objections(config: bot.GateConfig, measurement: Measurement) -> Iterator[Objection]:
    missing, pool = ObjectionKind.MISSING, measurement.pool
    if measurement.missing:
        yield Objection(missing, measurement.missing, result=GateResult.NOT_MEASURED)
    for outcome in filter(counts, measurement.outcomes):
        case = outcome.case.id
        if outcome.at_fault is Side.HEAD:
            key = f"{ObjectionKind.CRASH}:{pool}:{case}"
            yield Objection(key, f"{case} is broken", f"a crash of {case}", ceiling=None)
        elif outcome.verdict is Verdict.BROKEN:
            yield Objection(missing, f"base is broken in {case}", result=GateResult.NOT_MEASURED)
        for metric, judgement in outcome.judgements.items():
            if outcome.takes_longer if metric == TIME.name else judgement.verdict is Verdict.SLOWER:
                yield _rise(metric, pool, outcome.case, judgement)
        if outcome.different_work:
            key, subject = (
                f"{ObjectionKind.OTHER_RESULT}:{pool}:{case}",
                f"another result in {case} (pool {pool})",
            )
            yield Objection(key, f"{case} computes another result", subject)
        elif outcome.verdict is Verdict.INCONCLUSIVE and config.inconclusive == "fail":
            yield Objection(missing, f"{case} is inconclusive")


def _rise(metric: str, pool: str, case: CasePlan, judgement: Judgement) -> Objection:
    """The objection to a rise in a metric. Its ceiling leaves room for a rerun's noise."""
    size = judgement.change or 0.0
    text, subject = f"needs more {metric}", f"more {metric} in"
    if metric == TIME.name:
        text, subject = "is slower", "a slowdown of"
    return Objection(
        rise_key(metric, pool, case.id),
        f"{case.id} {text} by {size:.1%}",
        f"{subject} {case.id} (pool {pool})",
        size=size,
        ceiling=max(judgement.high or 0.0, size + case.limits(metric).threshold),
    )
