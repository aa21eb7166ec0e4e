"""Does a pull request pass the speed gate? A pure function of its evidence."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from benchmarks.config import bot
from benchmarks.config.bot import has_label
from benchmarks.config.plans import CasePlan
from benchmarks.judging import summary
from benchmarks.judging.outcome import LEAK
from benchmarks.judging.standing import Finding, Standing, what_stands
from benchmarks.judging.summary import counts
from benchmarks.metrics.built_in import TIME
from benchmarks.records.verdict import Judgement, Verdict
from benchmarks.reports import figures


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
    standing: Standing = field(default_factory=lambda: what_stands([]))
    pending: bool = False
    is_rerun: bool = False
    missing: str = ""
    finished_at: datetime | None = None
    works_now: Collection[str] = ()  # cases that a later job ran on head without a crash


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

    @property
    def is_crash(self) -> bool:
        return self.key.startswith(ObjectionKind.CRASH)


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
    is_measuring: bool = False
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
    """The gate's decision. A finding fails it at once, as no further measuring can lift that."""
    required, pending = is_required(config, labels), [each for each in measurements if each.pending]
    raised = [_objection(each, found) for each in measurements for found in each.standing.findings]
    if not pending:
        raised += [objection for each in measurements for objection in _gaps(config, each)]
    standing = [each for each in raised if not any(waiver.covers(each) for waiver in waivers)]
    used = [waiver for waiver in waivers if any(map(waiver.covers, raised))]
    rerun_pending = any(each.is_rerun for each in pending)
    if pending and not standing:
        why = "it is being measured"
        return Gate(GateResult.PENDING, required, why, (), used, rerun_pending, is_measuring=True)
    standing.sort(
        key=lambda each: (
            each.result is not GateResult.FAILED,
            each.ceiling is not None,
            -each.size,
        )
    )
    more = f", and {len(standing) - 1} more" if len(standing) > 1 else ""
    ends = [each.finished_at for each in measurements if each.finished_at and not pending]
    return Gate(
        standing[0].result if standing else GateResult.PASSED,
        required,
        standing[0].text + more if standing else "",
        standing,
        used,
        rerun_pending,
        is_measuring=bool(pending),
        decided_at=max(ends, default=None),
    )


def _gaps(config: bot.GateConfig, measurement: Measurement) -> Iterator[Objection]:
    """Objections to what is not known. A broken base is none: the pull request did not break it."""
    if measurement.missing:
        yield Objection(ObjectionKind.MISSING, measurement.missing, result=GateResult.NOT_MEASURED)
    for outcome in filter(counts, measurement.standing.outcomes):
        is_undecided = outcome.verdict is Verdict.INCONCLUSIVE and not (
            outcome.different_work or outcome.unattributed
        )
        if is_undecided and config.inconclusive == "fail":
            yield Objection(ObjectionKind.MISSING, f"{outcome.case.id} is inconclusive")


def _objection(measurement: Measurement, finding: Finding) -> Objection:
    outcome, pool = finding.found_by.outcome, measurement.pool
    case = outcome.case.id
    if finding.what == summary.CRASH:
        key, subject = f"{ObjectionKind.CRASH}:{pool}:{case}", f"a crash of {case}"
        if outcome.case.is_replaced:  # as when an operator is renamed together with its benchmark
            return Objection(key, f"{case} no longer runs as base has it", subject)
        if case in measurement.works_now:
            return Objection(key, f"{case} crashed once, though it ran in a rerun", subject)
        return Objection(key, f"{case} is broken", subject, ceiling=None)
    if finding.what == summary.OTHER_RESULT:
        key = f"{ObjectionKind.OTHER_RESULT}:{pool}:{case}"
        subject = f"another result in {case} (pool {pool})"
        return Objection(key, f"{case} computes another result", subject)
    if finding.what == LEAK:
        text = f"{case} {figures.leak(outcome.leak_bytes)}"
        return Objection(rise_key(LEAK, pool, case), text, f"a leak in {case} (pool {pool})")
    rise = _rise(finding.what, pool, outcome.case, outcome.judgements[finding.what])
    if finding.what in outcome.recorded:
        text = f"{outcome.how_worse(finding.what)} in {case}"
        return replace(rise, text=text, subject=f"worse {finding.what} in {case} (pool {pool})")
    return rise


def _rise(metric: str, pool: str, case: CasePlan, judgement: Judgement) -> Objection:
    """The objection to a rise in a metric. Its ceiling leaves room for a rerun's noise."""
    size = abs(judgement.change or 0.0)  # it has fallen, if higher is better
    ends = (abs(each or 0.0) for each in (judgement.low, judgement.high))
    text, subject = f"needs more {metric}", f"more {metric} in"
    if metric == TIME.name:
        text, subject = "is slower", "a slowdown of"
    return Objection(
        rise_key(metric, pool, case.id),
        f"{case.id} {text} by {size:.1%}",
        f"{subject} {case.id} (pool {pool})",
        size=size,
        ceiling=max(*ends, size + case.limits(metric).threshold),
    )
