"""A judged run for each effect. Stored runs are copies, scaled to their commit's level."""

from dataclasses import dataclass

import numpy as np

from benchmarks.config.plans import CasePlan
from benchmarks.judging.assess import assess
from benchmarks.judging.outcome import Outcome
from benchmarks.judging.summary import run_verdict, severity
from benchmarks.records.evidence import Conditions, Evidence, Failure, Launch, Samples, Side
from benchmarks.records.explanation import Explanation, Share
from benchmarks.records.verdict import Verdict
from benchmarks.reports import figures
from dashboard.operations.synthetic.setup import MEMORY, REFERENCE, TIME, SyntheticSetup, Values
from dashboard.operations.synthetic.true_history import NOTHING, Effect
from dashboard.operations.synthetic.writing import Row

_LAUNCHES = 6
_TURNS = 8
_STEPS = 20
_PEAK = 2**30  # of a template's head
_CRASH = Failure(
    side=Side.HEAD,
    kind="crash",
    message="crashed: RuntimeError: bucket 3 was reduced twice",
    log="""(synthetic log)
Traceback (most recent call last):
  File "suites/training.py", line 45, in step
    loss.backward()
  File "ember/nn/parallel/reducer.py", line 212, in mark_ready
    raise RuntimeError(f"bucket {index} was reduced twice")
RuntimeError: bucket 3 was reduced twice
""",
)
_PHASES = {"forward": 0.31, "backward": 0.58, "optimizer": 0.11}


@dataclass(frozen=True)
class CaseTemplate:
    """A CaseTemplate is a judged case, scaled so that head and reference take a second a step."""

    evidence: Evidence
    outcome: Outcome
    judged: Row

    def result(self, values: list[float]) -> Row:
        totals = {
            side: _scaled(each, side, values, seconds=each["seconds"] * _factor(side, values))
            for side, each in self.judged["totals"].items()
        }
        return {
            "case": self.outcome.case.id,
            "failures": [each.model_dump(mode="json") for each in self.evidence.failures],
            "judged": self.judged | {"totals": totals},
            "explained": _explain(self.outcome, values[TIME]),
        }

    def launches(self, values: list[float], segment: str) -> list[Row]:
        launches = [each.model_dump(mode="json") for each in self.evidence.launches]
        for launch in launches:
            launch["segment"] = segment
            for side, each in launch["sides"].items():
                seconds = [turn * _factor(side, values) for turn in each["seconds"]]
                launch["sides"][side] = _scaled(each, side, values, seconds=seconds)
        return launches


@dataclass(frozen=True)
class RunTemplate:
    cases: list[CaseTemplate]
    verdict: str
    worst: Row


class RunTemplates:
    def __init__(self, setup: SyntheticSetup, seed: int) -> None:
        self._setup, self._random = setup, np.random.default_rng(seed)
        self._runs: dict[tuple[Effect, bool, str], RunTemplate] = {}
        self._cases: dict[tuple[str, Effect, bool], CaseTemplate] = {}

    def of(self, effect: Effect, *, has_base: bool = True, only: str = "") -> RunTemplate:
        if (key := (effect, has_base, only)) not in self._runs:
            cases = [
                self._case(case, effect if case.suite in effect.suites else NOTHING, has_base)
                for case in self._setup.cases
                if only in ("", case.id)
            ]
            outcomes = [each.outcome for each in cases]
            worst = min(outcomes, key=severity)
            described = {
                "case": worst.case.id,
                "gist": figures.gist(worst),
                "at_fault": worst.at_fault,
                "breaks_head": effect.crashes,
                "devices": [str(self._setup.testbed)],
            }
            self._runs[key] = RunTemplate(cases, run_verdict(outcomes), described)
        return self._runs[key]

    def _case(self, case: CasePlan, effect: Effect, has_base: bool) -> CaseTemplate:
        if (key := (case.id, effect, has_base)) not in self._cases:
            evidence = (
                Evidence(failures=[_CRASH])
                if effect.crashes
                else Evidence(launches=self._launches(case, effect, has_base))
            )
            outcome = assess(case, evidence, len(self._setup.cases), has_base=has_base)
            self._cases[key] = CaseTemplate(evidence, outcome, outcome.model_dump(mode="json"))
        return self._cases[key]

    def _launches(self, case: CasePlan, effect: Effect, has_base: bool) -> list[Launch]:
        sides = [side for side in Side if has_base or side is not Side.BASE]
        between_launches = 0.04 if effect.noisy else 0.003
        turns = self._random.normal(0, 0.006, (len(sides), _LAUNCHES, _TURNS))
        turns = np.exp(turns + self._random.normal(0, between_launches, (len(sides), _LAUNCHES, 1)))
        for place, side in enumerate(sides):
            turns[place] /= 1 + effect.time if side is Side.BASE else turns[place].mean()
        return [
            Launch(
                case=case.id,
                sides={
                    side: _samples(turns[place, launch], side, effect, place, len(sides))
                    for place, side in enumerate(sides)
                },
                conditions=Conditions(load=1.1, gpu_processes=0, gpu_mhz=1410, gpu_celsius=61),
                overhead_seconds=6.5,
            )
            for launch in range(_LAUNCHES)
        ]


def _samples(seconds: Values, side: Side, effect: Effect, place: int, sides: int) -> Samples:
    peak = round(_PEAK / (1 + effect.memory)) if side is Side.BASE else _PEAK
    return Samples(
        seconds=seconds.tolist(),
        order=[turn * sides + (place + turn) % sides for turn in range(_TURNS)],
        steps_per_turn=_STEPS,
        warmup_steps=10,
        peak_bytes=None if side is Side.REFERENCE else peak,
    )


def _factor(side: str, values: list[float]) -> float:
    return values[REFERENCE if side == Side.REFERENCE else TIME]


def _scaled(stored: Row, side: str, values: list[float], seconds: object) -> Row:
    peak = None if side == Side.REFERENCE else round(stored["peak_bytes"] / _PEAK * values[MEMORY])
    return stored | {"seconds": seconds, "peak_bytes": peak}


def _explain(outcome: Outcome, head: float) -> Row | None:
    if not outcome.time or outcome.time.verdict is not Verdict.SLOWER:
        return None
    base = head / (1 + (outcome.time.change or 0))
    added, trains = head - base, outcome.case.kind == "training"
    phases = [
        Share(
            name=name,
            base_seconds=share * base,
            head_seconds=share * base + (added if name == "backward" else 0),
        )
        for name, share in _PHASES.items()
    ]
    copies = Share(
        name="aten::copy_",
        base_seconds=0.04 * base,
        head_seconds=0.04 * base + 0.9 * added,
        base_calls=54,
        head_calls=215,
    )
    phases.sort(key=lambda phase: -phase.rise)
    return Explanation(phases=phases if trains else [], operators=[copies]).model_dump(mode="json")
