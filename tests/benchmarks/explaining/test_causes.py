"""All timings here are synthetic."""

import pytest

from benchmarks.explaining.causes import explain
from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.records.evidence import Side
from benchmarks.records.explanation import Explanation, Share
from benchmarks.records.verdict import Judgement, Verdict
from tests.support import case_plan


def outcome(batch=1, added=0.02, doubt=0.002, suite="resnet50", size=64):
    params = {"model": "resnet50", "input_shape": [batch, 3, size, size]}
    ranks, base = 2 if suite == "ddp" else 1, 0.1 + 0.05 * batch
    verdict = Verdict.SLOWER if added > doubt else Verdict.INCONCLUSIVE
    return Outcome(
        case=case_plan(id=f"{suite}/{batch}", suite=suite, params=params, world_size=ranks),
        verdict=verdict,
        time=Judgement(verdict, 6, added / base, (added - doubt) / base, (added + doubt) / base),
        totals={Side.BASE: Totals(seconds=base, steps=1)},
    )


def share(name, base, head, calls=(None, None), noise=0.001):
    return Share(
        name=name,
        base_seconds=base,
        head_seconds=head,
        base_calls=calls[0],
        head_calls=calls[1],
        noise_seconds=noise,
    )


def test_the_phase_and_the_operators_are_named_with_their_calls():
    explanation = Explanation(
        phases=[share("optimizer", 0.01, 0.03), share("backward", 0.1, 0.11, noise=0.02)],
        operators=[
            share("aten::isfinite", 0, 0.02, (0, 483)),
            share("aten::mm", 0.01, 0.015, (1, 1)),
            share("aten::isnan", 0.005, 0, (483, 0)),
        ],
    )
    assert explain(outcome(), [], explanation) == [
        "The time went to the phase optimizer (+20.0 ms a step, from 10.0 ms to 30.0 ms).",
        "By operator: aten::isfinite (+20.0 ms; 483 calls a step, was 0) and aten::mm (+5.00 ms; "
        "1 call a step, as before), against aten::isnan (−5.00 ms; 0 calls a step, was 483).",
        "One batch size cannot tell whether the cost is per step or per sample.",
    ]


def test_noise_and_missing_parts_are_not_passed_off_as_causes():
    phases = [share("backward", 0.1, 0.11, noise=0.02)]
    assert explain(outcome(), [], Explanation(phases=phases))[:2] == [
        "No phase stands out from the noise.",
        "No operator stands out from the noise.",
    ]
    message = explain(outcome(), [], Explanation(problem="head crashed"))
    assert message[1:] == ["The profile is incomplete: head crashed."]


def test_only_a_case_that_takes_more_time_is_explained():
    assert explain(outcome(added=0), [], None) == []
    assert explain(outcome().model_copy(update={"slower_by": "memory"}), [], None) == []


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([outcome(4), outcome(16, doubt=0.05)], "fits a cost per step better"),
        ([outcome(4, 0.08), outcome(16, 0.32)], "fits a cost per sample better"),
        ([outcome(16, 0.1)], "neither"),
        ([outcome(2, 0.03, doubt=0.03)], "too noisy to tell"),
        ([outcome(4, size=224), outcome(4, suite="other")], "One batch size cannot tell"),
    ],
)
def test_the_batch_sweep_tells_per_step_from_per_sample(others, message):
    (sentence,) = explain(outcome(), [outcome(), *others], None)
    assert message in sentence


@pytest.mark.parametrize(
    ("alone", "message"),
    [
        (outcome(), "nothing points to communication"),
        (outcome(added=0), "which points to communication"),
        (outcome(added=0.005), "the rest may be communication"),
        (outcome(added=0, doubt=0.03), "too noisy to tell"),
        (outcome(batch=2, added=0), "no result of this shape"),
    ],
)
def test_ddp_is_held_against_one_process(alone, message):
    ddp = outcome(suite="ddp")
    assert message in explain(ddp, [alone, ddp], None)[-1]
