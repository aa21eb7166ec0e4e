"""Run Paceline, the usual script and asv on planted changes, quiet and beside a neighbour.

A second start goes on from the rounds that the first finished. Needs `pip install asv`.
"""

import argparse
import contextlib
import importlib.util
import os
import random
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring.testbed import detect_testbed
from benchmarks.processes.process_tree import ProcessTree
from tools.peers.asv import ASV, Asv
from tools.peers.methods import PACELINE, SCRIPT, paceline, script
from tools.peers.report import report
from tools.peers.trials import CHANGES, USUAL_CHANGES, Journal, Round, Trial
from tools.peers.workspace import Workspace

_CONDITIONS = ["quiet", "noisy"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.peers", description=__doc__)
    add = parser.add_argument
    add("--folder", type=Path, default=Path(".paceline/peers"), help="for state")
    add("--model", default="resnet50", help="of torchvision")
    add("--batch", type=int, default=2)
    add("--size", type=int, default=32, help="of an image")
    add("--changes", nargs="+", choices=list(CHANGES), default=USUAL_CHANGES)
    add("--conditions", nargs="+", choices=_CONDITIONS, default=_CONDITIONS)
    add("--rounds", type=int, default=10, help="of Paceline")
    add("--script-rounds", type=int, default=2)
    add("--asv-rounds", type=int, default=1)
    args = parser.parse_args()
    if args.asv_rounds and not importlib.util.find_spec("asv"):
        parser.error("asv is not installed; run .venv/bin/pip install asv")
    if args.script_rounds < 1:
        parser.error("--script-rounds must be 1 or more, since the script sets Paceline's time")
    name = f"{args.model}-{args.batch}x3x{args.size}x{args.size}"
    case = {"model": args.model, "input_shape": [args.batch, 3, args.size, args.size]}
    workspace = Workspace(args.folder.resolve() / name, case)
    workspace.create()
    journal = Journal(workspace.folder / "rounds.jsonl")
    wanted = {SCRIPT: args.script_rounds, PACELINE: args.rounds, ASV: args.asv_rounds}
    with contextlib.suppress(KeyboardInterrupt):
        while turn := _next_round(journal, wanted, args.conditions):
            print(*turn, sep=", ", file=sys.stderr)
            journal.add(_play(workspace, journal, *turn, args.changes))
    print(f"{detect_testbed().label}; {name}\n\n{report(journal.read())}")


def _next_round(
    journal: Journal, wanted: dict[str, int], conditions: list[str]
) -> tuple[str, str] | None:
    """The one furthest behind, so that all methods meet the machine's good and bad times."""
    played = [(each.method, each.condition) for each in journal.read()]
    progress = {
        (method, condition): played.count((method, condition)) / rounds
        for method, rounds in wanted.items()
        for condition in conditions
        if played.count((method, condition)) < rounds
    }
    return min(progress, key=progress.__getitem__, default=None)


def _play(
    workspace: Workspace, journal: Journal, method: str, condition: str, changes: list[str]
) -> Round:
    asv = Asv(workspace)
    if method == ASV:
        asv.set_up(changes)
    trials: list[Trial]
    with _neighbour() if condition == "noisy" else contextlib.nullcontext():
        if method == PACELINE:
            seconds = _script_seconds(journal, condition)
            trials = [paceline(workspace, change, seconds) for change in changes]
        else:
            trials = script(workspace, changes) if method == SCRIPT else asv.measure(changes)
    return Round(condition=condition, method=method, trials=trials)


def _script_seconds(journal: Journal, condition: str) -> float:
    """The mean of its latest round under this condition."""
    rounds = [r for r in journal.read() if (r.method, r.condition) == (SCRIPT, condition)]
    return statistics.mean(trial.seconds for trial in rounds[-1].trials)


@contextlib.contextmanager
def _neighbour() -> Iterator[None]:
    command = [sys.executable, str(Path(__file__).with_name("neighbour.py")), str(random.random())]
    tree = ProcessTree(command, env=dict(os.environ), cwd=Path.cwd())
    try:
        yield
        if tree.wait(0) is not None:
            raise RuntimeError(f"the neighbour died:\n{tree.log}")
    finally:
        tree.kill()


if __name__ == "__main__":
    main()
