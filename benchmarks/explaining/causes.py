"""A few sentences on why a case is slower. docs/explaining.md gives the rule behind each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.judging.outcome import Outcome
from benchmarks.records.evidence import Side
from benchmarks.records.explanation import Explanation, Share
from benchmarks.reports.figures import duration
from benchmarks.words import listed

_NAMED_OPERATORS = 3
_WORTH_NAMING = 0.1  # of the time that a step gained
# Cases are timed at different moments, and a machine's speed drifts between them.
_DRIFT = 0.2


class _Added(NamedTuple):
    """Seconds that head adds to a step, and their bounds."""

    seconds: float
    low: float
    high: float


def explain(
    outcome: Outcome, outcomes: Sequence[Outcome], explanation: Explanation | None
) -> list[str]:
    """Sentences on why a case takes longer, if it does. Names in them are untrusted text."""
    added = _added(outcome)
    if not outcome.takes_longer or added is None:
        return []
    sentences = []
    if explanation:
        sentences += [_phases(explanation.phases, added), _operators(explanation, added)]
    if outcome.case.kind in ("training", "loading"):
        sentences += [_sweep(outcome, outcomes), _communication(outcome, outcomes, added)]
    if explanation and explanation.problem:
        sentences.append(f"The profile is incomplete: {explanation.problem.rstrip('.')}.")
    return [sentence for sentence in sentences if sentence]


def _added(outcome: Outcome) -> _Added | None:
    time, base = outcome.time, outcome.totals.get(Side.BASE)
    if not time or not base or time.change is None or time.low is None or time.high is None:
        return None
    low, high = time.low - _DRIFT * abs(time.low), time.high + _DRIFT * abs(time.high)
    return _Added(*(base.step_seconds * change for change in (time.change, low, high)))


def _phases(phases: Sequence[Share], added: _Added) -> str:
    if not phases:
        return ""
    least = _WORTH_NAMING * added.seconds
    risen = [
        f"{phase.name} (+{duration(phase.rise)} a step, "
        f"from {duration(phase.base_seconds)} to {duration(phase.head_seconds)})"
        for phase in phases
        if phase.rise > max(phase.noise_seconds, least)
    ]
    if not risen:
        return "No phase stands out from the noise."
    return f"The time went to the {'phases' if risen[1:] else 'phase'} {listed(risen)}."


def _operators(explanation: Explanation, added: _Added) -> str:
    # On a GPU a new call can cost far more than its device time, so it is named however cheap.
    least = _WORTH_NAMING * added.seconds
    risen = [
        share
        for share in explanation.operators
        if share.rise > max(share.noise_seconds, least)
        or (share.rise > 0 and (share.head_calls or 0) > (share.base_calls or 0))
    ]
    if not risen:
        return "" if explanation.problem else "No operator stands out from the noise."
    sentence = f"By operator: {listed([_operator(each) for each in risen[:_NAMED_OPERATORS]])}"
    fallen = min(explanation.operators, key=lambda share: share.rise)
    if -fallen.rise > max(fallen.noise_seconds, least):
        sentence += f", against {_operator(fallen)}"
    return sentence + "."


def _operator(share: Share) -> str:
    change = _signed(share.rise)
    if share.base_calls is None or share.head_calls is None:
        return f"{share.name} ({change})"
    calls = f"{share.head_calls:g} {'call' if share.head_calls == 1 else 'calls'} a step"
    before = "as before" if share.base_calls == share.head_calls else f"was {share.base_calls:g}"
    return f"{share.name} ({change}; {calls}, {before})"


def _sweep(outcome: Outcome, outcomes: Sequence[Outcome]) -> str:
    """A sentence on whether the added cost is per step or per sample, across batch sizes."""
    sweep = {
        other.case.params["input_shape"][0]: added
        for other in (*outcomes, outcome)
        if other.case.suite == outcome.case.suite
        and _without_batch(other) == _without_batch(outcome)
        and (added := _added(other))
    }
    question = "whether the cost is per step or per sample"
    if len(sweep) < 2:
        return f"One batch size cannot tell {question}."
    per_step = max(each.low for each in sweep.values()) <= min(each.high for each in sweep.values())
    per_sample = max(each.low / batch for batch, each in sweep.items()) <= min(
        each.high / batch for batch, each in sweep.items()
    )
    if per_step and per_sample:
        return f"The batch sweep is too noisy to tell {question}."
    costs = listed([f"{_signed(sweep[batch].seconds)} at batch {batch}" for batch in sorted(sweep)])
    if per_step:
        return f"The batch sweep fits a cost per step better than one per sample: {costs}."
    if per_sample:
        return f"The batch sweep fits a cost per sample better than one per step: {costs}."
    return f"The batch sweep fits neither a cost per step nor one per sample alone: {costs}."


def _without_batch(outcome: Outcome) -> dict[str, Any]:
    params = outcome.case.params
    return params | {"input_shape": params["input_shape"][1:]}


def _communication(outcome: Outcome, outcomes: Sequence[Outcome], added: _Added) -> str:
    if outcome.case.kind != "training" or outcome.case.world_size == 1:
        return ""
    twins = [
        (other.case.id, alone)
        for other in outcomes
        if (other.case.kind, other.case.world_size) == ("training", 1)
        and other.case.params == outcome.case.params
        and (alone := _added(other))
    ]
    if not twins:
        return "With no result of this shape in one process, communication cannot be told apart."
    name, alone = twins[0]
    twin = f"in one process ({name}, {_signed(alone.seconds)})"
    if alone.low > 0 and alone.high >= added.low:
        return f"The cost also shows {twin}, so nothing points to communication."
    if alone.low > 0:
        return f"Only part of the cost shows {twin}, so the rest may be communication."
    if alone.high < added.low:
        return f"The cost does not show {twin}, which points to communication between the ranks."
    return f"The result {twin} is too noisy to tell whether the cost is communication."


def _signed(seconds: float) -> str:
    return f"{'+' if seconds >= 0 else '−'}{duration(abs(seconds))}"
