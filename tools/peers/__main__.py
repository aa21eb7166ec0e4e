"""Run Paceline, asv and the one-after-the-other method in rounds, quiet and with a neighbour.

A second start goes on from the rounds that the first finished. Needs `pip install asv`.
"""

import argparse
import contextlib
import importlib.util
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from benchmarks.measuring.testbed import detect_testbed
from benchmarks.processes.launcher import ProcessTree
from tools.peers.asv import Asv
from tools.peers.methods import one_after_the_other, paceline
from tools.peers.report import report
from tools.peers.trials import Journal, Round
from tools.peers.workspace import Workspace

_CONDITIONS = ("quiet", "noisy")


class _OutOfTime(BaseException):
    """Like Ctrl-C, it must pass every handler of ordinary errors."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.peers", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".paceline/peers"), help="for state")
    parser.add_argument("--minutes", type=float, default=40, help="for all kept rounds together")
    args = parser.parse_args()
    if not importlib.util.find_spec("asv"):
        parser.error("asv is not installed; run .venv/bin/pip install asv")
    workspace = Workspace(args.folder.resolve())
    workspace.create()
    journal = Journal(workspace.folder / "rounds.jsonl")
    left = args.minutes * 60 - sum(each.seconds for each in journal.read())
    if left > 0:
        signal.signal(signal.SIGALRM, _give_up)
        signal.setitimer(signal.ITIMER_REAL, left)
        with contextlib.suppress(_OutOfTime, KeyboardInterrupt):
            _play_rounds(workspace, journal)
        signal.setitimer(signal.ITIMER_REAL, 0)
    rounds = journal.read()
    minutes = sum(each.seconds for each in rounds) / 60
    print(f"{detect_testbed().label}; {len(rounds)} rounds in {minutes:.1f} minutes\n")
    print(report(rounds))


def _give_up(*_: object) -> NoReturn:
    raise _OutOfTime


def _play_rounds(workspace: Workspace, journal: Journal) -> None:
    asv = Asv(workspace)
    asv.set_up()
    while True:
        rounds = journal.read()
        condition = _CONDITIONS[len(rounds) % len(_CONDITIONS)]
        shortest = min((r.seconds for r in rounds if r.condition == condition), default=0)
        if shortest > signal.getitimer(signal.ITIMER_REAL)[0]:
            return
        print(f"Round {len(rounds) + 1}, {condition}", file=sys.stderr)
        started = time.monotonic()
        with _neighbour(len(rounds)) if condition == "noisy" else contextlib.nullcontext():
            plain = one_after_the_other(workspace)
            trials = [plain, *paceline(workspace, plain.seconds), *asv.measure()]
        journal.add(Round(condition=condition, seconds=time.monotonic() - started, trials=trials))


@contextlib.contextmanager
def _neighbour(seed: int) -> Iterator[None]:
    command = [sys.executable, str(Path(__file__).with_name("neighbour.py")), str(seed)]
    tree = ProcessTree(command, env=dict(os.environ), cwd=Path.cwd())
    try:
        yield
        if tree.wait(0) is not None:
            raise RuntimeError(f"the neighbour died:\n{tree.log}")
    finally:
        tree.kill()


if __name__ == "__main__":
    main()
