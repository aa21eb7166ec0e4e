"""Times what tracing and counting operators add to each default case, in its first launch."""

import argparse
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.config.plans import CasePlan, plan_suite
from benchmarks.config.reading import parse_project
from benchmarks.config.schema import Framework
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.inspection import Inspection
from benchmarks.measuring.launches import Launcher
from benchmarks.measuring.side import RunningSide, SideSpec
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import Side

_CHANGED = ["nn/module.py", "nn/modules/module.py", "nn/modules/conv.py"]  # that every step runs


def _untimed_seconds(side: RunningSide, case: CasePlan, inspection: Inspection) -> float:
    started = time.monotonic()
    side.send_prepare(case, inspection)
    side.receive()
    side.send_cold_steps(max(2, case.step_multiple))
    side.receive()
    side.finish()
    if inspection.operators is not None:
        side.count_operators(inspection.operators)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--framework", default="torch")
    args = parser.parse_args()
    config = parse_project('name = "cost"\nrepository = "."', str).config
    spec = SideSpec(Side.HEAD, Framework(framework=args.framework), args.python)
    changed = [f"{args.framework}/{path}" for path in _CHANGED]
    traced, added = Inspection(trace={"changed": changed, "everything": True}, operators=[]), 0.0
    with tempfile.TemporaryDirectory() as cache:
        for suite in config.suites:
            plan = plan_suite(config, suite, "default", "cpu", {})
            assignment = Assignment(plan, [spec], 1, Budget(seconds=0), 300, Path(cache))
            for case in plan.cases:
                seconds = []
                for inspection in (Inspection(), traced):
                    with Launcher(assignment.resources(threading.Event())).start([spec]) as sides:
                        seconds.append(_untimed_seconds(sides[Side.HEAD], case, inspection))
                added += seconds[1] - seconds[0]
                print(f"{case.id}: {seconds[0]:.1f} s, and {seconds[1]:.1f} s traced", flush=True)
    print(f"Tracing adds {added:.0f} s to each side.")


if __name__ == "__main__":
    main()
