"""Does being paused between turns change a step's time? Compares turns with a plain loop.

The same two processes do both, in short blocks with the loop in the middle, so that drift
cancels. A plain loop is one unbroken run of eight turns' steps, and keeps an eighth of any bias.
"""

import argparse
import random
import sys
import threading
import time
from collections.abc import Sequence

import numpy as np
from scipy import stats

from benchmarks.accelerators.registry import visible_gpus
from benchmarks.config.plans import CasePlan, plan_suite
from benchmarks.config.reading import parse_project
from benchmarks.home import home
from benchmarks.measuring.images import synthetic_images
from benchmarks.measuring.inspection import Inspection
from benchmarks.measuring.launches import Launcher
from benchmarks.measuring.pacing import Pace
from benchmarks.measuring.resources import JobResources
from benchmarks.measuring.side import RunningSide, SideSpec
from benchmarks.measuring.testbed import detect_testbed
from benchmarks.records.evidence import Side

_CONFIG = """
name = "bias"
repository = "."
suites.resnet50.batch_sizes = [2]
suites.ddp.batch_sizes = [1]
suites.dataloader.num_workers = [4]
"""
_TURNS_A_BLOCK = 8


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.turn_bias", description=__doc__)
    parser.add_argument("--seconds", type=float, default=100, help="for each suite")
    args = parser.parse_args()
    config, testbed = parse_project(_CONFIG, str).config, detect_testbed()
    specs = [SideSpec(side, config.subject, sys.executable) for side in (Side.HEAD, Side.BASE)]
    images = str(synthetic_images(home()))
    print(f"{testbed.label}\n\n| Case | Blocks | Turns against a plain loop (95% interval) |")
    print("|---|---|---|")
    for suite in config.suites:
        plan = plan_suite(config, suite, "default", testbed.device, {})
        gpus, [case] = visible_gpus()[: plan.world_size], plan.cases
        if gpus and len(gpus) < plan.world_size:
            continue
        launcher = Launcher(
            JobResources(plan, gpus, config.timeout_seconds, threading.Event(), images)
        )
        with launcher.start(specs) as running:
            ratios = _log_ratios(launcher, list(running.values()), case, args.seconds)
        interval = stats.ttest_1samp(ratios, 0).confidence_interval()
        low, high = np.expm1(interval.low), np.expm1(interval.high)
        bias = f"{np.expm1(np.mean(ratios)):+.1%} ({low:+.1%} to {high:+.1%})"
        print(f"| `{case.id}` | {len(ratios)} | {bias} |", flush=True)


def _log_ratios(
    launcher: Launcher, sides: Sequence[RunningSide], case: CasePlan, seconds: float
) -> list[float]:
    # This launch shows the runner's own choices.
    usual = launcher.together(sides, case, lambda *_: Pace(turns=4), Inspection())
    steps = usual.sides[Side.HEAD].steps_per_turn
    for side in sides:
        side.send_prepare(case, Inspection())
        side.receive()
        side.pin(usual.conditions.cores, split_by_rank=case.world_size > 1)
        side.turn(3 * steps)
    ratios: list[float] = []
    deadline = time.monotonic() + seconds
    while len(ratios) < 2 or time.monotonic() < deadline:
        looping, other = random.sample(sides, 2)
        # Half of the turns come before the loop and half after it.
        around = [other, looping] * (_TURNS_A_BLOCK // 4)
        in_turns = sum(side.turn(steps).seconds for side in around[::-1])
        plain = looping.turn(_TURNS_A_BLOCK * steps).seconds
        in_turns += sum(side.turn(steps).seconds for side in around)
        ratios.append(float(np.log(in_turns / plain)))
    return ratios


if __name__ == "__main__":
    main()
