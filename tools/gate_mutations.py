"""Take out each guard against a wrong merge in turn, and see whether the property test notices.

It works on a copy of the source. The exit status is 1 if any removal went unnoticed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).parents[1]
_TEST = "tests/dashboard/github/test_gate_property.py"


class Guard(NamedTuple):
    purpose: str
    file: str
    code: str
    without: str


_EVIDENCE, _STATE = (
    "dashboard/services/results/standing.py",
    "dashboard/services/automerge/state.py",
)
_GATING = "dashboard/services/automerge/gating.py"
GUARDS = [
    Guard("Earlier runs count", _EVIDENCE, "run__in=counted", "run=run"),
    Guard(
        "Cancelled jobs count",
        _EVIDENCE,
        "Result.objects.filter(job__in=jobs)",
        "Result.objects.filter(job__in=jobs).exclude(job__state='cancelled')",
    ),
    Guard("Evidence is of one base", _EVIDENCE, ", base=run.base", ""),
    Guard("Evidence is of one head", _EVIDENCE, ", head=run.head", ""),
    Guard(
        "A later outcome lifts no finding",
        "benchmarks/judging/standing.py",
        "for j in jobs for",
        "for j in jobs[-1:] for",
    ),
    Guard(
        "A void reaches the verdict",
        "dashboard/services/queue/voiding.py",
        "judge_again(job)",
        "pass",
    ),
    Guard("Every suite is measured", _GATING, "_why_incomplete(run, evidence)\n", "''\n"),
    Guard("An acceptance is of one change", _GATING, "each.commit == pull.head", "True"),
    Guard("A failed gate blocks", _STATE, "(GateResult.FAILED, GateResult.NOT_MEASURED)", "()"),
    Guard("A verdict is awaited", _STATE, 'yield reason("for the speed verdict")', "pass"),
    Guard("The label is needed", _STATE, "if not facts.labelled:", "if False:"),
    Guard("A failed job blocks", _STATE, 'yield reason(f"{job.name} failed", job.url)', "pass"),
    Guard("A running job is awaited", _STATE, 'yield reason(f"for {job.name}", job.url)', "pass"),
    Guard(
        "A required job must start", _STATE, 'yield reason(f"for {name} to start{hint}")', "pass"
    ),
    Guard("A skip after a failure blocks", _STATE, "skipped_because(job, facts.attempts)", "None"),
    Guard("A workflow without jobs is awaited", _STATE, "elif workflow.state in bad", "elif False"),
]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(
            shutil.copytree(_ROOT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*"))
        )
        if not _passes(copy):
            sys.exit("the test fails with every guard in place")
        missed = 0
        for guard in GUARDS:
            source = (copy / guard.file).read_text()
            (copy / guard.file).write_text(source.replace(guard.code, guard.without))
            missed += (passes := _passes(copy))
            print(f"{'NOT NOTICED' if passes else 'noticed':12} {guard.purpose}", flush=True)
            (copy / guard.file).write_text(source)
    return int(missed > 0)


def _passes(copy: Path) -> bool:
    command = [sys.executable, "-B", "-m", "pytest", "--exitfirst", _TEST]
    env = os.environ | {"PYTHONPATH": str(copy), "PACELINE_TEST_SEEDS": "6"}
    status = subprocess.run(command, cwd=copy, env=env, capture_output=True).returncode
    if status not in (0, 1):
        sys.exit(f"pytest could not run the test, and exited with status {status}")
    return status == 0


if __name__ == "__main__":
    sys.exit(main())
