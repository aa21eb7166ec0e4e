"""Judge recorded timings, given as JSON lines, by the rule that workers use.

docs/verdicts.md describes the format.
"""

from benchmarks.commands.input_file import read_input
import argparse
import json
import sys
from pathlib import Path

from benchmarks.errors import UsageError
from benchmarks.judging.paired import judge_times_until_decided
from benchmarks.judging.recorded import RecordedCase, RecordedRun, read_runs
from benchmarks.judging.unpaired import judge_unpaired
from benchmarks.judging.verdict import Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="one run a line (default: stdin)"
    )


def run(args: argparse.Namespace) -> int:
    for recorded in read_runs(read_input(args.file)):
        cases = [_judge(case, recorded) for case in recorded.cases]
        print(json.dumps({"id": recorded.id, "cases": cases}))
    return 0


def _judge(case: RecordedCase, recorded: RecordedRun) -> dict[str, object]:
    family = len(recorded.cases)
    if recorded.paired:
        judgement = judge_times_until_decided(case.base, case.head, Limits(), family)
    else:
        judgement = judge_unpaired(case.base, case.head, Limits(), family, case.history)
    return {"name": case.name, **vars(judgement)}
