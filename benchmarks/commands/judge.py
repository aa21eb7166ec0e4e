"""Judge recorded timings, given as JSON lines, by the rule that workers use.

docs/verdicts.md describes the format.
"""

import argparse
import json

from benchmarks.commands.input_file import read_input
from benchmarks.commands.judge_input import RecordedCase, RecordedRun, read_runs
from benchmarks.judging.paired import judge_times_until_decided
from benchmarks.judging.unpaired import judge_unpaired
from benchmarks.records.verdict import Limits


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
    case_count = len(recorded.cases)
    if recorded.paired:
        judgement = judge_times_until_decided(case.base, case.head, Limits(), case_count)
    else:
        judgement = judge_unpaired(case.base, case.head, Limits(), case_count, case.history)
    return {"name": case.name, **vars(judgement)}
