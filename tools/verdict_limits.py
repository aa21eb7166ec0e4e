"""How the paired rule fares on kinds of synthetic noise: 13 cases a run, up to 16 launches."""

import argparse
from collections.abc import Callable

import numpy as np

from benchmarks.judging.location import Floats
from benchmarks.judging.looks import first_decision
from benchmarks.judging.paired import time_looks
from benchmarks.judging.priors import CONCURRENT_PRIOR, Prior
from benchmarks.records.verdict import Judgement, Limits, Verdict

_CASES = 13
_STEPS, _LAUNCHES = (2, 16, 16), (2, 16, 1)  # side, launch, step
# Each draws the logarithms of one case's step times.
Noise = Callable[[np.random.Generator], Floats]


def _normal(launch: float, step: float) -> Noise:
    return lambda rng: rng.normal(0, launch, _LAUNCHES) + rng.normal(0, step, _STEPS)


_QUIET = _normal(0.002, 0.005)
_NOISES: dict[str, Noise] = {
    "Quiet: processes differ by 0.2%, steps by 0.5%": _QUIET,
    "Quiet, but one of the first three processes takes twice as long": lambda rng: (
        _QUIET(rng)
        + np.log(2) * (np.arange(32).reshape(_LAUNCHES) == rng.choice([0, 1, 2, 16, 17, 18]))
    ),
    "Heavy-tailed steps (3% × t with 2 degrees of freedom)": lambda rng: (
        _QUIET(rng) + 0.03 * rng.standard_t(2, _STEPS)
    ),
    "Drift of 3% a step, as a random walk": lambda rng: (
        _normal(0.002, 0.02)(rng) + rng.normal(0, 0.03, _STEPS[1:]).cumsum(axis=-1)
    ),
    "One step in ten is 65% longer": lambda rng: _QUIET(rng) + 0.5 * (rng.random(_STEPS) < 0.1),
    "Processes differ by 3.5%": _normal(0.035, 0.005),
    "Processes differ by 7%": _normal(0.07, 0.005),
    "Processes differ by 10%": _normal(0.10, 0.005),
    "Each process picks one of two speeds, 10% apart": lambda rng: (
        _QUIET(rng) + np.log(1.1) * rng.integers(2, size=_LAUNCHES)
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.verdict_limits", description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--assume", action="store_true", help="the noise of concurrent launches")
    args = parser.parse_args()
    runs, prior = args.runs, CONCURRENT_PRIOR if args.assume else None
    print("| Noise | False alarms | Inconclusive | Launches | 5% caught | 20% caught |")
    print("|---" * 6 + "|")
    for name, noise in _NOISES.items():
        rng = np.random.default_rng(0)
        same = [_judge(noise(rng), 0, prior) for _ in range(runs * _CASES)]
        slowed = [[_judge(noise(rng), size, prior) for _ in range(runs)] for size in (0.05, 0.2)]
        verdicts = np.array([each.verdict for each in same]).reshape(runs, _CASES)
        cells = [
            f"{np.isin(verdicts, [Verdict.SLOWER, Verdict.FASTER]).any(axis=1).mean():.1%}",
            f"{np.mean(verdicts == Verdict.INCONCLUSIVE):.0%}",
            f"{np.mean([each.launches for each in same]):.1f}",
            *map(_catches, slowed),
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _judge(logs: Floats, slowdown: float, prior: Prior | None) -> Judgement:
    base, head = np.exp(logs)
    looks = time_looks(base.tolist(), (head * (1 + slowdown)).tolist(), _CASES, prior)
    return first_decision(looks, Limits())


def _catches(judgements: list[Judgement]) -> str:
    caught = [each.launches for each in judgements if each.verdict is Verdict.SLOWER]
    launches = f" in {np.mean(caught):.1f}" if caught else ""
    return f"{len(caught) / len(judgements):.0%}{launches}"


if __name__ == "__main__":
    main()
